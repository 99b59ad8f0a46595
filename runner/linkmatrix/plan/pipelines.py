"""The shards of a plan, as the job matrix of a CI system."""

from linkmatrix.errors import InputError
from linkmatrix.plan.model import Plan
from linkmatrix.plan.shards import shard_positions

_MOST_JOBS = {"GitHub Actions": 256, "GitLab": 200}


def github_matrix(plan: Plan, count: int | None) -> dict[str, object]:
    """For `strategy.matrix`. An artifact's name cannot hold a slash, hence `index`."""
    count = _count(plan, count, "GitHub Actions")
    return {"include": [{"shard": f"{i}/{count}", "index": i} for i in range(1, count + 1)]}


def gitlab_matrix(plan: Plan, count: int | None) -> dict[str, object]:
    """A hidden job, for a job to extend."""
    count = _count(plan, count, "GitLab")
    shards = [f"{index}/{count}" for index in range(1, count + 1)]
    return {".linkmatrix-shards": {"parallel": {"matrix": [{"SHARD": shards}]}}}


def _count(plan: Plan, wanted: int | None, system: str) -> int:
    """By default, as many shards as have something to do."""
    count = _MOST_JOBS[system]
    if not plan.cells:
        raise InputError(f"{plan.file}: no cell is selected, so there is nothing to shard")
    if wanted is not None:
        if not 1 <= wanted <= count:
            raise InputError(f"--shards: a matrix of {system} has 1 to {count} jobs, not {wanted}")
        return wanted
    while (busy := sum(map(bool, shard_positions(plan, count)))) < count:
        count = busy
    return count
