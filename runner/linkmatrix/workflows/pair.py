"""Performs base and head in the order that shows a fault soonest."""

from collections.abc import Callable, Collection, Container, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol

from linkmatrix.execute import interleave
from linkmatrix.execute.earlier_passes import EarlierPasses
from linkmatrix.execute.executor import Executor
from linkmatrix.execute.twins import Twins
from linkmatrix.execute.watch import Watch
from linkmatrix.plan.model import Job, with_prerequisites
from linkmatrix.results.model import JobResult, Status
from linkmatrix.spec.model import Test
from linkmatrix.text import plain
from linkmatrix.workflows.output_diffs import diff_builds

Say = Callable[[str], None]
# Given each job's result on base and on head, gives the ids of the tests that need more samples.
Undecided = Callable[[Sequence[tuple[JobResult, JobResult]]], Container[str]]


class Observer(Protocol):
    """Follows both sides of a pair of runs."""

    base: Watch
    head: Watch

    def base_built(self, base: Executor) -> None: ...

    def reached(self) -> Collection[str]:
        """The ids of the jobs that use what head compiled of the change."""

    def head_ended(self, head: Executor) -> None:
        """Its measurements are still to come, and its hosts can be reached."""


class Perform(Protocol):
    def __call__(
        self,
        executor: Executor,
        jobs: Sequence[Job],
        each: Callable[[Job], JobResult] | None = None,
        first: Container[str] = (),
    ) -> None: ...


@dataclass(frozen=True)
class Pair:
    base: Executor
    head: Executor
    perform: Perform
    passes: EarlierPasses
    observer: Observer
    say: Say

    def run(self, undecided: Undecided) -> None:
        base, head, twins = self.base, self.head, Twins(self.base, self.head)
        self._step("base: builds", base, _builds(base))
        self.observer.base_built(base)
        self._step("head: builds", head, _builds(head), lambda job: self._told(twins.perform(job)))

        equal = {job.id for job in _left(head) if twins.are_equal(job)}
        measured = interleave.paired_measurements(base.plan, head.plan)
        measured = {name: pair for name, pair in measured.items() if name not in equal}
        # What needs a test that both sides share has to wait for base's run of that.
        early = [
            job
            for job in _left(head, measured)
            if equal.isdisjoint(with_prerequisites([job.id], head.jobs))
        ]
        self._step("head: checks and tests", head, early, first=self.observer.reached())
        on_base = partial(self.passes.perform, base, head)
        self._step("base: checks and tests", base, _left(base, measured), on_base)
        self._step("head: what it shares with base", head, _left(head, measured), twins.perform)
        self.passes.remember(base)
        self.passes.remember(head)
        self.observer.head_ended(head)
        diff_builds(base, head, self.say)

        tests = [job for job, _ in measured.values()]
        measure = partial(interleave.measure, (base, head))
        title = "measurements of base and head, in turns"
        self._step(title, base, tests, lambda job: measure(measured[job.id]))
        for repeat in interleave.MORE_REPEATS:
            self._measure_again(undecided, repeat, equal)

    def _step(
        self,
        title: str,
        side: Executor,
        jobs: Sequence[Job],
        each: Callable[[Job], JobResult] | None = None,
        first: Container[str] = (),
    ) -> None:
        if jobs:
            self.say(title)
            self.perform(side, jobs, each, first)

    def _told(self, result: JobResult) -> JobResult:
        """A compile error is not kept back until the other builds and the tests have ended."""
        on_base = self.base.outcomes.get(result.id)
        if result.status == Status.FAILED and on_base and on_base.result.status == Status.PASSED:
            lines = "".join(f"\n    {line}" for line in result.excerpt)
            self.say(f"{plain(result.id)} passes on base, and fails on head:{lines}")
        return result

    def _measure_again(self, undecided: Undecided, repeat: int, equal: Container[str]) -> None:
        base, head = self.base, self.head
        twins = {job.id: job for job in head.plan.jobs if job.id not in equal}
        shared = [job for job in base.plan.jobs if job.id in twins]
        results = [(base.outcomes[job.id].result, head.outcomes[job.id].result) for job in shared]
        wanted = undecided(results)
        tests = [job for job in shared if isinstance(job.spec, Test) and job.spec.repeat < repeat]
        tests = [job for job in tests if job.id in wanted]
        again = partial(interleave.measure_again, (base, head), repeat=repeat)
        title = f"what seems worse on head is measured again, {repeat} times a side"
        self._step(title, base, tests, lambda job: again((job, twins[job.id])))


def _builds(side: Executor) -> list[Job]:
    """With the images, and with whatever else a build needs."""
    builds = [job.id for job in side.plan.jobs if job.kind in ("image", "build")]
    wanted = set(with_prerequisites(builds, side.jobs))
    return [job for job in side.plan.jobs if job.id in wanted]


def _left(side: Executor, apart: Container[str] = ()) -> list[Job]:
    return [job for job in side.plan.jobs if job.id not in side.outcomes and job.id not in apart]
