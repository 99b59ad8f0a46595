"""Which jobs of a run have their compilers watched, and what that has shown."""

from dataclasses import dataclass, field

from linkmatrix.reach.compilation import Compilation

Counters = list[tuple[str, bytes]]  # the name and content of each .gcda file


@dataclass(frozen=True)
class Watch:
    """All by job id."""

    jobs: frozenset[str] = frozenset()
    insists: bool = False  # a stored build that was not watched is made again
    instrumented: set[str] = field(default_factory=set)  # the builds to compile for coverage
    compilations: dict[str, Compilation] = field(default_factory=dict)
    counters: dict[str, Counters] = field(default_factory=dict)  # that each test left
    unmeasured: dict[str, str] = field(default_factory=dict)  # why a build has no coverage
