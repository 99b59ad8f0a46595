"""Whether an installed Fortran module keeps its interface. libabigail does not read modules."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from linkmatrix.compare.abi_ignore import AbiIgnore
from linkmatrix.compare.gfortran_mod import BadModule, Entity, read_module
from linkmatrix.compare.types import bounded
from linkmatrix.results.output_diff import InterfaceCheck
from linkmatrix.text import shorten


def is_module(file: str) -> bool:
    return file.endswith(".mod") and file.rpartition("/")[2] != "go.mod"


def symbols_of(modules: Iterable[Path]) -> set[str]:
    symbols: set[str] = set()
    for path in modules:
        with suppress(BadModule):
            symbols.update(each.symbol for each in read_module(path).values())
    return symbols


def compare_modules(file: str, base: Path, head: Path, ignore: AbiIgnore) -> InterfaceCheck:
    """Each change is a doubt: a corrected `intent`, say, breaks no program."""
    try:
        old, new = read_module(base), read_module(head)
    except BadModule as error:
        return InterfaceCheck(file, "module", error=str(error))
    lines = [
        shorten(line, 400)
        for title, entity in sorted(old.items())
        for line in _changes(title, entity, new.get(title))
        if not _is_excused(file, entity, ignore)
    ]
    return InterfaceCheck(file, "module", doubtful=bounded(lines))


def _changes(title: str, old: Entity, new: Entity | None) -> Iterator[str]:
    if new is None:
        yield f"{title} is gone"
        return
    for part in old.parts | new.parts:
        before, after = old.parts.get(part), new.parts.get(part)
        if before != after:
            yield f"{title}: {part} was {_quoted(before)} and is {_quoted(after)}"


def _quoted(words: str | None) -> str:
    return f"'{words}'" if words else "absent"


def _is_excused(file: str, entity: Entity, ignore: AbiIgnore) -> bool:
    """By its name or its symbol, in any case. Taking either back keeps it."""
    ignore = AbiIgnore(tuple(glob.lower() for glob in ignore.globs))
    file, names = file.lower(), (entity.name, entity.symbol.lower())
    if any(ignore.takes_back(file, name) for name in names):
        return False
    return any(ignore.excuses(file, name) for name in names)
