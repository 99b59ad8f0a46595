"""What a backport's page says of the files that the builds install."""

from collections.abc import Iterable
from dataclasses import replace

from linkmatrix.compare.abi import AbiChange
from linkmatrix.compare.runs import Comparison
from linkmatrix.text import counted
from linkmatrix.workflows.backport.markup import code, codes, nested


def abi_doubts(found: Comparison) -> list[str]:
    """Each calls for a review."""
    libraries = {change.file for change in found.abi if change.concerns and not change.regression}
    return [counted(len(libraries), "library change")] if libraries else []


def abi_items(found: Comparison) -> list[str]:
    """Those that matter come first."""
    return [_library(change) for change in _once_each(found.abi)]


def _once_each(changes: Iterable[AbiChange]) -> list[AbiChange]:
    """One entry for a change that several builds share, with those that matter first."""
    merged: dict[str, AbiChange] = {}
    for change in changes:
        key = repr(replace(change, values={}, cells=()))
        earlier = merged[key].cells if key in merged else ()
        merged[key] = replace(change, cells=(*earlier, *change.cells))
    return sorted(merged.values(), key=lambda change: (not change.regression, not change.concerns))


def _library(change: AbiChange) -> str:
    head = f"{code(change.file)} of {code(change.build)} in {codes(change.cells)}"
    if change.gone or change.base_file is None:
        return f"{head}: {'no longer installed' if change.gone else 'a new library'}"
    lists = {
        "exports removed": change.removed,
        "new dependencies": change.new_needed,
        "needs newer symbol versions": change.higher_versions,
        "architectures lost": change.lost_architectures,
        "private exports removed": change.ignored,
        "exports added": change.added,
    }
    lines = [f"{title}: {codes(words)}" for title, words in lists.items() if words]
    if change.soname_changed:
        old, new = (code(name or "none") for name in (change.base_soname, change.soname))
        lines.insert(0, f"soname changed from {old} to {new}")
    return nested(head, lines)
