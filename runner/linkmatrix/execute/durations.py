"""How long the jobs of a matrix took when they last ran on this store."""

from collections.abc import Iterable

from linkmatrix.plan.model import Job, Plan
from linkmatrix.results.model import JobResult, Status
from linkmatrix.spec.model import Command
from linkmatrix.store import Store, key_of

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
