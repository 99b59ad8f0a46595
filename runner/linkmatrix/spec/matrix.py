"""A matrix file that has been read and checked as far as can be done without its cells."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from linkmatrix.spec.grids import Grid
from linkmatrix.spec.model import Image, KnownFailure, Profile
from linkmatrix.spec.templates import Template
from linkmatrix.spec.variables import Variables


@dataclass(frozen=True, slots=True)
class Matrix:
    file: Path
    folder: Path
    grids: tuple[Grid, ...]
    variables: Variables
    profiles: Mapping[str, Profile]
    images: Mapping[str, Template[Image]]
    jobs: Mapping[str, Template[Any]]  # builds, then checks, then tests
    known_failures: tuple[Template[KnownFailure], ...]
    warnings: tuple[str, ...]
    labels: tuple[str, ...] = ()
