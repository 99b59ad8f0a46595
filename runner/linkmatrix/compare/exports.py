"""Which export answers a program's reference, and whether it kept its kind and size."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from linkmatrix.results.model import Library, Variable


@dataclass(frozen=True, slots=True)
class ExportChange:
    name: str
    base_kind: str
    kind: str
    base_size: int  # 0 for a function, whose size is no part of the ABI
    size: int


def reference(export: str) -> str:
    """What a program that was linked against the export asks for."""
    return export.replace("@@", "@")


def bindings(exports: Iterable[str]) -> dict[str, str]:
    """Exports by reference. The loader binds a name with no version to the one with `@@`."""
    found = {}
    for export in exports:
        found[reference(export)] = export
        if "@@" in export:
            found.setdefault(export.partition("@")[0], export)
    return found


def unmet(wanted: Iterable[str], exports: Iterable[str]) -> tuple[str, ...]:
    offered = bindings(exports)
    return tuple(each for each in map(reference, wanted) if each not in offered)


def shared_exports(base: Library, head: Library) -> Iterator[tuple[str, str]]:
    """Each export of base, with the one that takes its place on head."""
    offered = bindings(head.exports)
    for export in base.exports:
        if successor := offered.get(reference(export)):
            yield export, successor


def changed_exports(base: Library, head: Library) -> Iterator[ExportChange]:
    if base.variables is None or head.variables is None:
        return
    old_variables = {each.name: each for each in base.variables}
    new_variables = {each.name: each for each in head.variables}
    function = Variable("", "function", 0)
    for export, successor in shared_exports(base, head):
        old, new = old_variables.get(export, function), new_variables.get(successor, function)
        # Labels of the linker and of assembly code have no type to compare.
        if "other" not in (old.kind, new.kind) and (old.kind, old.size) != (new.kind, new.size):
            yield ExportChange(reference(export), old.kind, new.kind, old.size, new.size)
