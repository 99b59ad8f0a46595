"""One run, from a plan to its reports."""

from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from threading import Event

from linkmatrix.errors import InfrastructureError, InputError
from linkmatrix.execute.cache import JobCache
from linkmatrix.execute.context import JobOutcome
from linkmatrix.execute.executor import Executor
from linkmatrix.execute.inputs import Caches, Sources
from linkmatrix.execute.interleave import (
    MORE_REPEATS,
    measure_again,
    measure_interleaved,
    paired_measurements,
)
from linkmatrix.execute.masking import credentials_of
from linkmatrix.execute.scheduler import Durations, schedule
from linkmatrix.hosts.pool import HostPool
from linkmatrix.lock.verify import locked_inputs
from linkmatrix.plan.model import Job, Plan
from linkmatrix.results.model import JobResult, Run
from linkmatrix.sources.snapshot import Snapshot
from linkmatrix.spec.hosts import HostEntry
from linkmatrix.spec.model import Build, Test
from linkmatrix.store.store import Store
from linkmatrix.workflows.run_state import RunState
from linkmatrix.workflows.signals import Interruption

NO_CONTAINER = (
    "The host engine ran this with no container: images were ignored, and nothing was isolated."
)

# Given some jobs, gives what to call when one starts and when one ends.
Listeners = tuple[Callable[[Job], None], Callable[[JobResult], None]]
Progress = Callable[[Sequence[Job]], AbstractContextManager[Listeners]]
Reported = tuple[Run, Path]
# Given each job's result on base and on head, gives the ids of the tests that need more samples.
Undecided = Callable[[Sequence[tuple[JobResult, JobResult]]], Container[str]]


@dataclass(frozen=True)
class Runner:
    hosts: Mapping[str, HostEntry]
    store: Store
    reports: Path
    progress: Progress
    command: tuple[str, ...]  # the words that would run this again, but for the choice of cells
    slots: int | None = None
    require: tuple[str, ...] = ()
    no_cache: bool = False
    refresh: bool = False
    keep_images: bool = False
    locked: bool = False
    untrusted: bool = False
    incremental: bool = True
    list_packages: bool = False  # of each image, for a new lock
    vary: bool = False  # change what must not matter to a build: the host's name, and $JOBS
    amend: Callable[[Run], Run] = lambda run: run  # sees a run before its reports are written
    made: set[str] = field(default_factory=set)

    def run(self, plan: Plan, *, trusted: bool = True, base: Plan | None = None) -> Reported:
        record = self.record(plan, trusted=trusted, base=base)
        return self._report([record], self._perform_all)[0]

    def run_for_outputs(self, plan: Plan) -> Mapping[str, JobOutcome]:
        """As `run`, but gives what each job left. An interruption or a dead engine is raised."""
        record = self.record(plan)
        run, _ = self._report([record], self._perform_all)[0]
        if run.interrupted:
            raise KeyboardInterrupt
        if record.errors:
            raise InfrastructureError(record.errors[0])
        return record.done

    def run_pair(
        self, base: Plan, head: Plan, undecided: Undecided, say: Callable[[str], None]
    ) -> list[Reported]:
        """Runs both, head untrusted, and their measurements in turns on the same hardware."""

        def perform(*sides: Executor) -> None:
            later = paired_measurements(sides[0].plan, sides[1].plan)
            for name, side in zip(("base", "head"), sides, strict=True):
                say(name)
                self.perform(side, [job for job in side.plan.jobs if job.id not in later])
            if later:
                say("measurements of base and head, in turns")
                firsts = [pair[0] for pair in later.values()]
                self.perform(
                    sides[0], firsts, lambda job: measure_interleaved(sides, later[job.id])
                )
            for repeat in MORE_REPEATS:
                self._measure_again(sides, undecided, repeat, say)

        records = [self.record(base), self.record(head, trusted=False, base=base)]
        return self._report(records, perform)

    def record(self, plan: Plan, *, trusted: bool = True, base: Plan | None = None) -> RunState:
        """An empty record of the plan, as this runner's engines would run it."""
        required = (*plan.profile.require, *self.require)
        bare = any(host.engine == "host" for host in self.hosts.values())
        plan = _without_images(plan) if bare else _with_images(plan)
        notes = [*plan.warnings, *([NO_CONTAINER] if bare else [])]
        trusted = trusted and not self.untrusted
        return RunState(plan, self.reports, self.command, required, trusted, notes, base)

    @contextmanager
    def prepared(self, *records: RunState) -> Iterator[list[Executor]]:
        """Reads the sources and reaches the hosts, so that the jobs of each record can be run."""
        stop = Event()
        sources = [self._sources(record) for record in records]
        hosts = HostPool(self.hosts, self.store, stop)
        credentials = credentials_of(job for record in records for job in record.plan.jobs)
        with hosts.connected(self.slots), self.store.scratch() as scratch:
            try:
                yield [
                    self._jobs(record, taken, hosts, stop, scratch / str(number), credentials)
                    for number, (record, taken) in enumerate(zip(records, sources, strict=True))
                ]
            finally:
                for record in records:
                    record.notes += hosts.losses

    def perform(
        self, jobs: Executor, which: Sequence[Job], each: Callable[[Job], JobResult] | None = None
    ) -> None:
        hosts, several = jobs.hosts.alive, len(self.hosts) > 1
        slots = max(sum(host.slots for host in hosts), 1)
        # Jobs that wait for one busy host must not keep the other hosts idle.
        at_once = self.slots or (slots * 4 if several else slots)
        one_machine = not several and not jobs.hosts.all[0].engine.allocates
        with self.progress(which) as (on_start, on_end):

            def perform(job: Job) -> None:
                on_start(job)
                on_end((each or jobs.perform)(job))

            schedule(which, perform, at_once, jobs.stop, jobs.durations.of, one_machine=one_machine)
        with suppress(OSError):  # they only hasten a later run
            jobs.durations.learn(done.result for done in jobs.done.values())

    def _measure_again(
        self,
        sides: Sequence[Executor],
        undecided: Undecided,
        repeat: int,
        say: Callable[[str], None],
    ) -> None:
        base, head = sides
        twins = {job.id: job for job in head.plan.jobs}
        shared = [job for job in base.plan.jobs if job.id in twins]
        wanted = undecided([(base.done[job.id].result, head.done[job.id].result) for job in shared])
        tests = [
            job
            for job in shared
            if job.id in wanted and isinstance(job.spec, Test) and job.spec.repeat < repeat
        ]
        if tests:
            say(f"what seems worse on head is measured again, {repeat} times a side")
            self.perform(
                base, tests, lambda job: measure_again(sides, (job, twins[job.id]), repeat)
            )

    def _sources(self, record: RunState) -> Sources:
        plan, terms = record.plan, None
        if self.locked or plan.profile.locked:
            terms = locked_inputs(plan)
            record.context["lock"] = str(terms.path)
            record.notes += terms.notes
        return Sources(plan.jobs, plan.folder, self.store, terms)

    def _bases(self, base: Plan | None) -> dict[str, Snapshot | None]:
        if base is None or not self.incremental:
            return {}
        builds = [job for job in base.jobs if isinstance(job.spec, Build) and job.spec.incremental]
        sources = Sources(builds, base.folder, self.store)
        return {job.id: sources.of(job) for job in builds}

    def _perform_all(self, jobs: Executor) -> None:
        self.perform(jobs, jobs.plan.jobs)

    def _report(self, records: Sequence[RunState], perform: Callable[..., None]) -> list[Reported]:
        """Whatever ends the work, but for bad input, its reports are written."""
        interruption = Interruption()
        with interruption.noted():
            try:
                with interruption.raised(), self.prepared(*records) as sides:
                    perform(*sides)
            except (InfrastructureError, OSError) as error:
                for record in records:
                    record.errors.append(str(error))
            return [record.publish(interruption.happened, self.amend) for record in records]

    def _jobs(
        self,
        record: RunState,
        sources: Sources,
        hosts: HostPool,
        stop: Event,
        scratch: Path,
        credentials: frozenset[bytes],
    ) -> Executor:
        profile, several = record.plan.profile, len(self.hosts) > 1
        no_cache, refresh = self.no_cache or profile.no_cache, self.refresh or profile.refresh
        for host in hosts.alive:
            record.context[f"host {host.name}" if several else "engine"] = host.engine.describe()
        # Apart for each build, or an untrusted source could taint the output of a trusted one.
        caches = {}
        for name in {job.name for job in record.plan.jobs if job.kind == "build"}:
            (own := scratch / name).mkdir(parents=True)
            caches[name] = Caches(self.store, own, trusted=record.trusted, empty=no_cache)
        keep = self.keep_images or several
        return Executor(
            plan=record.plan,
            hosts=hosts,
            memo=JobCache(
                self.store, no_cache, refresh, keep, self.made, sources.terms, self.list_packages
            ),
            sources=sources,
            # What is released is built clean.
            bases={} if no_cache or sources.terms else self._bases(record.base),
            durations=Durations(self.store, record.plan),
            caches=caches,
            stop=stop,
            folder=record.folder,
            vary=self.vary,
            done=record.done,
            credentials=credentials,
        )


def _with_images(plan: Plan) -> Plan:
    for job in plan.jobs:
        if job.kind != "image" and job.image is None:
            raise InputError(
                f"{plan.file}: {job.kind} {job.name} has no image; "
                "give it one, or run with --engine host"
            )
    return plan


def _without_images(plan: Plan) -> Plan:
    jobs = {job.id: replace(job, image=None) for job in plan.jobs if job.kind != "image"}
    cells = (replace(c, jobs=tuple(j for j in c.jobs if j in jobs)) for c in plan.cells)
    return replace(plan, jobs=tuple(jobs.values()), cells=tuple(cells))
