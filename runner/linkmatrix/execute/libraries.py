"""The shared libraries in a build's output, recorded so that two runs can be compared later."""

from pathlib import Path

from linkmatrix.linkcheck.facts import Binary, Symbol
from linkmatrix.linkcheck.inventory import read_binaries
from linkmatrix.results.model import Library


def read_libraries(folder: Path) -> tuple[Library, ...]:
    binaries = sorted(read_binaries(folder).binaries, key=lambda binary: binary.file)
    return tuple(_library(binary) for binary in binaries if binary.kind == "library")


def _library(binary: Binary) -> Library:
    # The linker adds a symbol for each version's name, which nothing can import.
    exports = (symbol for symbol in binary.exports if symbol.name not in binary.versions)
    return Library(
        file=binary.file,
        soname=binary.soname,
        needed=binary.needed,
        exports=tuple(sorted(map(_as_nm_writes, exports))),
        needed_versions=tuple(sorted({need.version for need in binary.version_needs})),
        device_code=tuple(binary.device.device_code),
    )


def _as_nm_writes(symbol: Symbol) -> str:
    if symbol.version is None:
        return symbol.name
    return f"{symbol.name}{'@@' if symbol.default else '@'}{symbol.version}"
