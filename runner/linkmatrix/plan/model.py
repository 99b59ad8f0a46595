"""A plan: the chosen cells of a matrix, and the graph of jobs that they share."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from linkmatrix.results.model import Exclusion, Kind, Shard
from linkmatrix.spec.model import Build, Check, Image, KnownFailure, Profile, Test


@dataclass(frozen=True, slots=True)
class Cell:
    id: str
    values: Mapping[str, str]
    jobs: tuple[str, ...]  # images included, each after all that it needs
    pins: tuple[str, ...] = ()  # the variables whose values, or absence, single this cell out


@dataclass(frozen=True, slots=True)
class Job:
    id: str
    kind: Kind
    name: str
    values: Mapping[str, str]  # its variables, those it names, and those of its image and needs
    variables: Mapping[str, str]  # only those that its environment may hold
    spec: Image | Build | Check | Test
    image: str | None  # the id of its image; for an image, of its `from`
    needs: tuple[str, ...]  # ids of direct needs, a check's build first
    requires: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Plan:
    file: Path
    folder: Path  # absolute; what the paths in the specs are relative to
    profile_name: str | None
    profile: Profile
    axes: tuple[str, ...]
    cells: tuple[Cell, ...]
    excluded: tuple[Exclusion, ...]
    jobs: tuple[Job, ...]  # each after its image and its needs
    known_failures: Mapping[tuple[str, str], tuple[KnownFailure, ...]]  # by (cell id, job id)
    warnings: tuple[str, ...]
    overrides: tuple[str, ...] = ()  # command-line words that changed it, such as --source
    shard: Shard | None = None
