"""A few cells that still hold every N-way combination of values, and every job."""

import heapq
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import combinations
from math import comb

from linkmatrix.errors import InputError
from linkmatrix.plan.model import Cell

MAX_COMBINATIONS = 10_000_000  # counted once for each cell that holds them


def covering(
    cells: Sequence[Cell], strength: int, jobs_of: Callable[[Cell], Iterable[str]]
) -> list[Cell]:
    """The cells are those of one matrix, and keep their order."""
    counts = Counter(item for cell in cells for item in cell.values.items())
    varying = []  # for each cell, its values less those that every cell has
    for cell in cells:
        varying.append([item for item in sorted(cell.values.items()) if counts[item] < len(cells)])
    if all(len(items) <= strength for items in varying):
        return list(cells)
    if sum(comb(len(items), strength) for items in varying) > MAX_COMBINATIONS:
        raise InputError(
            f"cover {strength}: the cells hold more than the limit of {MAX_COMBINATIONS:,} "
            "combinations; choose a lower number, or fewer cells"
        )
    numbers: dict[Hashable, int] = {}  # of each combination and job, since numbers take less room
    holds = []
    for cell, items in zip(cells, varying, strict=True):
        held = [*combinations(items, min(strength, len(items))), *jobs_of(cell)]
        holds.append([numbers.setdefault(each, len(numbers)) for each in held])
    chosen = _without_spares(_greedily(holds, len(numbers)), holds)
    return [cells[position] for position in sorted(chosen)]


def _greedily(holds: list[list[int]], total: int) -> list[int]:
    """Takes the cell that adds the most, the earliest of equals, until none adds anything."""
    holders: list[list[int]] = [[] for _ in range(total)]
    for position, held in enumerate(holds):
        for combination in held:
            holders[combination].append(position)
    gains = list(map(len, holds))
    queue = sorted((-gain, position) for position, gain in enumerate(gains))
    chosen = []
    while queue:
        noted, position = heapq.heappop(queue)
        if gains[position] == -noted:
            chosen.append(position)
            for combination in holds[position]:
                for holder in holders[combination]:
                    gains[holder] -= 1
                holders[combination] = []
        elif gains[position]:
            heapq.heappush(queue, (-gains[position], position))
    return chosen


def _without_spares(chosen: list[int], holds: list[list[int]]) -> list[int]:
    """Later choices may together hold all that an earlier one was taken for."""
    times = Counter(combination for position in chosen for combination in holds[position])
    kept = []
    for position in chosen:
        if all(times[combination] > 1 for combination in holds[position]):
            times.subtract(holds[position])
        else:
            kept.append(position)
    return kept
