"""Measures two builds in turns on the same hardware, so that drift falls on both alike."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import partial
from threading import Condition

from linkmatrix.errors import InfrastructureError, Stopped
from linkmatrix.execute.context import JobOutcome, gravest
from linkmatrix.execute.executor import Executor
from linkmatrix.execute.jobs.repeats import combined
from linkmatrix.hosts.pool import NoSuitableHost
from linkmatrix.plan.model import Job, Plan
from linkmatrix.results.model import JobResult, Status
from linkmatrix.spec.model import Test

ORDER = (0, 1, 1, 0)  # neither side always goes first
# A test with no verdict is measured afresh with each of these `repeat`s, until it has one. The
# first clears a stray sample cheaply.
MORE_REPEATS = (3, 12, 36)


def paired_measurements(base: Plan, head: Plan) -> dict[str, tuple[Job, Job]]:
    """The tests with metrics that both plans have, and that no other job waits for."""
    needed = {need for plan in (base, head) for job in plan.jobs for need in job.needs}
    twins = {job.id: job for job in head.jobs}
    return {
        job.id: (job, twins[job.id])
        for job in base.jobs
        if isinstance(job.spec, Test) and job.spec.metrics
        if job.id in twins and job.id not in needed
    }


def measure(sides: Sequence[Executor], pair: Sequence[Job]) -> JobResult:
    """Performs both jobs, and gives the worse result."""
    turns = _Turns()
    with ExitStack() as held:
        placement = None
        if not any(side.held_back(job) for side, job in zip(sides, pair, strict=True)):
            # If it cannot be placed, each side says so itself.
            with suppress(NoSuitableHost, InfrastructureError, Stopped):
                image = sides[0].image(pair[0])
                untrusted = any(side.options.untrusted for side in sides)
                place = sides[0].hosts.place(pair[0], image, untrusted=untrusted)
                placement = held.enter_context(place)

        def perform(number: int) -> JobResult:
            try:
                turn = partial(turns.take, number) if placement else nullcontext
                return sides[number].perform(pair[number], placement, turn)
            finally:
                turns.leave(number)

        with ThreadPoolExecutor(2) as pool:
            return gravest(pool.map(perform, (0, 1)))


def samples(
    sides: Sequence[Executor], pair: Sequence[Job], repeat: int
) -> tuple[JobResult, JobResult]:
    """Each side's result, with that `repeat` in place of the test's own."""
    again = [replace(job, spec=job.spec.model_copy(update={"repeat": repeat})) for job in pair]
    measure(sides, again)
    return sides[0].outcomes[pair[0].id].result, sides[1].outcomes[pair[1].id].result


def measure_again(sides: Sequence[Executor], pair: Sequence[Job], repeat: int) -> JobResult:
    """The new samples take the place of those that raised the suspicion. No failure is lost."""
    earlier = [side.outcomes[job.id].result for side, job in zip(sides, pair, strict=True)]
    for side, first, second in zip(sides, earlier, samples(sides, pair, repeat), strict=True):
        result = combined([first, second])
        if first.flaky and result.status == Status.PASSED:
            result = replace(result, flaky=True, reason=first.reason, excerpt=first.excerpt)
        result = replace(result, seconds=first.seconds + second.seconds)
        if not second.metrics:
            result = replace(result, metrics=first.metrics)
        side.outcomes[first.id] = JobOutcome(result)
    return gravest(side.outcomes[pair[0].id].result for side in sides)


class _Turns:
    def __init__(self) -> None:
        self._changed = Condition()
        self._taken = 0
        self._left: set[int] = set()

    @contextmanager
    def take(self, side: int) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: self._left or ORDER[self._taken % len(ORDER)] == side)
        try:
            yield
        finally:
            with self._changed:
                self._taken += 1
                self._changed.notify_all()

    def leave(self, side: int) -> None:
        with self._changed:
            self._left.add(side)
            self._changed.notify_all()
