"""What one binary says of itself."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from linkmatrix.linkcheck.binary.device import DeviceFacts
from linkmatrix.linkcheck.binary.dynamic import Symbol, SymbolTable, VersionNeed

Kind = Literal["program", "library", "archive", "object"]


@dataclass(frozen=True, eq=False)
class Binary:
    file: str  # as findings name it: lib/libx.so, app.jar!/libx.so, or a member's own name
    kind: Kind
    machine: str
    device: DeviceFacts  # an archive's is empty: see `parts`
    interpreter: str | None = None
    soname: str | None = None
    needed: tuple[str, ...] = ()
    rpath: tuple[str, ...] = ()
    runpath: tuple[str, ...] = ()
    no_default_folders: bool = False  # linked with -z nodefaultlib
    no_dlopen: bool = False  # linked with -z nodlopen
    exec_stack: bool = False
    stub_driver: bool = False  # the CUDA toolkit's stand-in for libcuda
    debug_info: bool = False  # DWARF, in a linked file itself
    symbols: SymbolTable | None = field(default=None, repr=False)
    versions: tuple[str, ...] = field(default=(), repr=False)  # those that it defines
    version_needs: tuple[VersionNeed, ...] = field(default=(), repr=False)
    members: tuple["Binary", ...] = field(default=(), repr=False)  # an archive's objects

    @property
    def parts(self) -> tuple["Binary", ...]:
        """The ELF files that it consists of: an archive's objects, or else itself."""
        return self.members if self.kind == "archive" else (self,)

    def name_of(self, part: "Binary") -> str:
        return self.file if part is self else f"{self.file}({part.file})"

    @property
    def is_linked(self) -> bool:
        return self.kind in ("program", "library")

    @property
    def symbol_bytes(self) -> int:
        return sum(part.symbols.size for part in self.parts if part.symbols)

    @cached_property
    def exports(self) -> tuple[Symbol, ...]:
        return tuple(it for part in self.parts if part.symbols for it in part.symbols.exports)

    @cached_property
    def imports(self) -> tuple[Symbol, ...]:
        """An archive's are those that none of its own members defines."""
        if self.kind != "archive":
            return self.symbols.imports if self.symbols else ()
        wanted = {symbol.name: symbol for member in self.members for symbol in member.imports}
        return tuple(it for it in wanted.values() if it.name not in self.exported_names)

    @cached_property
    def exported_names(self) -> frozenset[str]:
        return frozenset(symbol.name for symbol in self.exports)

    @cached_property
    def is_python_extension(self) -> bool:
        return self.kind == "library" and any(it.name.startswith("PyInit") for it in self.exports)
