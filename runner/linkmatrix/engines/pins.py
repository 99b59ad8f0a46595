"""Tells the package managers of an image build which versions a lock wants."""

from collections import defaultdict
from dataclasses import dataclass

from linkmatrix.engines.packages import CONDA, DEBIAN, PYPI
from linkmatrix.engines.task import Packages

CONDA_ARGUMENT = "LINKMATRIX_CONDA_PINS"

_APT_FILE = "/etc/apt/preferences.d/00-linkmatrix-lock"
_PIP_FILE = "/etc/linkmatrix-pip-constraints.txt"


@dataclass(frozen=True)
class Steering:
    files: dict[str, bytes]  # for the build's context
    args: dict[str, str]
    lines: tuple[str, ...]  # for the start of each stage


def steering(packages: Packages) -> Steering:
    pip = "".join(f"{name}=={version}\n" for name, version in _versions(packages, PYPI))
    conda = " ".join(f"{name}={version}" for name, version in _versions(packages, CONDA))
    texts = {_APT_FILE: apt_preferences(packages), _PIP_FILE: pip}
    args = {CONDA_ARGUMENT: conda, "PIP_CONSTRAINT": pip and _PIP_FILE}
    targets = {f".linkmatrix{path}": path for path, text in texts.items() if text}
    given = {name: value for name, value in args.items() if value}
    return Steering(
        {name: texts[path].encode() for name, path in targets.items()},
        given,
        (*(f"COPY {name} {path}" for name, path in targets.items()), *(f"ARG {n}" for n in given)),
    )


def apt_preferences(packages: Packages) -> str:
    """Where a version is not served, apt takes another, and the drift then names them all."""
    return "".join(
        f"Package: {name}\nPin: version {version}\nPin-Priority: 1001\n\n"
        for name, version in _versions(packages, DEBIAN)
    )


def _versions(packages: Packages, manager: str) -> list[tuple[str, str]]:
    """But for a package that two environments hold in different versions."""
    versions = defaultdict(set)
    for group, releases in packages.items():
        if group.split()[:1] == [manager]:
            for name, release in releases.items():
                versions[name].add(release.split()[0])
    return sorted((name, min(found)) for name, found in versions.items() if len(found) == 1)
