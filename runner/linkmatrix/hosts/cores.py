"""Shares the cores of a host among the builds that run on it at once.

A script reads $JOBS once, so a share cannot grow later. Idle cores cost more than crowded ones: a
rival that is shorter than this build therefore counts only for that part of its time. How long it
has already run plays no part, since a like build is apt to take its place.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from threading import Condition

# For builds that were started together to learn whether the store answers for them.
GATHER_SECONDS = 0.2


@dataclass(eq=False)
class _Build:
    name: str
    seconds: float | None
    runs: bool = False  # the store did not answer for it


class Cores:
    def __init__(self) -> None:
        self._builds: list[_Build] = []
        self._changed = Condition()

    @contextmanager
    def contending(self, name: str, seconds: float | None) -> Iterator[Callable[[int], int]]:
        """Gives what to call, with the host's cores, for this build's share if it does run."""
        build = _Build(name, seconds)
        with self._changed:
            self._builds.append(build)
        try:
            yield lambda cores: math.ceil(cores / (1 + self._rivals(build)))
        finally:
            with self._changed:
                self._builds.remove(build)
                self._changed.notify_all()

    def _rivals(self, build: _Build) -> float:
        with self._changed:
            build.runs = True
            self._changed.notify_all()
            self._changed.wait_for(lambda: all(b.runs for b in self._builds), GATHER_SECONDS)
            overlaps = [_overlap(build, b) for b in self._builds if b is not build and b.runs]
        # Strangers may all be short, so together they take no more than half.
        return sum(filter(None, overlaps)) + (None in overlaps)


def _overlap(build: _Build, rival: _Build) -> float | None:
    if build.seconds and rival.seconds:
        return min(rival.seconds / build.seconds, 1)
    return 1 if build.name == rival.name else None
