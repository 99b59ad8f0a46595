"""One run, from a plan to its reports."""

from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from threading import Event
from typing import Any

from linkmatrix.activity import Activity
from linkmatrix.errors import InfrastructureError, InputError
from linkmatrix.execute.context import JobOutcome
from linkmatrix.execute.earlier_passes import EarlierPasses
from linkmatrix.execute.executor import Executor
from linkmatrix.execute.inputs import Caches, Sources
from linkmatrix.execute.masking import credentials_of
from linkmatrix.execute.options import RunOptions
from linkmatrix.execute.scheduler import Durations, schedule
from linkmatrix.hosts.pool import HostPool
from linkmatrix.lock.verify import locked_inputs
from linkmatrix.plan.model import Job, Plan
from linkmatrix.results.model import JobResult, Run
from linkmatrix.sources.snapshot import Snapshot
from linkmatrix.spec.hosts import HostEntry
from linkmatrix.spec.model import Build
from linkmatrix.store.store import Store
from linkmatrix.workflows.pair import Observer, Pair, Say, Undecided
from linkmatrix.workflows.run_state import PostProcess, RunState
from linkmatrix.workflows.signals import Interruption
from linkmatrix.workflows.slowdowns.confirm import confirm_slowdowns
from linkmatrix.workflows.slowdowns.ingredients import image_contents, note_ingredients

NO_CONTAINER = (
    "The host engine ran this with no container: images were ignored, and nothing was isolated."
)

# Given some jobs, gives what to call when one starts and when one ends.
Listeners = tuple[Callable[[Job], None], Callable[[JobResult], None]]
Progress = Callable[[Sequence[Job], Mapping[str, Activity]], AbstractContextManager[Listeners]]
Reported = tuple[Run, Path]


@dataclass(frozen=True)
class Runner:
    hosts: Mapping[str, HostEntry]
    store: Store
    reports: Path
    progress: Progress
    options: RunOptions = field(default_factory=RunOptions)
    fresh_keys: set[str] = field(default_factory=set)  # of what all its runs have made
    passes: EarlierPasses = field(default_factory=EarlierPasses)

    def with_options(self, **changes: Any) -> "Runner":
        return replace(self, options=replace(self.options, **changes))

    def run(
        self,
        plan: Plan,
        *,
        trusted: bool = True,
        base: Plan | None = None,
        post: PostProcess = None,
        history: Path | None = None,
    ) -> Reported:
        """Its metrics are held against the `history`, which it does not change."""

        def perform(executor: Executor) -> None:
            contents: dict[str, str] = {}
            try:
                self.perform(executor)
                contents = image_contents(executor)
            finally:  # an interrupted run is recorded too
                note_ingredients(executor, contents)
            if history:
                confirm_slowdowns(executor, history, self.perform)

        state = self.new_state(plan, trusted=trusted, base=base)
        return self._reported([state], perform, post)[0]

    def run_for_outputs(self, plan: Plan, post: PostProcess = None) -> Mapping[str, JobOutcome]:
        """As `run`, but gives what each job left. An interruption or a dead engine is raised."""
        state = self.new_state(plan)
        run, _ = self._reported([state], self.perform, post)[0]
        if run.interrupted:
            raise KeyboardInterrupt
        if state.errors:
            raise InfrastructureError(state.errors[0])
        return state.outcomes

    def run_pair(
        self, base: Plan, head: Plan, undecided: Undecided, observer: Observer, say: Say
    ) -> list[Reported]:
        """Runs both, head untrusted, and their measurements in turns on the same hardware."""

        def perform(on_base: Executor, on_head: Executor) -> None:
            Pair(on_base, on_head, self.perform, self.passes, observer, say).run(undecided)

        states = [self.new_state(base), self.new_state(head, trusted=False, base=base)]
        for state, watch in zip(states, (observer.base, observer.head), strict=True):
            state.watch = watch
        return self._reported(states, perform)

    def run_both(
        self, good: Plan, other: Plan, perform: Callable[[Executor, Executor], None]
    ) -> list[Reported]:
        """Two commits of one project, both untrusted, in the order that `perform` chooses."""
        states = [self.new_state(plan, trusted=False, base=good) for plan in (good, other)]
        return self._reported(states, perform)

    def _reported(
        self, states: Sequence[RunState], perform: Callable[..., None], post: PostProcess = None
    ) -> list[Reported]:
        """Every run: prepare, perform, publish. Only bad input ends it with no reports."""
        interruption = Interruption()
        with interruption.noted():
            try:
                with interruption.raised(), self.prepared(*states) as executors:
                    perform(*executors)
            except (InfrastructureError, OSError) as error:
                for state in states:
                    state.errors.append(str(error))
            return [state.publish(interruption.happened, post) for state in states]

    def new_state(self, plan: Plan, *, trusted: bool = True, base: Plan | None = None) -> RunState:
        """With the plan as this runner's engines would run it."""
        required = (*plan.profile.require, *self.options.require)
        bare = any(host.has_no_container for host in self.hosts.values())
        plan = _without_images(plan) if bare else _with_images(plan)
        notes = [*plan.warnings, NO_CONTAINER] if bare else list(plan.warnings)
        trusted = trusted and not self.options.untrusted
        return RunState(plan, self.reports, self.options.command, required, trusted, notes, base)

    @contextmanager
    def prepared(self, *states: RunState) -> Iterator[list[Executor]]:
        """Reads the sources and reaches the hosts, so that the jobs of each run can start."""
        sources = [self._sources(state) for state in states]
        hosts = HostPool(self.hosts, self.store, Event())
        credentials = credentials_of(job for state in states for job in state.plan.jobs)
        with hosts.connected(self.options.slots), self.store.scratch() as scratch:
            try:
                yield [
                    self._executor(state, sources[side], hosts, scratch / str(side), credentials)
                    for side, state in enumerate(states)
                ]
            finally:
                for state in states:
                    state.notes += hosts.losses
                    if self.options.shared_cache:
                        state.notes += self.options.shared_cache.notes

    def perform(
        self,
        executor: Executor,
        jobs: Sequence[Job] | None = None,
        each: Callable[[Job], JobResult] | None = None,
        first: Container[str] = (),
    ) -> None:
        """Schedules those jobs, or all of the plan. `each` stands in for `executor.perform`."""
        jobs = executor.plan.jobs if jobs is None else jobs
        hosts, durations = executor.hosts, executor.durations
        slots = max(sum(host.slots for host in hosts.alive), 1)
        # Jobs that wait for one busy host must not keep the other hosts idle.
        at_once = self.options.slots or (slots * 4 if hosts.several else slots)
        one_machine = not hosts.several and not hosts.all[0].engine.allocates
        with self.progress(jobs, executor.activities) as (on_start, on_end):

            def perform(job: Job) -> None:
                on_start(job)
                on_end(each(job) if each else executor.perform(job))

            schedule(jobs, perform, at_once, hosts.stop, durations, first, one_machine=one_machine)
        with suppress(OSError):  # they only hasten a later run
            durations.learn(outcome.result for outcome in executor.outcomes.values())

    def _sources(self, state: RunState) -> Sources:
        plan, locked = state.plan, None
        if self.options.locked or plan.profile.locked:
            locked = locked_inputs(plan)
            state.context["lock"] = str(locked.path)
            state.notes += locked.notes
        return Sources(plan.jobs, plan.folder, self.store, locked)

    def _base_sources(self, base: Plan | None) -> dict[str, Snapshot | None]:
        if base is None:
            return {}
        builds = [job for job in base.jobs if isinstance(job.spec, Build)]
        sources = Sources(builds, base.folder, self.store)
        found = {}
        for job in builds:
            with suppress(InfrastructureError):  # base's own job reports that
                found[job.id] = sources.of(job)
        return found

    def _executor(
        self,
        state: RunState,
        sources: Sources,
        hosts: HostPool,
        scratch: Path,
        credentials: frozenset[bytes],
    ) -> Executor:
        no_cache = self.options.no_cache or state.plan.profile.no_cache
        options = replace(
            self.options,
            no_cache=no_cache,
            # What is released is built clean.
            incremental=self.options.incremental and not (no_cache or sources.locked),
            refresh=self.options.refresh or state.plan.profile.refresh,
            keep_images=self.options.keep_images or hosts.several,
            untrusted=not state.trusted,
        )
        for host in hosts.alive:
            label = f"host {host.name}" if hosts.several else "engine"
            state.context[label] = host.engine.describe()
        return Executor(
            plan=state.plan,
            options=options,
            hosts=hosts,
            store=self.store,
            fresh_keys=self.fresh_keys,
            sources=sources,
            base_sources=self._base_sources(state.base) if options.incremental else {},
            durations=Durations(self.store, state.plan),
            caches=Caches(self.store, scratch, trusted=state.trusted, empty=options.no_cache),
            folder=state.folder,
            outcomes=state.outcomes,
            credentials=credentials,
            watch=state.watch,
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
    cells = (replace(cell, jobs=tuple(filter(jobs.get, cell.jobs))) for cell in plan.cells)
    return replace(plan, jobs=tuple(jobs.values()), cells=tuple(cells))
