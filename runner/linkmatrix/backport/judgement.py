"""What one step of a bisection says of the failure that is looked for."""

from linkmatrix.backport.changes import RAN, Change, fails_as_a_whole
from linkmatrix.backport.comparison import compare
from linkmatrix.backport.git_bisect import Judgement
from linkmatrix.results.model import Run, Status


def judgement(failure: Change, good: Run, run: Run) -> tuple[Judgement, str]:
    found = compare(good, run)
    if any(_same_failure(failure, each) for each in found.regressions):
        return "bad", "it fails as the bad commit does"
    job = next(job for job in run.jobs if job.name == failure.job and job.kind != "image")
    if job.status not in RAN or job.log is None:
        return "skip", f"{job.name} did not run: {job.reason}"
    if failure.case is not None:
        # A case that the bad commit has and this one lacks has yet to be written.
        shown = job.status == Status.PASSED or bool(job.cases)
        shown = shown and not any(each.name == failure.name for each in found.missing)
    else:
        others = [each for each in found.regressions if each.job == job.name and each.kind != "abi"]
        shown = job.status == Status.PASSED or not (others or fails_as_a_whole(job))
    if shown:
        return "good", f"{failure.name} does not fail so"
    return "skip", f"{job.name} fails in another way: {job.reason or 'the case did not run'}"


def _same_failure(one: Change, other: Change) -> bool:
    alike = (one.name, one.kind) == (other.name, other.kind)
    return alike and not set(one.symptoms).isdisjoint(other.symptoms)
