"""Covers the failed cells with conjunctions of values that no passing cell has.

This is set cover, so the search is bounded, by steps and never by time: within the bounds the
answer is the least, and beyond them it is still true and has no value to spare. A set of cells is
an integer with a bit for each.
"""

import heapq
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import accumulate, combinations
from operator import and_, or_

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


def fewest_values(sets: CellSets) -> list[tuple[Conjunction, int]]:
    """Each conjunction with the failed cells that it explains."""
    candidates: dict[int, Conjunction] = {}
    for conjunction, explained in _shortest_first(sets):
        candidates.setdefault(explained, conjunction)
    missed = sets.failed & ~reduce(or_, candidates, 0)
    while missed:
        cell = missed & -missed  # the lowest bit
        conjunction = _pared(sets, cell)
        if (explained := sets.explained(sets.matching(conjunction))) & cell:
            candidates[explained] = conjunction
        missed &= ~(cell | explained)
    chosen = _least(candidates, _greedy(candidates))
    return [(candidates[explained], explained) for explained in chosen]


def _shortest_first(sets: CellSets) -> Iterator[tuple[Conjunction, int]]:
    """A conjunction grows only while it holds failed cells that it does not explain."""
    pairs = [pair for pair, cells in sets.having.items() if cells & sets.failed]
    if explained := sets.explained(-1):
        yield (), explained
    growing: dict[Conjunction, int] = {(): 0} if explained != sets.failed else {}
    left = MOST_CONJUNCTIONS
    while growing:
        shorter, growing = growing, {}
        for stem, start in shorter.items():
            cells = sets.matching(stem)
            for index in range(start, len(pairs)):
                left -= 1
                if left < 0:
                    return
                longer = (*stem, pairs[index])
                matching = cells & sets.having[pairs[index]]
                failed = matching & sets.failed
                if failed and all(part in shorter for part in combinations(longer, len(stem))):
                    if explained := sets.explained(matching):
                        yield longer, explained
                    if explained != failed:
                        growing[longer] = index + 1


def _pared(sets: CellSets, cell: int) -> Conjunction:
    """The cell's values, without each that is not needed to explain it."""
    kept = tuple(pair for pair, cells in sets.having.items() if cells & cell)
    for pair in kept[::-1]:
        fewer = tuple(each for each in kept if each != pair)
        if sets.explained(sets.matching(fewer)) & cell:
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
    later = list(accumulate(reversed(chosen), or_, initial=0))
    later.pop()  # the next to pop is then the union of all choices after the first
    needed, covered = [], 0
    for cells in chosen:
        others = covered | later.pop()
        if cells & ~others:
            needed.append(cells)
            covered |= cells
    return needed


def _least(candidates: Mapping[int, Conjunction], best: list[int]) -> list[int]:
    """Branch and bound, from a known cover: the fewest values, then the fewest conjunctions."""
    bound = (sum(len(candidates[cells]) for cells in best), len(best))
    steps = MOST_STEPS
    covering: dict[int, list[int]] = {}

    def search(left: int, chosen: list[int], values: int) -> None:
        nonlocal best, bound, steps
        if not left:
            best, bound = chosen, (values, len(chosen))
            return
        cell = left & -left  # the lowest bit
        if cell not in covering:
            covering[cell] = [cells for cells in candidates if cells & cell]
            steps -= len(candidates) // 10
        for cells in covering[cell]:
            steps -= 1
            if steps < 0:
                return
            total = values + len(candidates[cells])
            if (total, len(chosen) + 1) < bound:
                search(left & ~cells, [*chosen, cells], total)

    if bound[0] <= MOST_VALUES_SEARCHED:
        search(reduce(or_, candidates, 0), [], 0)
    return best
