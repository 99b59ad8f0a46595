"""The fewest values that explain the failed cells.

Covers the failed cells with conjunctions of values that no passing cell has.

This is set cover, so the search is bounded, by steps and never by time: within the bounds the
answer is the least, and beyond them it is still true and has no value to spare. A set of cells is
an integer with a bit for each.
"""

import heapq
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import accumulate, combinations
from operator import and_, or_

from linkmatrix.results.model import Run, Status
from linkmatrix.results.status import cell_axes
from linkmatrix.text import listed

Conjunction = tuple[tuple[str, str], ...]

MOST_CONJUNCTIONS = 50_000
MOST_STEPS = 200_000
MOST_VALUES_SEARCHED = 30


@dataclass(frozen=True)
class CellSets:
    having: Mapping[tuple[str, str], int]  # the cells with each value, the preferred values first
    failed_against: Mapping[int, int]  # for some cells, the failed ones that they speak against

    @cached_property
    def failed(self) -> int:
        return reduce(or_, self.failed_against.values(), 0)

    def matching(self, conjunction: Conjunction) -> int:
        return reduce(and_, map(self.having.__getitem__, conjunction), -1)

    def explained(self, matching: int) -> int:
        free = (failed for against, failed in self.failed_against.items() if not matching & against)
        return matching & reduce(or_, free, 0)


def members(cells: int) -> Iterator[int]:
    while cells:
        lowest = cells & -cells
        yield lowest.bit_length() - 1
        cells ^= lowest


def fewest_values(evidence: CellSets) -> list[tuple[Conjunction, int]]:
    """Each conjunction with the failed cells that it explains."""
    candidates: dict[int, Conjunction] = {}
    for conjunction, explained in _shortest_first(evidence):
        candidates.setdefault(explained, conjunction)
    missed = evidence.failed & ~reduce(or_, candidates, 0)
    while missed:
        cell = missed & -missed
        conjunction = _pared(evidence, cell)
        if (explained := evidence.explained(evidence.matching(conjunction))) & cell:
            candidates[explained] = conjunction
        missed &= ~(cell | explained)
    chosen = _least(candidates, _greedy(candidates))
    return [(candidates[explained], explained) for explained in chosen]


def _shortest_first(evidence: CellSets) -> Iterator[tuple[Conjunction, int]]:
    """A conjunction grows only while it holds failed cells that it does not explain."""
    pairs = [pair for pair, cells in evidence.having.items() if cells & evidence.failed]
    if explained := evidence.explained(-1):
        yield (), explained
    growing: dict[Conjunction, int] = {(): 0} if explained != evidence.failed else {}
    left = MOST_CONJUNCTIONS
    while growing:
        shorter, growing = growing, {}
        for stem, start in shorter.items():
            cells = evidence.matching(stem)
            for index in range(start, len(pairs)):
                if (left := left - 1) < 0:
                    return
                longer, matching = (*stem, pairs[index]), cells & evidence.having[pairs[index]]
                failed = matching & evidence.failed
                if failed and all(part in shorter for part in combinations(longer, len(stem))):
                    if explained := evidence.explained(matching):
                        yield longer, explained
                    if explained != failed:
                        growing[longer] = index + 1


def _pared(evidence: CellSets, cell: int) -> Conjunction:
    """The cell's values, without each that is not needed to explain it."""
    kept = tuple(pair for pair, cells in evidence.having.items() if cells & cell)
    for pair in kept[::-1]:
        fewer = tuple(each for each in kept if each != pair)
        if evidence.explained(evidence.matching(fewer)) & cell:
            kept = fewer
    return kept


def _greedy(candidates: Mapping[int, Conjunction]) -> list[int]:
    def price(cells: int, left: int) -> float:
        return len(candidates[cells]) / (cells & left).bit_count()

    left, chosen = reduce(or_, candidates, 0), []
    heap = sorted((price(cells, left), rank, cells) for rank, cells in enumerate(candidates))
    while left:
        asked, rank, cells = heapq.heappop(heap)
        if not cells & left:
            continue
        if price(cells, left) > asked:
            heapq.heappush(heap, (price(cells, left), rank, cells))
        else:
            chosen.append(cells)
            left &= ~cells
    # Later choices may have made an earlier one needless.
    later = list(accumulate(chosen[::-1], or_, initial=0))[-2::-1]
    needed, covered = [], 0
    for cells, others in zip(chosen, later, strict=True):
        if cells & ~(covered | others):
            needed.append(cells)
            covered |= cells
    return needed


def _least(candidates: Mapping[int, Conjunction], best: list[int]) -> list[int]:
    """Branch and bound, from a known cover: the fewest values, then the fewest conjunctions."""
    bound, steps = (sum(len(candidates[cells]) for cells in best), len(best)), MOST_STEPS
    covering: dict[int, list[int]] = {}

    def search(left: int, chosen: list[int], values: int) -> None:
        nonlocal best, bound, steps
        if not left:
            best, bound = chosen, (values, len(chosen))
            return
        if (cell := left & -left) not in covering:
            covering[cell] = [cells for cells in candidates if cells & cell]
            steps -= len(candidates) // 10
        for cells in covering[cell]:
            if (steps := steps - 1) < 0:
                return
            if (total := values + len(candidates[cells]), len(chosen) + 1) < bound:
                search(left & ~cells, [*chosen, cells], total)

    if bound[0] <= MOST_VALUES_SEARCHED:
        search(reduce(or_, candidates, 0), [], 0)
    return best


@dataclass(frozen=True, slots=True)
class Suspect:
    values: Mapping[str, str]
    sentence: str
    cells: tuple[str, ...]  # the failed ones that it explains


def suspects(run: Run) -> list[Suspect]:
    """The one that explains the most comes first."""
    failed = sum(cell.status == Status.FAILED for cell in run.cells)
    if not failed:
        return []
    found = []
    for pairs, explained in fewest_values(_evidence(run)):
        cells = tuple(run.cells[index].id for index in members(explained))
        found.append(Suspect(dict(pairs), _sentence(dict(pairs), len(cells), failed), cells))
    return sorted(found, key=lambda suspect: -len(suspect.cells))


def suspect_sentences(run: Run) -> list[str]:
    """For a reader, who needs no suspect in a run of one cell."""
    if len(run.cells) < 2:
        return []
    found = suspects(run)
    explained = {cell for suspect in found for cell in suspect.cells}
    rest = [c.id for c in run.cells if c.status == Status.FAILED and c.id not in explained]
    unexplained = [f"a cell that passed has every value of the failed {cell}" for cell in rest]
    return [suspect.sentence for suspect in found] + unexplained


def _sentence(values: Mapping[str, str], count: int, failed: int) -> str:
    if failed == 1:
        which = "the one failure has"
    elif count == failed:
        which = f"all {failed:,} failures have" if failed > 2 else "both failures have"
    else:
        which = f"{count:,} of {failed:,} failures {'has' if count == 1 else 'have'}"
    if not values:
        return f"{which} no value to blame, since no cell passed"
    return f"{which} {listed([f'{name}={value}' for name, value in values.items()])}"


def _evidence(run: Run) -> CellSets:
    """A cell speaks against a suspect if it passed, or, short of failing, passed the failed job."""
    jobs = {job.id: job for job in run.jobs}
    having: dict[tuple[str, str], int] = {}
    failing: dict[frozenset[tuple[str, str]], int] = {}
    passing: dict[tuple[str, str], int] = {}
    passed = 0

    def named(ids: Iterable[str], status: Status) -> frozenset[tuple[str, str]]:
        return frozenset((job.kind, job.name) for i in ids if (job := jobs[i]).status == status)

    for index, cell in enumerate(run.cells):
        bit = 1 << index
        for pair in cell.values.items():
            having[pair] = having.get(pair, 0) | bit
        if cell.status == Status.FAILED:
            names = named(cell.jobs, Status.FAILED)
            failing[names] = failing.get(names, 0) | bit
        elif cell.status == Status.PASSED:
            passed |= bit
        else:
            for name in named(cell.jobs, Status.PASSED):
                passing[name] = passing.get(name, 0) | bit
    failed_against: dict[int, int] = {}
    for names, cells in failing.items():
        against = passed
        for name in names:
            against |= passing.get(name, 0)
        failed_against[against] = failed_against.get(against, 0) | cells
    # Among equals the earlier axis is named, and a variable that `include` added comes last.
    rank = {axis: index for index, axis in enumerate(cell_axes(run))}
    ordered = sorted(having, key=lambda pair: (rank.get(pair[0], len(rank)), pair[0]))
    return CellSets({pair: having[pair] for pair in ordered}, failed_against)
