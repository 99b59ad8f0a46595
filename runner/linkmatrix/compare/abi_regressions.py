"""The breaks of an ABI, as entries of a comparison's regressions."""

from collections.abc import Iterable, Iterator, Sequence

from linkmatrix.compare.abi import AbiChange, unversioned
from linkmatrix.compare.exports import ExportChange
from linkmatrix.compare.jobs import Change
from linkmatrix.compare.outputs import OutputChange
from linkmatrix.text import first_few

_KINDS = {"function": "a function", "object": "an object", "tls": "a thread-local object"}


def abi_regressions(
    libraries: Iterable[AbiChange], outputs: Iterable[OutputChange]
) -> Iterator[Change]:
    yield from (_of_library(change) for change in libraries if change.regression)
    for output in outputs:
        for check in output.types:
            if check.broken:
                detail = f"{check.file} keeps its soname, and types in the headers changed"
                yield _regression(output, [detail], [f"{unversioned(check.file)} <types>"])
        for each in output.interfaces:
            if each.broken:
                details = [f"{each.file}: {first_few(each.broken, 5)}"]
                yield _regression(output, details, [f"{each.file} {it}" for it in each.broken])


def how_it_changed(change: ExportChange) -> str:
    if change.kind == change.base_kind:
        return f"had {change.base_size:,} bytes and has {change.size:,}"
    old, new = (_KINDS.get(kind, kind) for kind in (change.base_kind, change.kind))
    return f"was {old} and is {new}"


def _of_library(change: AbiChange) -> Change:
    file = unversioned(change.file)
    if change.gone:
        return _regression(change, [f"{change.file} is no longer installed"], [f"{file} "])
    faults = [f"{each.name} {how_it_changed(each)}" for each in change.changed]
    if change.removed:
        faults.insert(0, f"no longer exports {', '.join(change.removed)}")
    names = [*change.removed, *(each.name for each in change.changed)]
    details = [f"{change.file} keeps its soname, and {fault}" for fault in faults]
    return _regression(change, details, [f"{file} {name}" for name in names])


def _regression(
    where: AbiChange | OutputChange, details: Sequence[str], symptoms: Sequence[str]
) -> Change:
    return Change(
        name=where.build,
        values=where.values,
        kind="abi",
        job=where.build,
        case=None,
        cells=where.cells,
        base="passed",
        head="passed",
        details=tuple(details),
        symptoms=tuple(symptoms),
    )
