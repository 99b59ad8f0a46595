"""Applies `on_change` to the paths that a branch touches, and words what it left out."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial

from linkmatrix import git
from linkmatrix.plan.on_change import LeftOut, for_change
from linkmatrix.sources.path_globs import PathGlobs
from linkmatrix.text import listed
from linkmatrix.workflows.backport.branch import Branch, touched
from linkmatrix.workflows.project import Project


def taking_part(project: Project, branch: Branch) -> tuple[Project, list[str]]:
    """The project without what the branch does not concern, and notes for the page."""
    plan, left_out = for_change(project.plan, partial(_matches_any, touched(branch)))
    notes = []
    if names := list(_names(left_out)):
        notes.append(
            f"Left out by on_change, as the branch touches none of their paths: {listed(names)}."
        )
        notes += _misspelt(project, branch)
    if left_out.dependents:
        notes[0] += f" So is what needs them: {listed(left_out.dependents)}."
    return replace(project, plan=plan), notes


def _misspelt(project: Project, branch: Branch) -> Iterator[str]:
    """What no edit of any file would bring in."""
    items = git.tree_items(branch.tested.repository, branch.tested.head)
    paths = {item.path: item.mode == git.SUBMODULE for item in items}
    _, never = for_change(project.plan, partial(_matches_any, paths))
    if names := list(_names(never)):
        yield f"No file of the repository matches the on_change of {listed(names)}."


def _matches_any(paths: Mapping[str, bool], globs: tuple[str, ...]) -> bool:
    """`paths` says of each whether it is a submodule."""
    chosen = PathGlobs(globs)
    return any(
        chosen.match(path) or (is_submodule and chosen.may_match_in(path))
        for path, is_submodule in paths.items()
    )


def _names(left_out: LeftOut) -> Iterator[str]:
    yield from (f"the matrix {name}" for name in left_out.matrices)
    yield from left_out.jobs
