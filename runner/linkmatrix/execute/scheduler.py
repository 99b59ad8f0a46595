"""Runs a graph of jobs in parallel, each once its needs have ended, the critical path first.

How long the jobs of a matrix took when they last ran on this store.
"""

import heapq
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue
from threading import Event, Thread, current_thread

from linkmatrix.plan.model import Job, Plan, prerequisites
from linkmatrix.plan.shards import USUAL_SECONDS
from linkmatrix.results.model import JobResult, Status
from linkmatrix.spec.model import Command, Test
from linkmatrix.store.store import Store, key_of

MOST_REMEMBERED = 50_000


class Durations:
    def __init__(self, store: Store, plan: Plan) -> None:
        self._store, self._key = store, key_of(["durations", str(plan.file.resolve())])
        self._past = self._recall()

    def of(self, job: Job) -> float | None:
        """Or else its `cost`."""
        return self._past.get(job.id, job.spec.cost if isinstance(job.spec, Command) else None)

    def learn(self, results: Iterable[JobResult]) -> None:
        """From whole runs of a job: one that failed or was incremental took a part of its time."""
        new = {
            job.id: job.build_seconds or job.seconds
            for job in results
            if job.status == Status.PASSED and not job.incremental
            if job.build_seconds or not job.cached
        }
        if not new.items() <= self._past.items():
            older = [pair for pair in self._recall().items() if pair[0] not in new]
            self._store.remember(self._key, dict([*older, *new.items()][-MOST_REMEMBERED:]))

    def _recall(self) -> dict[str, float]:
        record = self._store.recall(self._key) or {}
        return {job: seconds for job, seconds in record.items() if isinstance(seconds, float)}


# After an interruption. Only a silent image build or download holds out for that long.
WIND_DOWN_SECONDS = 8


def schedule(
    jobs: Sequence[Job],
    perform: Callable[[Job], None],
    slots: int,
    stop: Event,
    seconds: Callable[[Job], float | None],
    *,
    one_machine: bool,
) -> None:
    """Returns when all have ended. On KeyboardInterrupt it stops those running, and raises it."""
    place = {job.id: number for number, job in enumerate(jobs)}
    waiting = {job.id: {need for need in prerequisites(job) if need in place} for job in jobs}
    dependents: defaultdict[str, list[Job]] = defaultdict(list)
    for job in jobs:
        for need in waiting[job.id]:
            dependents[need].append(job)

    ahead: dict[str, float] = {}  # the longest chain of work that starts with each job
    for job in reversed(jobs):
        after = max((ahead[later.id] for later in dependents[job.id]), default=0)
        ahead[job.id] = (seconds(job) or USUAL_SECONDS[job.kind]) + after

    def rank(job: Job) -> tuple[bool, float, int]:
        """Measurements come last, so that no slot idles for one while there is other work."""
        alone = one_machine and isinstance(job.spec, Test) and bool(job.spec.metrics)
        return alone, -ahead[job.id], place[job.id]

    def work() -> None:
        while job := started.get():
            try:
                perform(job)
            except BaseException:
                workers.remove(current_thread())
                raise
            finally:
                ended.put(job.id)

    ready = sorted(rank(job) for job in jobs if not waiting[job.id])
    workers: list[Thread] = []  # each keeps its client of the engine from job to job
    started: SimpleQueue[Job | None] = SimpleQueue()
    ended: SimpleQueue[str] = SimpleQueue()
    running = 0
    try:
        while ready or running:
            while ready and running < slots and not (ready[0][0] and running):
                alone, _, number = heapq.heappop(ready)
                if (running := running + 1) > len(workers):
                    workers.append(worker := Thread(target=work, daemon=True))
                    worker.start()
                started.put(jobs[number])
                if alone:
                    break
            finished, running = _next(ended), running - 1
            for job in dependents[finished]:
                waiting[job.id].remove(finished)
                if not waiting[job.id]:
                    heapq.heappush(ready, rank(job))
    except KeyboardInterrupt:
        stop.set()
        raise
    finally:
        for _ in list(workers):
            started.put(None)
        deadline = time.monotonic() + WIND_DOWN_SECONDS
        for worker in filter(Thread.is_alive, list(workers)):
            worker.join(max(deadline - time.monotonic(), 0))


def _next(ended: SimpleQueue[str]) -> str:
    """Wakes often: a signal that lands on a job's thread is handled only when this one runs."""
    while True:
        with suppress(Empty):
            return ended.get(timeout=0.1)
