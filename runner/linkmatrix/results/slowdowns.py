"""A metric that is worse than its own history, and the build that a test measured."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple


@dataclass(frozen=True, slots=True)
class Ingredient:
    """A measured test, or a build that it needs: enough to find it, or to make it again."""

    name: str
    recipe: str = ""  # a digest of its command, environment and image
    source: str | None = None
    commit: str | None = None
    output: str | None = None  # None for the test
    tree: str | None = None  # the work tree that it keeps
    prefix: str | None = None  # where the host engine keeps the output
    untrusted: bool = False
    recipe_by_files: str | None = None  # `recipe`, with the image known by its files

    def has_recipe_of(self, other: "Ingredient") -> bool:
        by_files = self.recipe_by_files
        return self.recipe == other.recipe or (bool(by_files) and by_files == other.recipe_by_files)


def same_build(one: Sequence[Ingredient], other: Sequence[Ingredient]) -> bool:
    """Whether the outputs, and the test's own files, are byte for byte the same."""

    def files(parts: Sequence[Ingredient]) -> set[tuple[str | None, ...]]:
        return {(part.name, part.output or part.source, part.tree) for part in parts}

    return files(one) == files(other)


class Place(NamedTuple):
    """Finds one point of a test again in another run."""

    metric: str
    unit: str
    x: float | None
    nth: int  # how many earlier points have the same x


class Verdict(StrEnum):
    """Gravest first."""

    CONFIRMED = "confirmed"
    UNCONFIRMED = "unconfirmed"
    MACHINE = "machine"


@dataclass(frozen=True, slots=True)
class SlowPoint:
    x: float | None
    nth: int
    usual: float  # by the history
    value: float  # in this run
    in_turns: tuple[float, float] | None = None  # the medians of the good build, and of this one


@dataclass(frozen=True, slots=True)
class Commits:
    """How one source moved from the good build to the first slow one."""

    job: str
    good: str
    bad: str
    count: int | None = None  # None if the repository could not tell
    newest: tuple[str, ...] = ()  # each a short hash and a subject


@dataclass(frozen=True, slots=True)
class Slowdown:
    metric: str
    unit: str
    verdict: Verdict
    points: tuple[SlowPoint, ...]  # worst first
    good_run: str
    since: str  # the run that first showed it
    new: bool = True  # that is this run
    commits: tuple[Commits, ...] = ()
    reason: str = ""  # why it is unconfirmed, or the machine's
    logs: str | None = None  # of the measurements in turns, relative to the run's folder

    def places(self) -> list[Place]:
        return [Place(self.metric, self.unit, point.x, point.nth) for point in self.points]
