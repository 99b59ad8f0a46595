"""Finds the test case that the user named, among the results of the bad commit."""

from collections import defaultdict
from typing import NamedTuple

from linkmatrix.errors import InputError
from linkmatrix.results.causes import cases_by_name
from linkmatrix.results.model import Run
from linkmatrix.text import first_few, unknown

_MOST_NAMED = 8


class FailingCase(NamedTuple):
    name: str  # `job::case`, as a comparison has it
    jobs: frozenset[str]  # the ids of those in which it fails


def failing_case(run: Run, typed: str) -> FailingCase:
    """The job and the case's class may be left out, where only one such case fails."""
    failing: dict[str, set[str]] = defaultdict(set)
    fitting = set()
    for job in run.jobs:
        for own, case in cases_by_name(job.cases).items():
            name = f"{job.name}::{own}"
            if case.is_red:
                failing[name].add(job.id)
            if typed in (name, own, case.name, f"{job.name}::{case.name}"):
                fitting.add(name)
    if not fitting:
        raise InputError(f"--case: on the bad commit, {unknown('failing case', typed, failing)}")
    names = [typed] if typed in failing else sorted(fitting & failing.keys())
    if not names:
        raise InputError(f"the bad commit is not bad: {typed} does not fail in the selected cells")
    if len(names) > 1:
        raise InputError(f"--case: {typed!r} may be {first_few(names, _MOST_NAMED)}; write one")
    return FailingCase(names[0], frozenset(failing[names[0]]))
