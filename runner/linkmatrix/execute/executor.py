"""Takes each job of a run from its needs to its result."""

import re
import traceback
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from linkmatrix import activity
from linkmatrix.activity import Activity
from linkmatrix.dependencies import closure
from linkmatrix.engines.base import HostLost, Preempted
from linkmatrix.engines.log import Log, open_log
from linkmatrix.errors import LinkmatrixError, Stopped
from linkmatrix.execute import masking, secrets, sharing
from linkmatrix.execute.context import JobContext, JobOutcome, Output, bare_result, gravest
from linkmatrix.execute.inputs import Caches, Sources
from linkmatrix.execute.jobs.build import Builder
from linkmatrix.execute.jobs.check import run_check
from linkmatrix.execute.jobs.image import run_image
from linkmatrix.execute.jobs.repeats import Trial, Turn, run_test, settle
from linkmatrix.execute.known_failures import excuse, refuse_pass
from linkmatrix.execute.options import RunOptions
from linkmatrix.execute.scheduler import Durations
from linkmatrix.execute.watch import Watch
from linkmatrix.hosts.pool import HostPool, NoSuitableHost, Placement
from linkmatrix.images.model import Image
from linkmatrix.plan.model import Job, Plan, prerequisites
from linkmatrix.results.log import telling_lines
from linkmatrix.results.model import JobResult, Status
from linkmatrix.sources.snapshot import Snapshot
from linkmatrix.spec.image import ImageSpec
from linkmatrix.spec.model import Build, Check, KnownFailure, Test
from linkmatrix.store import tree
from linkmatrix.store.store import Store, key_of

MOST_PREEMPTIONS = 3
INTERRUPTED = "the run was interrupted"
_FAULTS = (Status.FAILED, Status.ERROR)


@dataclass
class Executor:
    plan: Plan
    options: RunOptions
    hosts: HostPool
    store: Store
    fresh_keys: set[str]
    sources: Sources
    base_sources: Mapping[str, Snapshot | None]  # for the builds that may be incremental, by id
    durations: Durations
    caches: Caches
    folder: Callable[[], Path]  # of the run's reports, which is made on first use
    outcomes: dict[str, JobOutcome]
    credentials: frozenset[bytes]  # of the whole run
    watch: Watch
    activities: dict[str, Activity] = field(default_factory=dict)  # of the jobs that started
    first_failure: str | None = None  # the id of the job at which `fail_fast` stopped the run

    def __post_init__(self) -> None:
        names = {name for job in self.plan.jobs for name in secrets.names_of(job)}
        for host in self.hosts.all:
            host.engine.withhold(names)

    def perform(
        self, job: Job, shared: Placement | None = None, turn: Turn = nullcontext
    ) -> JobResult:
        """An interleaved test is given the placement that it shares, and takes turns there."""
        try:
            outcome = self.held_back(job) or self._stopped(job) or self._run(job, shared, turn)
        except (LinkmatrixError, OSError) as error:  # not even its log could be written
            outcome = JobOutcome(bare_result(job, Status.ERROR, str(error), started=False))
        result = masking.masked(outcome.result, self.credentials)
        self.outcomes[job.id] = replace(outcome, result=result)
        if self.options.fail_fast and result.status in _FAULTS and not self.hosts.stop.is_set():
            self.first_failure = job.id
            self.hosts.stop.set()
        return result

    def image(self, job: Job) -> Image | None:
        return self.outcomes[job.image].image if job.image else None

    @cached_property
    def jobs(self) -> dict[str, Job]:
        return {job.id: job for job in self.plan.jobs}

    def held_back(self, job: Job) -> JobOutcome | None:
        needs = [self.outcomes[need].result for need in prerequisites(job)]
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

    def context(self, job: Job, placement: Placement, log: Log, log_path: Path) -> JobContext:
        return JobContext(
            job=job,
            placement=placement,
            options=self.options,
            store=self.store,
            fresh_keys=self.fresh_keys,
            stop=self.hosts.stop,
            matrix_folder=self.plan.folder,
            log=log,
            log_path=log_path,
            image=self.image(job),
            source=self.sources.of(job),
            outputs=self._outputs(job),
            watch=self.watch,
            shared=sharing.cache_for(job, self.jobs, self.options.shared_cache),
            data=self.sources.data_of(job),
            commit=self.sources.commit_of(job),
        )

    def _stopped(self, job: Job) -> JobOutcome | None:
        if not self.first_failure:
            return None
        reason = f"the run stopped at its first failure, {self.first_failure}"
        return JobOutcome(bare_result(job, Status.BLOCKED, reason, started=False))

    def _run(self, job: Job, shared: Placement | None, turn: Turn) -> JobOutcome:
        name = _file_name(job.id)
        log = Path("logs", f"{name}.log")
        with masking.raw_folder(self.folder(), log, self.credentials, self.store) as folder:
            doing = self.activities[job.id] = Activity(self.folder() / log, self.durations.of(job))
            trial = Trial(folder / "files" / name, self._known_failures[job.id], turn)
            with activity.begun(doing):
                outcome = self._until_answered(job, shared, trial, folder / log)
            if outcome.result.status == Status.ERROR:  # as it is for one that was cut short
                outcome = self._stopped(job) or outcome
            seconds = doing.seconds
            result = _judge(outcome.result, trial, folder / log)
        return replace(outcome, result=replace(result, seconds=seconds, log=str(log)))

    def _until_answered(
        self, job: Job, shared: Placement | None, trial: Trial, log_path: Path
    ) -> JobOutcome:
        """A lost host or a preempted node says nothing of the job, so it is started again."""
        attempts = preemptions = 0
        while True:
            attempts += 1
            try:
                with open_log(log_path) as log:
                    return self._attempt(job, shared, trial, log, log_path)
            except (HostLost, Preempted) as error:
                if isinstance(error, Preempted):
                    preemptions += 1  # it stays placed, or would wait for the slot that it holds
                elif shared:
                    shared.host.lose(error)
                    shared, trial.turn = None, nullcontext
                if preemptions == MOST_PREEMPTIONS or not self.hosts.alive:
                    return JobOutcome(bare_result(job, Status.ERROR, str(error)))
                # Its output must not count for metrics or known failures.
                earlier = log_path.rename(log_path.with_suffix(f".attempt-{attempts}.log"))
                with open_log(earlier) as log:
                    log.say(f"error: {error}")
                with open_log(log_path) as log:
                    log.say(f"trying again after an error of the host; see {earlier.name}")
                tree.remove(trial.files)

    def _attempt(
        self, job: Job, shared: Placement | None, trial: Trial, log: Log, log_path: Path
    ) -> JobOutcome:
        image = self.image(job)
        try:
            own = self.hosts.place(job, image, untrusted=self.options.untrusted)
            place = nullcontext(shared) if shared else own
            with activity.waiting_for("a free slot or GPU", place) as placement:
                measures = isinstance(job.spec, Test) and job.spec.metrics
                cpu = placement.host.hardware.cpu(image) if measures else ""
                context = self.context(job, placement, log, log_path)
                outcome = self._dispatch(context, trial)
            result = replace(
                outcome.result,
                source=context.source.digest if context.source else None,
                commit=context.source.commit if context.source else None,
                host=placement.host.name,
                cpu=cpu,
                gpu=", ".join(f"{gpu.name} ({gpu.architecture})" for gpu in placement.gpus),
                driver=placement.gpus[0].driver if placement.gpus else "",
            )
            return replace(outcome, result=result)
        except (NoSuitableHost, secrets.Withheld) as lack:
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

    def _dispatch(self, context: JobContext, trial: Trial) -> JobOutcome:
        job = context.job
        match job.spec:
            case ImageSpec():
                return run_image(context, job.spec, self.sources.locked)
            case Build():
                base_source = self.base_sources.get(job.id)
                return Builder(context, job.spec, self.caches, self.durations, base_source).run()
            case Check():
                return run_check(context, job.spec)
            case Test():
                return run_test(context, job.spec, trial)

    def _outputs(self, job: Job) -> dict[str, Output]:
        needs = closure(job.needs, lambda need: self.outcomes[need].result.needs)
        return {need: output for need in sorted(needs) if (output := self.outcomes[need].output)}

    @cached_property
    def _known_failures(self) -> dict[str, list[tuple[KnownFailure, ...]]]:
        """For each job, the entries of each cell that has it."""
        entries = defaultdict(list)
        for cell in self.plan.cells:
            for job in cell.jobs:
                entries[job].append(self.plan.known_failures.get((cell.id, job), ()))
        return entries


def _judge(last: JobResult, trial: Trial, log_path: Path) -> JobResult:
    """Weighs the earlier tries and the known failures, and ends the log with the verdict."""
    result = settle(last, trial.tries)
    if result.status in _FAULTS and result.kind != "check":
        result = replace(result, excerpt=result.excerpt or telling_lines(log_path))
    if result.kind != "test":  # each try of a test was judged by its own part of the log
        result = excuse(result, trial.known, log_path)
    result = refuse_pass(result, trial.known)
    if result.status != Status.PASSED:
        with open_log(log_path) as log:
            log.say(f"{result.status}: {result.reason}")
    return result


def _file_name(job_id: str) -> str:
    """Readable, short enough for any file system, and different for different ids."""
    return "-".join([*re.findall(r"[A-Za-z0-9_.]+", job_id[:120]), key_of(job_id)[:8]])
