"""One machine's part of a plan."""

import hashlib
import json
import re
from dataclasses import replace

from linkmatrix.errors import InputError
from linkmatrix.plan.balance import split
from linkmatrix.plan.model import Plan
from linkmatrix.plan.narrowing import narrow
from linkmatrix.results.model import Exclusion, Shard

MAX_SHARDS = 256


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
    elsewhere = (
        Exclusion(plan.cells[position].values, f"belongs to shard {other}/{count}")
        for other, part in enumerate(parts, 1)
        if other != index
        for position in part
    )
    return replace(
        narrow(plan, cell_ids=[plan.cells[position].id for position in positions]),
        excluded=(*plan.excluded, *elsewhere),
        shard=Shard(index, count, _digest(plan, parts), tuple(positions)),
    )


def shard_positions(plan: Plan, count: int) -> list[list[int]]:
    """For each shard, where its cells stand in the plan."""
    if not 1 <= count <= MAX_SHARDS:
        raise InputError(f"the number of shards must be from 1 to {MAX_SHARDS}, not {count}")
    return split(plan, count)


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
