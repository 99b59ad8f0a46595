"""A job of head whose inputs are byte for byte those of base's job is run only once."""

import shutil
from dataclasses import dataclass, replace
from pathlib import Path

from linkmatrix.errors import InfrastructureError
from linkmatrix.execute.context import JobOutcome
from linkmatrix.execute.executor import Executor
from linkmatrix.plan.model import Job, prerequisites, with_prerequisites
from linkmatrix.reach.compilation import Compilation
from linkmatrix.results.model import JobResult, Status
from linkmatrix.spec.model import Build, Command, Test

_ANSWERS = (Status.PASSED, Status.FAILED, Status.KNOWN)


@dataclass(frozen=True)
class Ended:
    """What a job left in one run."""

    result: JobResult
    folder: Path  # of that run's reports
    compilation: Compilation | None

    @classmethod
    def on(cls, side: Executor, job: Job) -> "Ended":
        return cls(side.outcomes[job.id].result, side.folder(), side.watch.compilations.get(job.id))

    def answer_for(self, side: Executor, job: Job, note: str) -> JobResult:
        """The job runs after all if its log is gone."""
        try:
            self._copy_files(side.folder(), note)
        except OSError:
            return side.perform(job)
        if self.compilation:
            side.watch.compilations[job.id] = self.compilation
        source = side.sources.of(job)
        result = replace(self.result, cached=True, commit=source.commit if source else None)
        side.outcomes[job.id] = JobOutcome(result)
        return result

    def _copy_files(self, target: Path, note: str) -> None:
        assert self.result.log
        log = Path(self.result.log)
        with (self.folder / log).open("rb") as original, (target / log).open("wb") as copy:
            copy.write(f"linkmatrix: {note}\n".encode())
            shutil.copyfileobj(original, copy)
        for folder in self.folder.glob(f"files/{log.stem}*"):
            shutil.copytree(folder, target / folder.relative_to(self.folder), dirs_exist_ok=True)


class Twins:
    def __init__(self, base: Executor, head: Executor) -> None:
        self._base, self._head = base, head

    def are_equal(self, job: Job) -> bool:
        """Of a build or test of head, once the builds that it needs have ended on both sides."""
        twin = self._base.jobs.get(job.id)
        if not twin or not isinstance(job.spec, Build | Test):
            return False
        inputs = _inputs(self._head, job)
        return inputs is not None and inputs == _inputs(self._base, twin)

    def perform(self, job: Job) -> JobResult:
        """On head. A passed build needs no help, since the store has it."""
        base, head = self._base, self._head
        earlier = base.outcomes.get(job.id)
        if not earlier or earlier.output or head.held_back(job) or not self.are_equal(job):
            return head.perform(job)
        if earlier.result.status not in _ANSWERS or not earlier.result.log:
            return head.perform(job)
        note = "its inputs are those of base; this is the log of base's run"
        return Ended.on(base, job).answer_for(head, job, note)


def _inputs(side: Executor, job: Job) -> object | None:
    """All that a build or test is given. None where some of that is missing."""
    given = {}
    for need in with_prerequisites(prerequisites(job), side.jobs):
        outcome = side.outcomes.get(need)
        if side.jobs[need].kind in ("image", "build") and not (outcome and outcome.result.output):
            return None
        if outcome and (output := outcome.output):
            has_tree = need in job.needs and isinstance(job.spec, Command) and job.spec.trees
            given[need] = (output.digest, output.folder, output.tree if has_tree else None)
    own = own_inputs(side, job)
    return own and (own, given)


def own_inputs(side: Executor, job: Job) -> list[object] | None:
    """What a job is given besides its needs. None where a source cannot be read."""
    try:
        source = side.sources.of(job)
        data = {name: folder.digest for name, folder in side.sources.data_of(job).items()}
        commit = side.sources.commit_of(job)
    except InfrastructureError:
        return None
    image, spec = side.image(job), job.spec.model_dump(mode="json", exclude={"source"})
    files = source and (source.digest, source.ages)
    runs_in = image and (image.digest, image.entrypoint)
    return [spec, dict(job.variables), runs_in, files, data, commit]
