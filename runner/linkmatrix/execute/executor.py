"""Takes each job of a run from its needs to its result.

Starts a job again when its host is lost, or takes its node away.
"""

import re
import time
import traceback
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from threading import Event

from linkmatrix.dependencies import closure
from linkmatrix.engines.base import HostLost, Preempted
from linkmatrix.engines.log import Log, open_log
from linkmatrix.errors import LinkmatrixError, Stopped
from linkmatrix.execute import masking
from linkmatrix.execute.cache import JobCache
from linkmatrix.execute.context import JobContext, JobOutcome, Output, bare_result, gravest
from linkmatrix.execute.inputs import Caches, Sources
from linkmatrix.execute.jobs.build import run_build
from linkmatrix.execute.jobs.check import run_check
from linkmatrix.execute.jobs.image import run_image
from linkmatrix.execute.jobs.repeats import run_test, settle
from linkmatrix.execute.known_failures import excuse, refuse_pass
from linkmatrix.execute.scheduler import Durations
from linkmatrix.hosts.hardware import Lacking
from linkmatrix.hosts.pool import HostPool, Placement
from linkmatrix.images import model as engines
from linkmatrix.plan.model import Job, Plan, prerequisites
from linkmatrix.results.log import telling_lines
from linkmatrix.results.model import JobResult, Status
from linkmatrix.sources.snapshot import Snapshot
from linkmatrix.spec.model import Build, Check, ImageSpec, KnownFailure, Test
from linkmatrix.store import tree
from linkmatrix.store.store import key_of

MOST_PREEMPTIONS = 3


@dataclass(frozen=True)
class Seat:
    """A place that a job shares with another, and how it waits for its turn there."""

    place: Placement
    turn: Callable[[], AbstractContextManager[None]]


@dataclass(frozen=True)
class Attempt:
    job: Job
    seat: Seat | None
    log: Path
    files: Path
    tries: list[JobResult]


def until_answered(
    attempt: Attempt, hosts: HostPool, make: Callable[[Attempt, Log], JobOutcome]
) -> JobOutcome:
    """What a host did to a job says nothing of the job, so it is tried again."""
    path, number, preemptions = attempt.log, 0, 0
    while True:
        number += 1
        try:
            with open_log(path) as log:
                return make(attempt, log)
        except (HostLost, Preempted) as error:
            preemptions += isinstance(error, Preempted)
            # Any other seat is kept: the job would wait for the very slot that it holds.
            if attempt.seat and isinstance(error, HostLost):
                attempt.seat.place.host.lose(error)
                attempt = replace(attempt, seat=None)
            if preemptions == MOST_PREEMPTIONS or not hosts.alive:
                return JobOutcome(bare_result(attempt.job, Status.ERROR, str(error)))
            # Its output must not count for metrics or known failures.
            earlier = path.rename(path.with_suffix(f".attempt-{number}.log"))
            with open_log(earlier) as log:
                log.say(f"error: {error}")
            with open_log(path) as log:
                log.say(f"trying again after an error of the host; see {earlier.name}")
            tree.remove(attempt.files)


INTERRUPTED = "the run was interrupted"


@dataclass
class Executor:
    plan: Plan
    hosts: HostPool
    memo: JobCache
    sources: Sources
    bases: Mapping[str, Snapshot | None]  # for the builds that may be incremental, by id
    durations: Durations
    caches: Mapping[str, Caches]  # by the name of the job
    stop: Event
    folder: Callable[[], Path]  # of the run's reports
    vary: bool
    done: dict[str, JobOutcome]
    credentials: frozenset[bytes]  # of the whole run

    def perform(self, job: Job, seat: Seat | None = None) -> JobResult:
        try:
            done = self.held_back(job) or self._run(job, seat)
        except (LinkmatrixError, OSError) as error:  # not even its log could be written
            done = JobOutcome(bare_result(job, Status.ERROR, str(error), started=False))
        done = replace(done, result=masking.masked(done.result, self.credentials))
        self.done[job.id] = done
        return done.result

    def image(self, job: Job) -> engines.Image | None:
        return self.done[job.image].image if job.image else None

    def held_back(self, job: Job) -> JobOutcome | None:
        needs = [self.done[need].result for need in prerequisites(job)]
        unmet = [need for need in needs if need.status != Status.PASSED]
        if not unmet:
            return None
        cause = gravest(unmet)
        if cause.status == Status.SKIPPED:
            status, reason = Status.SKIPPED, cause.reason
        elif cause.status == Status.KNOWN:
            status, reason = Status.KNOWN, f"needs {cause.id}: {cause.reason}"
        else:
            status, reason = Status.BLOCKED, f"needs {cause.id}, which did not pass"
        if not cause.started:
            reason = cause.reason  # it already names the job that held both back
        return JobOutcome(bare_result(job, status, reason, started=False))

    def _run(self, job: Job, seat: Seat | None) -> JobOutcome:
        name = file_name(job.id)
        log, files = Path("logs", f"{name}.log"), Path("files", name)
        with masking.raw_folder(self.folder(), log, self.credentials, self.memo.store) as folder:
            done = self._judge(Attempt(job, seat, folder / log, folder / files, []))
        return replace(done, result=replace(done.result, log=str(log)))

    def _judge(self, attempt: Attempt) -> JobOutcome:
        started, job, path = time.monotonic(), attempt.job, attempt.log
        done = until_answered(attempt, self.hosts, self._attempt)
        result = settle(done.result, attempt.tries)
        result = replace(result, seconds=time.monotonic() - started)
        if result.status in (Status.FAILED, Status.ERROR) and job.kind != "check":
            result = replace(result, excerpt=result.excerpt or telling_lines(path))
        if job.kind != "test":  # each try of a test was judged by its own part of the log
            result = excuse(result, self._known_failures[job.id], path)
        result = refuse_pass(result, self._known_failures[job.id])
        if result.status != Status.PASSED:
            with open_log(path) as log:
                log.say(f"{result.status}: {result.reason}")
        return replace(done, result=result)

    def _attempt(self, attempt: Attempt, log: Log) -> JobOutcome:
        job, seat, image = attempt.job, attempt.seat, self.image(attempt.job)
        try:
            with nullcontext(seat.place) if seat else self.hosts.place(job, image) as place:
                measures = isinstance(job.spec, Test) and job.spec.metrics
                cpu = place.host.hardware.cpu(image) if measures else ""
                work = self.work(job, place, log, attempt.log, attempt.files)
                turn = seat.turn if seat else work.turn
                done = _dispatch(replace(work, turn=turn, tries=attempt.tries))
            result = replace(
                done.result,
                source=work.source.digest if work.source else None,
                commit=work.source.commit if work.source else None,
                host=place.host.name,
                cpu=cpu,
                gpu=place.gpu_names,
                driver=place.driver,
            )
            return replace(done, result=result)
        except Lacking as lack:
            return JobOutcome(bare_result(job, Status.SKIPPED, str(lack)))
        except (HostLost, Preempted):
            raise
        except Stopped:
            reason = INTERRUPTED
        except (LinkmatrixError, OSError) as error:
            reason = str(error)
        except Exception as error:  # the other jobs' results must still be reported
            log.say(traceback.format_exc())
            reason = f"a fault in linkmatrix itself: {error!r}"
        return JobOutcome(bare_result(job, Status.ERROR, reason))

    def work(self, job: Job, place: Placement, log: Log, path: Path, files: Path) -> JobContext:
        return JobContext(
            job=job,
            place=place,
            store=self.memo.store,
            memo=self.memo,
            stop=self.stop,
            folder=self.plan.folder,
            log=log,
            log_path=path,
            files_path=files,
            image=self.image(job),
            source=self.sources.of(job),
            outputs=self._outputs(job),
            cache=lambda name, empty: self.caches[job.name].folder(name, empty),
            vary=self.vary,
            turn=nullcontext,
            known=self._known_failures[job.id],
            base=self.bases.get(job.id),
            seconds=self.durations.of(job),
        )

    def _outputs(self, job: Job) -> dict[str, Output]:
        needs = closure(job.needs, lambda need: self.done[need].result.needs)
        return {need: output for need in sorted(needs) if (output := self.done[need].output)}

    @cached_property
    def _known_failures(self) -> dict[str, list[tuple[KnownFailure, ...]]]:
        """For each job, the entries of each cell that has it."""
        entries = defaultdict(list)
        for cell in self.plan.cells:
            for job in cell.jobs:
                entries[job].append(self.plan.known_failures.get((cell.id, job), ()))
        return entries


def file_name(job_id: str) -> str:
    """Readable, short enough for any file system, and different for different ids."""
    return "-".join([*re.findall(r"[A-Za-z0-9_.]+", job_id[:120]), key_of(job_id)[:8]])


def _dispatch(work: JobContext) -> JobOutcome:
    match spec := work.job.spec:
        case ImageSpec():
            return run_image(work, spec)
        case Build():
            return run_build(work, spec)
        case Check():
            return run_check(work, spec)
        case Test():
            return run_test(work, spec)
