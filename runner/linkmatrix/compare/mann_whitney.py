"""The Mann-Whitney test, which assumes nothing of the shape of the noise."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from functools import cache
from itertools import accumulate
from statistics import NormalDist

# Above this many pairs the normal curve is used, which errs to the cautious side in the tails.
MOST_EXACT_PAIRS = 3600


def p_value(first: Sequence[float], second: Sequence[float]) -> float:
    """Two-sided. Ties count half to each side, which can only make it larger."""
    ordered = sorted(second)
    above = sum(bisect_left(ordered, value) + bisect_right(ordered, value) for value in first) / 2
    return _two_tails(
        math.ceil(min(above, len(first) * len(second) - above)), len(first), len(second)
    )


def least_p_value(first: int, second: int) -> float:
    """What samples of these sizes give when they do not overlap at all."""
    return _two_tails(0, first, second)


def shift_interval(first: Sequence[float], second: Sequence[float]) -> tuple[float, float]:
    """The 95% Hodges-Lehmann interval of how far `second` lies above `first`."""
    shifts = sorted(b - a for a in first for b in second)
    sizes = len(first), len(second)
    beyond = bisect_right(range(len(shifts) // 2), 0.05, key=lambda u: _two_tails(u, *sizes))
    return (shifts[beyond - 1], shifts[-beyond]) if beyond else (-math.inf, math.inf)


def _two_tails(u: int, m: int, n: int) -> float:
    if m * n > MOST_EXACT_PAIRS:
        tail = NormalDist(m * n / 2, math.sqrt(m * n * (m + n + 1) / 12)).cdf(u + 0.5)
    else:
        tail = _orderings(m, n)[u] / math.comb(m + n, m)
    return min(1.0, 2 * tail)


@cache
def _orderings(m: int, n: int) -> list[int]:
    """For each u, the orderings with a statistic of at most u: a Gaussian binomial, summed."""
    counts = [1] + [0] * (m * n)
    for i in range(1, m + 1):
        for u in range(m * n, n + i - 1, -1):
            counts[u] -= counts[u - n - i]
        for u in range(i, m * n + 1):
            counts[u] += counts[u - i]
    return list(accumulate(counts))
