"""Reads a build's output on both sides, for what no report holds: types, and kernels' code."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from threading import Event

from linkmatrix.compare.abi import library_pairs
from linkmatrix.compare.abi_ignore import AbiIgnore
from linkmatrix.compare.abixml import BadAbixml, Corpus
from linkmatrix.compare.files import file_pairs
from linkmatrix.compare.fortran_modules import compare_modules, is_module, symbols_of
from linkmatrix.compare.headers import Headers, is_header
from linkmatrix.compare.kernels import kernel_changes
from linkmatrix.compare.outputs import interface_files, libraries_with_types, not_compared
from linkmatrix.compare.pairs import built_pairs, matched_cells, matched_jobs, recorded_diff
from linkmatrix.compare.static_libraries import compare_archives
from linkmatrix.compare.traits import changed_traits, read_traits, unknown_traits
from linkmatrix.compare.types import Side, compare_types, promised_records
from linkmatrix.compare.weak_exports import read_weak_exports
from linkmatrix.engines.host.engine import HostEngine
from linkmatrix.errors import InfrastructureError
from linkmatrix.execute.executor import Executor
from linkmatrix.execute.jobs.libabigail import Libabigail, ToolFailed
from linkmatrix.execute.jobs.libraries import find_output, reported_name
from linkmatrix.hosts.pool import NoSuitableHost
from linkmatrix.linkcheck.binary.kernels import read_kernels
from linkmatrix.linkcheck.binary.reader import Unreadable
from linkmatrix.plan.model import Job
from linkmatrix.results.model import JobResult, Library, Run
from linkmatrix.results.output_diff import (
    InterfaceCheck,
    KernelChange,
    OutputDiff,
    TypeCheck,
    TypeOutcome,
    UnreadKernels,
)
from linkmatrix.store.store import Store

Say = Callable[[str], None]
ToolSource = Callable[[], AbstractContextManager[Libabigail]]


@dataclass(frozen=True)
class _Built:
    result: JobResult
    folder: Path
    store: Store

    @cached_property
    def files(self) -> dict[str, tuple[Path, str]]:
        """Path and digest, by the name in reports. Links are left out, so none is followed."""
        return {
            reported_name(entry.path): (self.folder / entry.path, entry.content)
            for entry in self.store.listing(self.folder)
            if entry.kind in ("file", "executable")
        }

    @cached_property
    def headers(self) -> Headers:
        return Headers(path for name, (path, _) in self.files.items() if is_header(name))

    @cached_property
    def header_digests(self) -> dict[str, str]:
        return {name: digest for name, (_, digest) in self.files.items() if is_header(name)}

    @cached_property
    def fortran_symbols(self) -> set[str]:
        return symbols_of(path for name, (path, _) in self.files.items() if is_module(name))

    def side(self, library: Library, tools: Libabigail, ignore: AbiIgnore, all_types: bool) -> Side:
        corpus = Corpus(tools.describe(*self.files[library.file], all_types=all_types))
        return Side(library, corpus, self.headers, ignore)


def diff_builds(base: Executor, head: Executor, say: Say) -> None:
    """For a backport, while its hosts are connected. It adds to head's results."""
    store = head.store
    own = Libabigail(HostEngine(store), None, store, head.hosts.stop)
    for job in head.plan.jobs:
        old, new = base.outcomes.get(job.id), head.outcomes.get(job.id)
        if not (old and old.output and new and new.output):
            continue
        if old.output.digest != new.output.digest:
            sources: list[ToolSource] = [lambda: nullcontext(own)]
            if head.image(job):
                sources.insert(0, partial(_in_image, head, job))
            before = _Built(old.result, old.output.folder, store)
            after = _Built(new.result, new.output.folder, store)
            result = replace(new.result, diffs=(_diff(before, after, sources, say),))
            head.outcomes[job.id] = replace(new, result=result)


def lacks_diffs(base: Run, head: Run) -> bool:
    return any(_without_diffs(base, head))


def with_diffs(base: Run, head: Run, store: Store, say: Say) -> Run:
    """Head, for any two runs. What the store no longer holds is left unread."""
    own = Libabigail(HostEngine(store), None, store, Event())
    jobs = {job.id: job for job in head.jobs}
    for old, new in _without_diffs(base, head):
        before, after = (find_output(job.output or "", store) for job in (old, new))
        if before and after:
            sides = _Built(old, before, store), _Built(new, after, store)
            diff = _diff(*sides, [lambda: nullcontext(own)], say)
            jobs[new.id] = replace(jobs[new.id], diffs=(diff, *jobs[new.id].diffs))
    return replace(head, jobs=tuple(jobs.values()))


def _without_diffs(base: Run, head: Run) -> Iterator[tuple[JobResult, JobResult]]:
    for old, new, _ in built_pairs(matched_jobs(matched_cells(base, head))):
        # A report may come from anywhere, and a digest becomes part of a path.
        are_digests = all(job.files and job.output and job.output.isalnum() for job in (old, new))
        known = recorded_diff(old, new)
        is_done = known and all(check.outcome != TypeOutcome.NO_TOOL for check in known.types)
        if are_digests and old.output != new.output and not is_done:
            yield old, new


@contextmanager
def _in_image(executor: Executor, job: Job) -> Iterator[Libabigail]:
    image, hosts = executor.image(job), executor.hosts
    with hosts.place(job, image) as placement:
        yield Libabigail(placement.host.engine, image, executor.store, hosts.stop)


def _diff(base: _Built, head: _Built, sources: Iterable[ToolSource], say: Say) -> OutputDiff:
    types = []
    for old, new in libraries_with_types(base.result, head.result):
        say(f"comparing the types of {new.file!r} in {head.result.id}")
        types.append(_check_types(base, head, old, new, sources))
    weak = tuple(
        read_weak_exports(old, new, base.headers, head.headers)
        for old, new in library_pairs(base.result, head.result)
        if old and new and old.weak_cxx != new.weak_cxx
    )
    interfaces = tuple(_interfaces(base, head))
    return OutputDiff(
        base.result.output or "", tuple(types), *_kernels(base, head), weak, interfaces
    )


def _interfaces(base: _Built, head: _Built) -> Iterator[InterfaceCheck]:
    ignore = AbiIgnore(head.result.abi_ignore)
    for old, new in interface_files(base.result, head.result):
        if old not in base.files:
            continue  # a link, whose target is compared under its own name
        if new not in head.files:
            yield not_compared(new, "it has become a link")
            continue
        (before, old_digest), (after, new_digest) = base.files[old], head.files[new]
        if old_digest == new_digest:
            continue
        if is_module(old):
            yield compare_modules(new, before, after, ignore)
        else:
            yield compare_archives(new, before, after, base.headers, base.fortran_symbols, ignore)


def _check_types(
    base: _Built, head: _Built, old: Library, new: Library, sources: Iterable[ToolSource]
) -> TypeCheck:
    """With the first libabigail that works."""
    if not new.debug_info:
        return TypeCheck(new.file, TypeOutcome.STRIPPED)
    check = TypeCheck(new.file, TypeOutcome.NO_TOOL)
    for source in sources:
        try:
            with source() as tools:
                if tools.version:
                    return _compared(base, head, old, new, tools)
        except BadAbixml as error:
            check = TypeCheck(new.file, TypeOutcome.FAILED, error=f"abidw's output: {error}")
        except (ToolFailed, InfrastructureError, NoSuitableHost) as error:
            check = TypeCheck(new.file, TypeOutcome.FAILED, error=str(error))
    return check


def _compared(
    base: _Built, head: _Built, old: Library, new: Library, tools: Libabigail
) -> TypeCheck:
    """On all the types of Open MPI's libmpi, abidw 2.2 takes many minutes, and 2.6 aborts."""
    ignore = AbiIgnore(head.result.abi_ignore)

    changed = sorted(name for name, _ in base.header_digests.items() - head.header_digests.items())

    def compare(*, all_types: bool) -> tuple[Side, TypeCheck]:
        sides = base.side(old, tools, ignore, all_types), head.side(new, tools, ignore, all_types)
        return sides[0], compare_types(*sides, tools.differences)

    try:
        side, check = compare(all_types=True)
    except ToolFailed:
        side, check = compare(all_types=False)
        check = replace(check, unread_headers=tuple(changed))
    if changed and check.outcome == TypeOutcome.COMPARED:
        files = base.files[old.file][0], head.files[new.file][0]
        return _with_traits(check, side, files, tools)
    return check


def _with_traits(
    check: TypeCheck, base: Side, files: Iterable[Path], tools: Libabigail
) -> TypeCheck:
    """If readelf fails, the breaks that libabigail found still stand."""
    records, passed = promised_records(base)
    if not records:
        return check
    try:
        old, new = (read_traits(tools.debug_entries(file), records) for file in files)
    except (ToolFailed, RecursionError) as error:
        return replace(check, outcome=TypeOutcome.FAILED, error=str(error))
    if not old:
        return replace(check, outcome=TypeOutcome.FAILED, error="readelf shows no public structure")
    return replace(
        check,
        broken=(*changed_traits(old, new, passed), *check.broken),
        doubtful=(*unknown_traits(old, new, passed), *check.doubtful),
    )


def _kernels(
    base: _Built, head: _Built
) -> tuple[tuple[KernelChange, ...], tuple[UnreadKernels, ...]]:
    changes: list[KernelChange] = []
    unread = []
    for old, new in sorted(file_pairs(base.files, head.files).items()):
        (before, old_digest), (after, new_digest) = base.files[old], head.files[new]
        if old_digest != new_digest:
            try:
                changes += kernel_changes(new, read_kernels(str(before)), read_kernels(str(after)))
            except Unreadable as error:
                unread.append(UnreadKernels(new, str(error)))
    return tuple(changes), tuple(unread)
