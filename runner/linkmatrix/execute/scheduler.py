"""Runs a graph of jobs in parallel, each once its needs have ended, the critical path first."""

import heapq
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue
from threading import Event, Thread, current_thread

from linkmatrix.plan.balance import USUAL_SECONDS
from linkmatrix.plan.model import Job
from linkmatrix.spec.model import Test

# After an interruption. Only a silent image build or download holds out for that long.
WIND_DOWN_SECONDS = 8


def prerequisites(job: Job) -> tuple[str, ...]:
    return (job.image, *job.needs) if job.image else job.needs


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
