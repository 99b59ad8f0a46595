"""Which shard each cell goes to. Only the plan decides, so every machine gets the same answer."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from linkmatrix.plan.model import Job, Plan
from linkmatrix.spec.model import Command

USUAL_SECONDS = {"image": 0, "build": 60, "check": 1, "test": 1}
_LONGEST_SECONDS = 1e9
_NEGLIGIBLE = 20  # a job this many times cheaper than a group of cells is not worth a worse balance


@dataclass(eq=False)
class _Load:
    """Cells, by their positions in the plan, and what it costs to run them on one machine."""

    cells: list[int]
    jobs: set[str]
    cost: int

    def cost_with(self, others: Iterable["_Load"], costs: Mapping[str, int]) -> int:
        added = {job for other in others for job in other.jobs} - self.jobs
        return self.cost + sum(costs[job] for job in added)

    def take(self, other: "_Load", costs: Mapping[str, int]) -> None:
        self.cost = self.cost_with([other], costs)
        self.cells += other.cells
        self.jobs |= other.jobs


def split(plan: Plan, count: int) -> list[list[int]]:
    """The positions of each shard's cells. The last shards may get none."""
    users: dict[str, list[int]] = defaultdict(list)
    for position, cell in enumerate(plan.cells):
        for job_id in cell.jobs:
            users[job_id].append(position)
    # Every shard pays for a job that every cell has, however the cells are split.
    costs = {job.id: _cost(job) if len(users[job.id]) < len(plan.cells) else 0 for job in plan.jobs}
    ties = [(job.id, users[job.id]) for job in plan.jobs if costs[job.id]]
    groups = _groups(plan, ties, costs, fair_share=sum(costs.values()) // count)
    shards = [_Load([], set(), 0) for _ in range(count)]
    for group in sorted(groups, key=lambda group: (-group.cost, min(group.cells))):
        best = min(shards, key=lambda each: (each.cost_with([group], costs), len(each.cells)))
        best.take(group, costs)
    return [sorted(each.cells) for each in shards]


def _cost(job: Job) -> int:
    """In whole milliseconds, since a sum of floats depends on their order."""
    declared = job.spec.cost if isinstance(job.spec, Command) else None
    return round(1000 * min(declared or USUAL_SECONDS[job.kind], _LONGEST_SECONDS))


def _groups(
    plan: Plan, ties: list[tuple[str, list[int]]], costs: Mapping[str, int], fair_share: int
) -> set[_Load]:
    """Joins the cells of each job, costliest first, unless it pays to repeat the job."""
    group_of = [
        _Load([position], set(cell.jobs), sum(costs[job] for job in cell.jobs))
        for position, cell in enumerate(plan.cells)
    ]
    for job_id, positions in sorted(ties, key=lambda tie: (-costs[tie[0]], len(tie[1]))):
        parts = dict.fromkeys(group_of[position] for position in positions)
        largest, *others = sorted(parts, key=lambda part: -part.cost)
        if costs[job_id] * _NEGLIGIBLE < largest.cost:
            continue
        delay = largest.cost_with(others, costs) - max(fair_share, largest.cost)
        if delay <= costs[job_id]:
            for other in others:
                largest.take(other, costs)
                for position in other.cells:
                    group_of[position] = largest
    return set(group_of)
