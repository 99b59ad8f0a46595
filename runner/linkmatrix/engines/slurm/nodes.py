"""The nodes that Slurm may give the jobs of one host entry."""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from linkmatrix.engines.slurm.queue import ask
from linkmatrix.errors import InfrastructureError
from linkmatrix.spec.hosts import Slurm


class Node(NamedTuple):
    cpus: int
    gres: str  # such as gpu:h100:4(S:0-1),nic:1


def nodes_of(site: Slurm) -> list[Node]:
    chosen = f"--partition={site.partition}" if site.partition else "--all"
    listing = ask("sinfo", chosen, "--noheader", "--Node", "--format=%N %c %P %f %G")
    rows = [line.split(maxsplit=4) for line in listing.splitlines()]
    if not rows:
        raise InfrastructureError(f"Slurm has no node in the partition {site.partition or ''}")
    rows = [row for row in rows if not site.partition and row[2].endswith("*")] or rows
    # If none suits, sbatch says why.
    rows = [row for row in rows if meets(site.constraint or "", row[3].split(","))] or rows
    return list({name: Node(int(cpus), gres) for name, cpus, _, _, gres in rows}.values())


def meets(constraint: str, features: Collection[str]) -> bool:
    """One with a count, such as `big*2`, binds only some of a job's nodes."""
    if not constraint or "*" in constraint:
        return True
    return _holds(iter(re.findall(r"[][()&|,]|[^][()&|,]+", constraint)), features)


def _holds(words: Iterator[str], features: Collection[str]) -> bool:
    """Up to the closing bracket. Slurm's operators have one precedence."""
    holds, operator = True, "&"
    for word in words:
        if word in (")", "]"):
            break
        if word in ("&", ",", "|"):
            operator = word
            continue
        operand = _holds(words, features) if word in ("(", "[") else word in features
        holds = (holds or operand) if operator == "|" else (holds and operand)
    return holds


def sizes_with(gres: str, nodes: Sequence[Node]) -> list[int]:
    """The CPUs of each node that has every kind of that GRES; of all, if none has."""
    kinds = [re.sub(r":\d+[kmgtp]?$", "", item, flags=re.I) for item in gres.split(",") if item]
    having = [node for node in nodes if all(f",{kind}:" in f",{node.gres}" for kind in kinds)]
    return [node.cpus for node in having or nodes]
