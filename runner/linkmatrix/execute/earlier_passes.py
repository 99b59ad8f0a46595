"""Spares base a test that its very sources passed earlier in the same queue, as head or as base.

Where head passes, base is needed only to show a case that head has lost. So the earlier pass
stands in only if head has just passed with the same cases. It does not outlast the command: on
another day the machine may allow a case that was skipped or absent then.
"""

from collections import Counter

from linkmatrix.execute.executor import Executor
from linkmatrix.execute.twins import Ended, own_inputs
from linkmatrix.plan.model import Job, with_prerequisites
from linkmatrix.results.model import JobResult, Status
from linkmatrix.spec.model import Test
from linkmatrix.store.store import key_of

_NOTE = "these sources passed earlier in the queue, as head does now; this is the log of that run"


class EarlierPasses:
    def __init__(self) -> None:
        self._by_key: dict[str, Ended] = {}

    def remember(self, side: Executor) -> None:
        for job in side.plan.jobs:
            if _has_passed(side, job) and (key := _key(side, job)):
                self._by_key.setdefault(key, Ended.on(side, job))

    def perform(self, base: Executor, head: Executor, job: Job) -> JobResult:
        """On base."""
        if base.held_back(job) or not _has_passed(head, job):
            return base.perform(job)
        earlier = self._by_key.get(_key(base, job) or "")
        if not earlier or _cases(earlier.result) != _cases(head.outcomes[job.id].result):
            return base.perform(job)
        return earlier.answer_for(base, job, _NOTE)


def _has_passed(side: Executor, job: Job) -> bool:
    """Of a test that measures nothing."""
    if not isinstance(job.spec, Test) or job.spec.metrics or job.id not in side.outcomes:
        return False
    result = side.outcomes[job.id].result
    return result.status == Status.PASSED and not result.flaky


def _cases(result: JobResult) -> Counter[tuple[str, str, str]]:
    return Counter((case.classname, case.name, case.outcome) for case in result.cases)


def _key(side: Executor, job: Job) -> str | None:
    """Of sources, not outputs: head's build may be instrumented, and base's is not."""
    names = with_prerequisites([job.id], side.jobs)
    inputs = {name: own_inputs(side, side.jobs[name]) for name in names}
    return None if None in inputs.values() else key_of([job.id, inputs])
