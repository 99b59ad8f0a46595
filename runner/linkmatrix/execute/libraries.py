"""The shared libraries in a build's output, recorded so that two runs can be compared later."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from linkmatrix.execute.memo import code_digest
from linkmatrix.results.model import Library
from linkmatrix.store import Store, key_of

if TYPE_CHECKING:
    from linkmatrix.linkcheck.facts import Symbol


def libraries_in(folder: Path, digest: str, store: Store) -> tuple[Library, ...]:
    key = key_of(["libraries", digest, code_digest()])
    if known := store.recall(key):
        return tuple(map(_recalled, known["libraries"]))
    libraries = tuple(_read(folder))
    store.remember(key, {"libraries": list(map(asdict, libraries))})
    return libraries


def _recalled(record: dict[str, Any]) -> Library:
    fields: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in record.items()}
    return Library(**fields)


def _read(folder: Path) -> Iterator[Library]:
    from linkmatrix.linkcheck.inventory import read_binaries

    for binary in sorted(read_binaries(folder).binaries, key=lambda binary: binary.file):
        if binary.kind == "library":
            # The linker adds a symbol for each version's name, which nothing can import.
            exports = (symbol for symbol in binary.exports if symbol.name not in binary.versions)
            yield Library(
                file=binary.file,
                soname=binary.soname,
                needed=binary.needed,
                exports=tuple(sorted(map(_as_nm_writes, exports))),
                needed_versions=tuple(sorted({need.version for need in binary.version_needs})),
                device_code=tuple(binary.device.device_code),
            )


def _as_nm_writes(symbol: "Symbol") -> str:
    if symbol.version is None:
        return symbol.name
    return f"{symbol.name}{'@@' if symbol.default else '@'}{symbol.version}"
