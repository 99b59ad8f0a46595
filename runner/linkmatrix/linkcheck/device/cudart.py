"""How a binary gets the CUDA runtime, and which kernels it shows to other libraries."""

import re
from collections.abc import Collection, Iterator
from typing import Literal

from linkmatrix.linkcheck.device.memory import DT_STRSZ, DT_STRTAB, constants, dynamic_table
from linkmatrix.linkcheck.elf import Elf
from linkmatrix.linkcheck.window import CHUNK, text

Cudart = Literal["static", "shared", "none"]

SHARED_RUNTIME = re.compile(r"(?:.*/)?libcudart(?:-[0-9a-f]+)?\.so(?:\.(\d{1,3}))?[.\d]*")
# The static runtime's symbols are local, so a stripped file shows it only by its strings.
RUNTIME_STRINGS = (
    b"CUDA driver version is insufficient for CUDA runtime version\0",
    b"libcuda.so.1\0",
)
# It states no version, but names each of its calls: these came with a major release.
FIRST_CALLS = {
    13: b"cudaLogsCurrent\0",
    12: b"cudaInitDevice\0",
    11: b"cudaCtxResetPersistingL2Cache\0",
}
LONGEST_KERNEL_NAME = 1 << 14


def read_cudart(
    elf: Elf, imports: Collection[str], soname: str | None, needed: Collection[str]
) -> tuple[Cudart, int | None]:
    """The kind of runtime and its major version. A file that has both kinds is `static`."""
    itself = SHARED_RUNTIME.fullmatch(soname or "")
    shared = itself or next(filter(None, map(SHARED_RUNTIME.fullmatch, needed)), None)
    # The runtime opens the driver itself, so what cannot do that needs no search.
    may_open = not itself and ("dlopen" in imports or not imports)
    if may_open and all(_holds(elf, string) for string in RUNTIME_STRINGS):
        return "static", next((v for v, call in FIRST_CALLS.items() if _holds(elf, call)), None)
    if shared:
        return "shared", int(shared[1]) if shared[1] else None
    return "none", None


def read_exported_kernels(elf: Elf, functions: Collection[str]) -> tuple[str, ...]:
    """The exported functions whose names the file keeps, in order to register them as kernels."""
    mangled = {name for name in functions if name.startswith("_Z")}
    kernels = mangled.intersection(_mangled_strings(elf)) if mangled else set()
    # An `extern "C"` name may be kept for any reason, but a kernel of such a name has a stub.
    stubs = (re.match(r"_Z\d+__device_stub__Z(\d{1,5})(\w+)", name) for name in mangled)
    stubbed = {stub[2][: int(stub[1])] for stub in stubs if stub}
    return tuple(sorted(kernels | stubbed.intersection(functions)))


def _holds(elf: Elf, string: bytes) -> bool:
    parts = constants(elf)
    return any(next(elf.contents(part).find_all(string), None) is not None for part in parts)


def _mangled_strings(elf: Elf) -> Iterator[str]:
    """The C++ names among the file's constants, less those of the symbol table itself."""
    symbol_names = dynamic_table(elf, DT_STRTAB, DT_STRSZ)
    for part in constants(elf):
        window = elf.contents(part)
        for offset in range(0, window.size, CHUNK):
            data = window.read(offset, min(CHUNK + LONGEST_KERNEL_NAME, window.size - offset))
            for match in re.finditer(rb"_Z\w+", data):
                is_string = data[match.end() : match.end() + 1] == b"\0"
                if is_string and part.address + offset + match.start() not in symbol_names:
                    yield text(match[0])
