"""The issues that a commit's message names."""

import re
from collections.abc import Container
from pathlib import Path
from typing import NamedTuple

from linkmatrix import git
from linkmatrix.sources.remote import path_ending

# A bare `#1` is often a frame of a backtrace, so a word must lead to it.
_LIST = re.compile(
    r"\b(?:fix|close|resolve|issue|ref|see)\w*((?:(?:\W{1,3}| and )(?:[\w.-]+/[\w.-]+)?#\d+\b)+)",
    re.I,
)
_SHORT = re.compile(r"(?:/([\w.-]+))?#(\d+)")
_ADDRESS = re.compile(r"/([\w.-]+)(?:/-)?/issues/(\d+)")


class Issue(NamedTuple):
    project: str  # empty for the repository's own
    number: str


def project_names(repository: Path) -> set[str]:
    """What the repository is called here and on its remotes. A fork has only another owner."""
    settings = git.lines(repository, "config", "--get-regexp", r"^remote\..*\.url$")
    places = [str(repository), *(each.partition(" ")[2] for each in settings)]
    return {path_ending(place)[-1].removesuffix(".git").lower() for place in places}


def issues_in(message: str, own_names: Container[str]) -> set[Issue]:
    message = message.lower()
    named = [*_SHORT.findall(" ".join(_LIST.findall(message))), *_ADDRESS.findall(message)]
    return {Issue("" if project in own_names else project, number) for project, number in named}
