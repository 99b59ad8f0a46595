"""Splits a plan among machines. Only the plan decides, so every machine gets the same answer."""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from linkmatrix.errors import InputError
from linkmatrix.plan.model import Job, Plan
from linkmatrix.plan.select import narrow
from linkmatrix.results.model import Exclusion, Shard
from linkmatrix.spec.model import Command

MAX_SHARDS = 256
USUAL_SECONDS = {"image": 0, "build": 60, "check": 1, "test": 1}
_MOST_JOBS = {"GitHub Actions": 256, "GitLab": 200}
_LONGEST_SECONDS = 1e9
_NEGLIGIBLE = 20  # a job this many times cheaper than a group of cells is not worth a worse balance


def parse_shard(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"\s*([0-9]{1,9})\s*/\s*([0-9]{1,9})\s*", text)
    if not found:
        raise InputError(f"{text!r} is not a shard; write I/N, as in 2/4")
    return int(found[1]), int(found[2])


def shard(plan: Plan, index: int, count: int) -> Plan:
    """Part `index`, from 1, of `count`."""
    parts = shard_positions(plan, count)
    if not 1 <= index <= count:
        raise InputError(f"there is no shard {index}/{count}: they go from 1 to {count}")
    if not plan.cells:
        return plan  # an empty shard may pass, but a run of nothing may not
    positions = parts[index - 1]
    elsewhere = []
    for other, part in enumerate(parts, 1):
        if other != index:
            reason = f"belongs to shard {other}/{count}"
            elsewhere += [Exclusion(plan.cells[position].values, reason) for position in part]
    return replace(
        narrow(plan, cell_ids=[plan.cells[position].id for position in positions]),
        excluded=(*plan.excluded, *elsewhere),
        shard=Shard(index, count, _digest(plan, parts), tuple(positions)),
    )


def _digest(plan: Plan, parts: list[list[int]]) -> str:
    """Shards with one digest make up the whole plan, each cell once."""
    described = [
        parts,
        [(cell.id, dict(cell.values), cell.jobs) for cell in plan.cells],
        [(job.id, job.spec.model_dump_json()) for job in plan.jobs],
        [
            (key, [entry.model_dump_json() for entry in entries])
            for key, entries in plan.known_failures.items()
        ],
        plan.profile.model_dump_json(),
    ]
    # --source gives absolute paths, and each CI runner may put the checkout somewhere else.
    checkout = json.dumps(f"{plan.folder}/")[1:-1]
    text = json.dumps(described, sort_keys=True).replace(checkout, "")
    return hashlib.sha256(text.encode()).hexdigest()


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


def shard_positions(plan: Plan, count: int) -> list[list[int]]:
    """For each shard, where its cells stand in the plan. The last shards may get none."""
    if not 1 <= count <= MAX_SHARDS:
        raise InputError(f"the number of shards must be from 1 to {MAX_SHARDS}, not {count}")
    users: dict[str, list[int]] = defaultdict(list)
    for position, cell in enumerate(plan.cells):
        for job_id in cell.jobs:
            users[job_id].append(position)
    # Every shard pays for a job that every cell has, however the cells are split.
    costs = {job.id: _cost(job) if len(users[job.id]) < len(plan.cells) else 0 for job in plan.jobs}
    groups = _groups(plan, users, costs, fair_share=sum(costs.values()) // count)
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
    plan: Plan, users: Mapping[str, list[int]], costs: Mapping[str, int], fair_share: int
) -> set[_Load]:
    """Joins the cells of each job, costliest first, unless it pays to repeat the job."""
    group_of = [
        _Load([position], set(cell.jobs), sum(costs[job] for job in cell.jobs))
        for position, cell in enumerate(plan.cells)
    ]
    job_ids = [job.id for job in plan.jobs if costs[job.id]]
    for job_id in sorted(job_ids, key=lambda job_id: (-costs[job_id], len(users[job_id]))):
        parts = dict.fromkeys(group_of[position] for position in users[job_id])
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
    while True:
        busy = sum(1 for part in shard_positions(plan, count) if part)
        if busy == count:
            return count
        count = busy
