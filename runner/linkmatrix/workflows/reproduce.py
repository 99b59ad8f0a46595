"""Builds a plan twice, compares the outputs, and guesses from the bytes why files differ."""

import mmap
import re
import tarfile
import time
import zipfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from linkmatrix.errors import InputError
from linkmatrix.execute.context import JobOutcome
from linkmatrix.execute.jobs.script import OTHER_HOST_NAME
from linkmatrix.plan.model import Job, Plan
from linkmatrix.plan.select import narrow
from linkmatrix.results.model import Cause, CauseKind, Run, Status
from linkmatrix.results.status import run_status
from linkmatrix.store import tree
from linkmatrix.workflows.run import Runner

# Zip files count time in steps of two seconds.
CLOCK_STEP_SECONDS = 2
DIFFERS = Cause(
    CauseKind.NOT_REPRODUCIBLE,
    "",
    "its output differs from the first build's; `linkmatrix reproduce` names the files",
)
MOST_READ = 256 << 20
TEXT = re.compile(rb"[\x20-\x7e]{4,}")
# Looked for, in this order, in the text that only one of the two files has.
SIGNS = (
    (rb"tmpxft_", "nvcc's temporary names; pass --objdir-as-tempdir, or strip the file"),
    (re.escape(OTHER_HOST_NAME.encode()), "the host name"),
    (rb"/tmp/|/scratch/|/cc\w{6}\.", "a temporary path; use a fixed one, or -ffile-prefix-map"),
    (
        rb"\d\d:\d\d:\d\d|\b\d{4}-\d\d-\d\d|(?<!\d)[12]\d{9}(?:\d{3}){0,3}(?!\w)",
        "a timestamp; use $SOURCE_DATE_EPOCH",
    ),
    (rb"(?:-j|--jobs[ =]|JOBS=) ?\d", "the job count"),
    (rb"(?:^|[ =\"])/[\w.-]+/[\w.-]", "a path; use a fixed one, or -ffile-prefix-map"),
)

Outcomes = Mapping[str, JobOutcome]  # by job id
Member = tuple[str, object]  # a name, and its time


@dataclass(frozen=True)
class Difference:
    file: str
    cause: str


@dataclass(frozen=True)
class Rebuilt:
    id: str
    name: str
    values: Mapping[str, str]
    reproducible: bool
    status: Status  # `passed` if it was built both times
    reason: str = ""
    differences: tuple[Difference, ...] = ()


def reproduce(runner: Runner, plan: Plan, say: Callable[[str], None]) -> list[Rebuilt]:
    if runner.options.require:
        raise InputError("--require asks for a test to run, and `reproduce` only builds")
    plan = _with_profile(narrow(plan, kinds=["build"]), require=())
    say("first build, from the store where it is there")
    first = runner.run_for_outputs(plan)
    with runner.store.scratch() as scratch:
        originals = {}
        for number, outcome in enumerate(first.values()):
            if outcome.output:  # a copy, since the host engine builds in the same place again
                originals[outcome.result.id] = scratch / str(number)
                tree.copy(outcome.output.folder, scratch / str(number))
        time.sleep(CLOCK_STEP_SECONDS)
        say("second build: later, with another host name and job count, and empty caches")
        perturbed = runner.with_options(no_cache=True, refresh=False, perturb=True)
        perturbed = replace(perturbed, fresh_keys=set())
        post = partial(_failing_what_differs, first)
        second = perturbed.run_for_outputs(_with_profile(plan, refresh=False), post)
        builds = [job for job in plan.jobs if job.kind == "build"]
        return [_compare(job, first, second, originals.get(job.id)) for job in builds]


def _with_profile(plan: Plan, **keys: object) -> Plan:
    return replace(plan, profile=plan.profile.model_copy(update=keys))


def _failing_what_differs(first: Outcomes, run: Run) -> Run:
    """The second build's report is the latest one, and must not say that all is well."""
    differing = {
        job.id: replace(job, status=Status.FAILED, reason=DIFFERS.message, causes=(DIFFERS,))
        for job in run.jobs
        if job.kind == "build" and job.status == first[job.id].result.status == Status.PASSED
        if job.output != first[job.id].result.output
    }
    cells = (
        replace(cell, status=Status.FAILED) if differing.keys() & cell.jobs else cell
        for cell in run.cells
    )
    jobs = (differing.get(job.id, job) for job in run.jobs)
    run = replace(run, cells=tuple(cells), jobs=tuple(jobs))
    return replace(run, status=run_status(run))


def _compare(job: Job, first: Outcomes, second: Outcomes, original: Path | None) -> Rebuilt:
    for which, outcome in (("first", first[job.id]), ("second", second[job.id])):
        if outcome.result.status != Status.PASSED:
            reason = f"the {which} build: {outcome.result.reason}"
            return Rebuilt(job.id, job.name, job.values, False, outcome.result.status, reason)
    again = second[job.id].output
    assert original and again
    found = tuple(differences(original, again.folder))
    unsteady = [
        need for need in job.needs if first[need].result.output != second[need].result.output
    ]
    reason = f"its need {unsteady[0]} differs too" if found and unsteady else ""
    return Rebuilt(job.id, job.name, job.values, not found, Status.PASSED, reason, found)


def differences(first: Path, second: Path) -> Iterator[Difference]:
    old, new = ({entry.path: entry for entry in tree.entries(side)} for side in (first, second))
    for path in sorted({*old, *new}):
        a, b = old.get(path), new.get(path)
        if a is None or b is None:
            yield Difference(path, f"only the {'first' if a else 'second'} build made it")
        elif a.kind != b.kind:
            yield Difference(path, f"its kind: {a.kind}, then {b.kind}")
        elif a.content != b.content and a.kind == "link":
            yield Difference(path, f"a path: the link led to {a.content}, then to {b.content}")
        elif a.content != b.content:
            files = first / path, second / path
            yield Difference(path, _archive_cause(*files) or _cause(*files))


def _archive_cause(first: Path, second: Path) -> str | None:
    old, new = _members(first), _members(second)
    old_names, new_names = [name for name, _ in old], [name for name, _ in new]
    if old_names != new_names and sorted(old_names) == sorted(new_names):
        return "archive order; sort the members"
    if old_names == new_names and old != new:
        return "a timestamp on the archive's members; use `ar D`, `tar --mtime` or `jar --date`"
    with first.open("rb") as a, second.open("rb") as b:
        old_head, new_head = a.read(8), b.read(8)
    if old_head.startswith(b"\x1f\x8b") and old_head[4:] != new_head[4:]:
        return "a timestamp in the gzip header; use `gzip -n`"
    return None


def _members(path: Path) -> list[Member]:
    try:
        with path.open("rb") as file:
            if file.read(8) == b"!<arch>\n":
                members: list[Member] = []
                while len(header := file.read(60)) == 60 and header[48:58].strip().isdigit():
                    size = int(header[48:58])
                    # A long name is an offset into a table, so the size stands in for it.
                    name = f"{size}" if header[:1] == b"/" else header[:16].decode("latin-1")
                    members.append((name, header[16:28]))
                    file.seek(size + size % 2, 1)
                return members
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as packed:
                return [(member.filename, member.date_time) for member in packed.infolist()]
        with tarfile.open(path) as archive:
            return [(member.name, member.mtime) for member in archive]
    except (tarfile.TarError, zipfile.BadZipFile, EOFError):
        return []


def _cause(first: Path, second: Path) -> str:
    old, new = _texts(first), _texts(second)
    # Sorted, so that the same two files always get the same words.
    changed = sorted(old ^ new)
    for sign, cause in SIGNS:
        pattern = re.compile(sign)
        for text in changed:
            if pattern.search(text) and not _stands_in_both(pattern, text, old, new):
                return f"{cause}: {text[:80].decode().strip()!r}"
    if not changed:
        return "unknown: the same text, in another order or among other bytes"
    return f"unknown; only one build has {max(changed, key=len)[:80].decode().strip()!r}"


def _stands_in_both(
    pattern: re.Pattern[bytes], text: bytes, old: set[bytes], new: set[bytes]
) -> bool:
    """A fixed date in a line that changed for another reason is not the cause."""
    word = re.compile(rb"\S*(?:" + pattern.pattern + rb")\S*")
    others = b"\n".join((new - old) if text in old else (old - new))
    return all(found in others for found in word.findall(text[:4096]))


def _texts(path: Path) -> set[bytes]:
    if not path.stat().st_size:
        return set()
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return set(TEXT.findall(data, 0, MOST_READ))
