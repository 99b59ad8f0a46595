"""Finds the fewest pull requests that conflict, or that show a fault which none shows alone."""

from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

from linkmatrix.workflows.backport.branch import touched
from linkmatrix.workflows.backport.verdict import Evidence
from linkmatrix.workflows.queue.model import Clash
from linkmatrix.workflows.queue.request import Request

Members = tuple[Request, ...]


class Fault(NamedTuple):
    name: str
    kind: str
    values: tuple[tuple[str, str], ...]


def faults_in(evidence: Evidence) -> set[Fault]:
    found = evidence.comparison
    if found is None:
        return set()
    faults = {Fault(it.name, it.kind, tuple(it.values.items())) for it in found.regressions}
    for metric in found.metrics:
        if metric.verdict == "worse":
            name = f"{metric.name} of {metric.job}"
            faults.add(Fault(name, "metric", tuple(metric.values.items())))
    return faults


def conflicting(members: Members, conflicts_of: Callable[[Members], Sequence[str]]) -> list[Clash]:
    """Every pair that conflicts. It is known that all of them together do."""
    paths = {each.number: touched(each.branch).keys() for each in members}
    clashes = []
    for one, other in combinations(members, 2):
        if paths[one.number].isdisjoint(paths[other.number]):
            continue
        if conflicts := conflicts_of((one, other)):
            clashes.append(Clash((one.number, other.number), tuple(conflicts)))
    if clashes:
        return clashes
    # A renamed folder conflicts with a new file in it, though they have no path in common.
    fewest = _fewest(members, lambda some: bool(conflicts_of(some)))
    return [Clash(numbers_of(fewest), tuple(conflicts_of(fewest)))]


def failing(
    members: Members, faults: Collection[Fault], faults_of: Callable[[Members], set[Fault]]
) -> Iterator[Clash]:
    """`faults` are those of all the members together that none has alone."""
    left = set(faults)
    while left:
        fewest = _fewest_with(min(left), members, faults_of)
        shown = left & faults_of(fewest)
        yield Clash(numbers_of(fewest), faults=tuple(sorted({each.name for each in shown})))
        left -= shown


def _fewest_with(
    fault: Fault, members: Members, faults_of: Callable[[Members], set[Fault]]
) -> Members:
    return _fewest(members, lambda some: fault in faults_of(some))


def _fewest(members: Members, shows: Callable[[Members], bool]) -> Members:
    """Leaves out each in turn. That takes one trial a member, where all pairs would take many."""
    needed = members
    for member in members:
        others = tuple(each for each in needed if each is not member)
        if len(others) > 1 and shows(others):
            needed = others
    return needed


def numbers_of(members: Members) -> tuple[int, ...]:
    return tuple(each.number for each in members)
