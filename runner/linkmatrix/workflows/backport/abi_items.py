"""What a backport's page says of the files that the builds install."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

from linkmatrix.compare.abi import AbiChange
from linkmatrix.compare.abi_regressions import how_it_changed
from linkmatrix.compare.outputs import OutputChange
from linkmatrix.compare.runs import Comparison
from linkmatrix.results.output_diff import (
    InterfaceCheck,
    KernelChange,
    Resources,
    TypeCheck,
    TypeOutcome,
)
from linkmatrix.text import counted, first_few
from linkmatrix.workflows.backport.markup import FEW, block, code, codes, nested, text

Entry = TypeVar("Entry", bound=AbiChange | OutputChange)

_INSTALL = "install libabigail (Debian's package `abigail-tools`)"
_WHY_NOT = {
    TypeOutcome.UNDESCRIBED: "its debug information gives no export a type",
    TypeOutcome.STRIPPED: "head lacks the debug information that base has",
    TypeOutcome.NO_TOOL: f"{_INSTALL} on this machine, or for a backport in the build's image",
    TypeOutcome.NO_OUTPUT: "the store does not hold both outputs; name theirs with `--store`",
}
_DOUBTS = {
    "archive": "it lost symbols that programs may use; `abi_ignore` excuses internal ones",
    "module": "its interface changed, which may break programs that were built against base",
}
_KEPT = {
    "archive": "no symbol that the headers name is gone from {}, whose types were not compared",
    "module": "nothing in the interface of {} changed or went",
}


def abi_doubts(found: Comparison) -> list[str]:
    """Each calls for a review."""
    libraries = {change.file for change in found.abi if change.concerns and not change.regression}
    checks = [check for output in found.outputs for check in output.types]
    libraries |= {check.file for check in checks if check.doubtful}
    interfaces = [each for output in found.outputs for each in output.interfaces]
    changed = {each.file for each in interfaces if each.doubtful}
    gone = {file for output in found.outputs for file in output.gone_files}
    unread = sorted(
        {
            check.file.rpartition("/")[2]
            for check in checks
            if check.is_missing or check.unread_headers
        }
    )
    doubts = []
    if libraries:
        doubts.append(counted(len(libraries), "library change"))
    if changed:
        doubts.append(counted(len(changed), "changed interface"))
    if gone:
        doubts.append(f"{counted(len(gone), 'installed file')} gone")
    if unread:
        doubts.append(f"types not compared in {first_few(unread, 3)}")
    if unknown := sorted({each.file.rpartition("/")[2] for each in interfaces if each.error}):
        doubts.append(f"interfaces not compared in {first_few(unknown, 3)}")
    return doubts


def abi_items(found: Comparison) -> list[str]:
    """Those that matter come first."""
    libraries, outputs = _once_each(found.abi), _once_each(found.outputs)
    checks = [(output, check) for output in outputs for check in output.types]
    interfaces = [(output, each) for output in outputs for each in output.interfaces]
    return [
        *(_library(change) for change in libraries if change.regression),
        *(_broken_types(output, check) for output, check in checks if check.broken),
        *(_interface(output, each) for output, each in interfaces if each.broken),
        *(_library(change) for change in libraries if change.concerns and not change.regression),
        *(_gone_files(output) for output in outputs if output.gone_files),
        *(_not_compared(output, check) for output, check in checks if check.is_missing),
        *(_partly_compared(output, check) for output, check in checks if check.unread_headers),
        *(_doubtful_types(output, check) for output, check in checks if check.doubtful),
        *(_doubtful_interface(output, each) for output, each in interfaces if each.doubtful),
        *(item for output in outputs for item in _unread_interfaces(output)),
        *(item for output in outputs for item in _kernels(output)),
        *(item for output in outputs for item in _scope(output)),
        *(_library(change) for change in libraries if not change.concerns),
    ]


def _once_each(changes: Iterable[Entry]) -> list[Entry]:
    """One entry for a change that several builds share."""
    merged: dict[str, Entry] = {}
    for change in changes:
        key = repr(replace(change, values={}, cells=()))
        earlier: tuple[str, ...] = merged[key].cells if key in merged else ()
        merged[key] = replace(change, cells=earlier + change.cells)
    return list(merged.values())


def _place(change: AbiChange | OutputChange, file: str = "", cells: int = FEW) -> str:
    build = f"{code(change.build)} in {codes(change.cells, cells)}"
    return f"{code(file)} of {build}" if file else build


def _library(change: AbiChange) -> str:
    head = _place(change, change.file)
    if change.gone or change.base_file is None:
        return f"{head}: {'no longer installed' if change.gone else 'a new library'}"
    lists = {
        "exports removed": change.removed,
        "weak exports removed, of which programs may have copies": change.weak_removed,
        "new dependencies": change.new_needed,
        "needs newer symbol versions": change.higher_versions,
        "architectures lost": change.lost_architectures,
        "private exports removed": change.ignored,
        "exports added": change.added,
    }
    lines = [f"{title}: {codes(words)}" for title, words in lists.items() if words]
    if change.changed:
        changed = [f"{code(each.name)} {how_it_changed(each)}" for each in change.changed]
        lines.insert(0, f"exports changed: {first_few(changed, FEW)}")
    if change.soname_changed:
        old, new = (code(name or "none") for name in (change.base_soname, change.soname))
        lines.insert(0, f"soname changed from {old} to {new}")
    return nested(head, lines)


def _gone_files(output: OutputChange) -> str:
    return f"{_place(output)} no longer installs {codes(output.gone_files)}"


def _broken_types(output: OutputChange, check: TypeCheck) -> str:
    head = f"{_place(output, check.file)}: types in the installed headers changed"
    return nested(head, [], [_quoted(check.broken)])


def _partly_compared(output: OutputChange, check: TypeCheck) -> str:
    return (
        f"{_place(output, check.file)}: abidw could read only the types that exports lead to. "
        f"Look for changed constants and other types in {codes(check.unread_headers)}"
    )


def _doubtful_types(output: OutputChange, check: TypeCheck) -> str:
    head = f"{_place(output, check.file)}: these changes matter only if programs use the names"
    return nested(f"{head}; `abi_ignore` excuses internal ones", [], [_quoted(check.doubtful)])


def _interface(output: OutputChange, check: InterfaceCheck) -> str:
    head = f"{_place(output, check.file)} lost what the installed headers or modules declare"
    return nested(head, [], [_quoted(check.broken)])


def _doubtful_interface(output: OutputChange, check: InterfaceCheck) -> str:
    head = f"{_place(output, check.file)}: {_DOUBTS[check.kind]}"
    return nested(head, [], [_quoted(check.doubtful)])


def _unread_interfaces(output: OutputChange) -> Iterator[str]:
    for error in sorted({each.error for each in output.interfaces if each.error}):
        files = [each.file for each in output.interfaces if each.error == error]
        yield f"{_place(output)}: did not compare {codes(files)}: {text(error)}"


def _quoted(lines: Sequence[str]) -> str:
    return block("\n".join(lines), 1_500)


def _not_compared(output: OutputChange, check: TypeCheck, cells: int = FEW) -> str:
    why = _WHY_NOT.get(check.outcome) or text(check.error)
    return f"{_place(output, check.file, cells)}: its types were not compared: {why}"


def _scope(output: OutputChange) -> Iterator[str]:
    """What was compared with no finding, and what could not be. One cell names the build."""
    place = partial(_place, output, cells=1)
    if output.names_only:
        yield (
            f"{place()}: kinds, sizes, types, kernels and installed files were not "
            "compared, as a report is from an earlier linkmatrix"
        )
    compared = [check for check in output.types if check.outcome == TypeOutcome.COMPARED]
    sound = [check for check in compared if not check.broken and not check.doubtful]
    if same := [check.file for check in sound if not check.has_modules]:
        yield f"{place()}: libabigail found no break in the types of {codes(same)}"
    if partly := [check.file for check in sound if check.has_modules]:
        yield (
            f"{place()}: libabigail cannot read the Fortran modules in {codes(partly)}, "
            "and found no break outside them"
        )
    kept = [each for each in output.interfaces if not (each.broken or each.doubtful or each.error)]
    for kind, words in _KEPT.items():
        if files := [each.file for each in kept if each.kind == kind]:
            yield f"{place()}: {words.format(codes(files))}"
    for check in output.types:
        if check.outcome == TypeOutcome.UNDESCRIBED:
            yield _not_compared(output, check, cells=1)
        elif check.untyped:
            yield f"{place(check.file)}: no type is known for {codes(check.untyped)}"
    for each in output.unread_kernels:
        yield f"{place(each.file)}: its kernels were not compared: {text(each.error)}"


def _kernels(output: OutputChange) -> Iterator[str]:
    files = defaultdict(list)
    for change in sorted(output.kernels, key=_growth, reverse=True):
        files[change.file].append(change)
    for file, changes in files.items():
        count = counted(len({change.name for change in changes}), "kernel")
        head = f"{_place(output, file)}: the machine code of {count} changed"
        yield nested(head, list(map(_kernel, changes)))


def _growth(change: KernelChange) -> tuple[bool, int, int]:
    old, new = change.base, change.head
    if not old or not new:
        return False, 0, 0
    return True, new.stack + new.local - old.stack - old.local, new.registers - old.registers


def _kernel(change: KernelChange) -> str:
    old = _resources(change.base) if change.base else "absent"
    new = _resources(change.head) if change.head else "absent"
    figures = f"{new}, as before" if old == new else f"{old} → {new}"
    return f"{code(change.name)} for {text(change.architecture)}: {figures}"


def _resources(each: Resources) -> str:
    return f"{each.registers} registers, {each.stack:,} B stack, {each.local:,} B local"
