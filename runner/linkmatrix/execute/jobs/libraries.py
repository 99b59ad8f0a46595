"""The shared libraries in a build's output, recorded so that two runs can be compared later."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from linkmatrix.execute.cache import libraries_key
from linkmatrix.linkcheck.binary.dynamic import Symbol
from linkmatrix.linkcheck.loader.inventory import read_binaries
from linkmatrix.results.model import Library
from linkmatrix.store.store import Store


def libraries_in(folder: Path, digest: str, store: Store) -> tuple[Library, ...]:
    key = libraries_key(digest)
    if known := store.get_record(key):
        return tuple(map(_from_record, known["libraries"]))
    libraries = tuple(_read(folder))
    store.put_record(key, {"libraries": list(map(asdict, libraries))})
    return libraries


def _from_record(record: dict[str, Any]) -> Library:
    fields: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in record.items()}
    return Library(**fields)


def _read(folder: Path) -> Iterator[Library]:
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


def _as_nm_writes(symbol: Symbol) -> str:
    if symbol.version is None:
        return symbol.name
    return f"{symbol.name}{'@@' if symbol.default else '@'}{symbol.version}"
