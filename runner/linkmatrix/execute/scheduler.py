"""Runs a graph of jobs in parallel, each once its needs have ended, the critical path first."""

import heapq
import time
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue
from threading import Event, Thread, current_thread
from typing import NamedTuple

from linkmatrix.plan.model import Job, Plan, prerequisites
from linkmatrix.plan.shards import USUAL_SECONDS
from linkmatrix.results.model import JobResult, Status
from linkmatrix.spec.model import Command, Test
from linkmatrix.store.store import Store, key_of

MOST_REMEMBERED = 50_000
# After an interruption. Only a silent image build or download holds out for that long.
WIND_DOWN_SECONDS = 8
_INCREMENTAL = " incrementally"


class Durations:
    """How long the jobs of a matrix took when they last ran on this store."""

    def __init__(self, store: Store, plan: Plan) -> None:
        self._store, self._key = store, key_of(["durations", str(plan.file.resolve())])
        self._past = self._load()

    def of(self, job: Job) -> float | None:
        """Or else its `cost`."""
        return self._past.get(job.id, job.spec.cost if isinstance(job.spec, Command) else None)

    def if_incremental(self, job: Job) -> float | None:
        return self._past.get(job.id + _INCREMENTAL)

    def learn(self, results: Iterable[JobResult]) -> None:
        """From jobs that passed: one that failed took only a part of its time."""
        new = {}
        for job in results:
            if job.status == Status.PASSED and (job.build_seconds or not job.cached):
                new[job.id + _INCREMENTAL * job.incremental] = job.build_seconds or job.seconds
        if not new.items() <= self._past.items():
            older = [(job, seconds) for job, seconds in self._load().items() if job not in new]
            self._store.put_record(self._key, dict([*older, *new.items()][-MOST_REMEMBERED:]))

    def _load(self) -> dict[str, float]:
        record = self._store.get_record(self._key) or {}
        return {job: seconds for job, seconds in record.items() if isinstance(seconds, float)}


class _Rank(NamedTuple):
    """The job with the lowest starts first."""

    alone: bool  # measurements come last, so that no slot idles for one while there is other work
    is_later: bool  # than those that are asked for first
    minus_critical_path: float
    position: int  # in the plan


def schedule(
    jobs: Sequence[Job],
    perform: Callable[[Job], None],
    slots: int,
    stop: Event,
    durations: Durations,
    first: Container[str],
    *,
    one_machine: bool,
) -> None:
    """Returns when all have ended. On KeyboardInterrupt it stops those running, and raises it."""
    ids = {job.id for job in jobs}
    waiting = {job.id: ids.intersection(prerequisites(job)) for job in jobs}
    dependents: defaultdict[str, list[str]] = defaultdict(list)
    for job in jobs:
        for need in waiting[job.id]:
            dependents[need].append(job.id)

    ranks: dict[str, _Rank] = {}
    for position, job in reversed(list(enumerate(jobs))):
        seconds = durations.of(job) or USUAL_SECONDS[job.kind]
        after = min((ranks[later].minus_critical_path for later in dependents[job.id]), default=0)
        alone = one_machine and isinstance(job.spec, Test) and bool(job.spec.metrics)
        ranks[job.id] = _Rank(alone, job.id not in first, after - seconds, position)

    ready = sorted(ranks[job.id] for job in jobs if not waiting[job.id])
    workers = _Workers(perform)
    try:
        while ready or workers.busy:
            while ready and workers.busy < slots and not (ready[0].alone and workers.busy):
                best = heapq.heappop(ready)
                workers.start(jobs[best.position])
                if best.alone:
                    break
            ended = workers.wait_for_one()
            for later in dependents[ended]:
                waiting[later].remove(ended)
                if not waiting[later]:
                    heapq.heappush(ready, ranks[later])
    except KeyboardInterrupt:
        stop.set()
        raise
    finally:
        workers.wind_down()


class _Workers:
    """Threads are reused, since each keeps its client of the engine from job to job."""

    def __init__(self, perform: Callable[[Job], None]) -> None:
        self.busy = 0
        self._perform = perform
        self._threads: list[Thread] = []
        self._started: SimpleQueue[Job | None] = SimpleQueue()
        self._ended: SimpleQueue[str] = SimpleQueue()

    def start(self, job: Job) -> None:
        self.busy += 1
        if self.busy > len(self._threads):
            thread = Thread(target=self._serve, daemon=True)
            self._threads.append(thread)
            thread.start()
        self._started.put(job)

    def wait_for_one(self) -> str:
        """Wakes often: a signal that lands on a job's thread is handled only when this one runs."""
        while True:
            with suppress(Empty):
                job_id = self._ended.get(timeout=0.1)
                self.busy -= 1
                return job_id

    def wind_down(self) -> None:
        for _ in list(self._threads):
            self._started.put(None)
        deadline = time.monotonic() + WIND_DOWN_SECONDS
        for thread in filter(Thread.is_alive, list(self._threads)):
            thread.join(max(deadline - time.monotonic(), 0))

    def _serve(self) -> None:
        while job := self._started.get():
            try:
                self._perform(job)
            except BaseException:
                self._threads.remove(current_thread())
                raise
            finally:
                self._ended.put(job.id)
