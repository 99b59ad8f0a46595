"""How one build's output differs between two runs, beyond the names that its libraries export."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from linkmatrix.compare.abi import library_pairs, unversioned
from linkmatrix.compare.abi_ignore import AbiIgnore
from linkmatrix.compare.exports import reference
from linkmatrix.compare.files import file_pairs, gone_files
from linkmatrix.compare.fortran_modules import is_module
from linkmatrix.compare.pairs import recorded_diff
from linkmatrix.compare.static_libraries import is_static_library
from linkmatrix.results.model import JobResult, Library
from linkmatrix.results.output_diff import (
    InterfaceCheck,
    KernelChange,
    OutputDiff,
    TypeCheck,
    TypeOutcome,
    UnreadKernels,
)

_NO_OUTPUT = "the store does not hold both outputs"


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
    interfaces: tuple[InterfaceCheck, ...] = ()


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
    if gone or diff.types or diff.kernels or diff.unread_kernels or diff.interfaces:
        yield OutputChange(
            head.name,
            head.values,
            cells,
            gone_files=gone,
            types=diff.types,
            kernels=diff.kernels,
            unread_kernels=diff.unread_kernels,
            interfaces=diff.interfaces,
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


def interface_files(base: JobResult, head: JobResult) -> Iterator[tuple[str, str]]:
    """The pairs of static libraries and of Fortran modules."""
    ignore = AbiIgnore(head.abi_ignore)
    # As its shared twin promises nothing with a new soname, nor does a static library.
    released = {
        unversioned(old.file).removesuffix(".so") + ".a"
        for old, new in library_pairs(base, head)
        if old and new and old.soname != new.soname
    }
    for old_file, new_file in sorted(file_pairs(base.files or (), head.files or ()).items()):
        is_excused = old_file in released or ignore.excuses_all_of(old_file)
        if (is_static_library(old_file) or is_module(old_file)) and not is_excused:
            yield old_file, new_file


def not_compared(file: str, why: str) -> InterfaceCheck:
    return InterfaceCheck(file, "module" if is_module(file) else "archive", error=why)


def _unread(base: JobResult, head: JobResult) -> OutputDiff:
    types = [
        TypeCheck(new.file, TypeOutcome.NO_OUTPUT) for _, new in libraries_with_types(base, head)
    ]
    kernels = [
        UnreadKernels(new.file, _NO_OUTPUT)
        for old, new in library_pairs(base, head)
        if old and new and new.device_code and old.digest != new.digest
    ]
    interfaces = tuple(not_compared(file, _NO_OUTPUT) for _, file in interface_files(base, head))
    return OutputDiff(
        base.output or "", tuple(types), unread_kernels=tuple(kernels), interfaces=interfaces
    )
