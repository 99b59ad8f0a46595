"""How one build's output differs between two runs, beyond the names that its libraries export."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from linkmatrix.compare.abi import library_pairs
from linkmatrix.compare.abi_ignore import AbiIgnore
from linkmatrix.compare.exports import reference
from linkmatrix.compare.files import gone_files
from linkmatrix.compare.pairs import recorded_diff
from linkmatrix.results.model import JobResult, Library
from linkmatrix.results.output_diff import (
    KernelChange,
    OutputDiff,
    TypeCheck,
    TypeOutcome,
    UnreadKernels,
)


@dataclass(frozen=True, slots=True)
class OutputChange:
    build: str
    values: Mapping[str, str]
    cells: tuple[str, ...]
    names_only: bool = False  # a report of version 0.1 holds no kinds, sizes or files
    gone_files: tuple[str, ...] = ()
    types: tuple[TypeCheck, ...] = ()
    kernels: tuple[KernelChange, ...] = ()
    unread_kernels: tuple[UnreadKernels, ...] = ()


def output_changes(
    base: JobResult, head: JobResult, cells: tuple[str, ...]
) -> Iterator[OutputChange]:
    """One, unless there is nothing to say."""
    if base.output == head.output:
        return
    if base.files is None or head.files is None:
        yield OutputChange(head.name, head.values, cells, names_only=True)
        return
    diff = recorded_diff(base, head) or _unread(base, head)
    gone = gone_files(base, head)
    if gone or diff.types or diff.kernels or diff.unread_kernels:
        yield OutputChange(
            head.name,
            head.values,
            cells,
            gone_files=gone,
            types=diff.types,
            kernels=diff.kernels,
            unread_kernels=diff.unread_kernels,
        )


def libraries_with_types(base: JobResult, head: JobResult) -> Iterator[tuple[Library, Library]]:
    """The pairs whose types need comparing. A new soname promises nothing."""
    ignore = AbiIgnore(head.abi_ignore)
    for old, new in library_pairs(base, head):
        if not (old and new and old.debug_info):
            continue
        is_public = not all(ignore.excuses(old.file, reference(each)) for each in old.exports)
        if is_public and old.digest != new.digest and old.soname == new.soname:
            yield old, new


def _unread(base: JobResult, head: JobResult) -> OutputDiff:
    types = [
        TypeCheck(new.file, TypeOutcome.NO_OUTPUT) for _, new in libraries_with_types(base, head)
    ]
    kernels = [
        UnreadKernels(new.file, "the store does not hold both outputs")
        for old, new in library_pairs(base, head)
        if old and new and new.device_code and old.digest != new.digest
    ]
    return OutputDiff(base.output or "", tuple(types), unread_kernels=tuple(kernels))
