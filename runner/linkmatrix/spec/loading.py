"""From a file to a Matrix."""

from pathlib import Path
from typing import Any

from linkmatrix.spec.capabilities import is_probed
from linkmatrix.spec.grids import Grid, read_grids, variables_of
from linkmatrix.spec.matrix import Matrix
from linkmatrix.spec.model import Build, Check, Entry, Image, KnownFailure, Test
from linkmatrix.spec.outline import Outline
from linkmatrix.spec.policies import refuse_empty_rules
from linkmatrix.spec.references import check_references
from linkmatrix.spec.templates import Template, read_template
from linkmatrix.spec.validation import unknown, validate
from linkmatrix.spec.variables import Variables
from linkmatrix.spec.yamlfile import Node, read

_JOB_SECTIONS: dict[str, type[Entry]] = {"builds": Build, "checks": Check, "tests": Test}


def read_matrix(path: Path) -> Matrix:
    root = read(path)
    if not isinstance(root.data, dict):
        raise root.error("a matrix is a mapping with the keys version and axes")
    data = {key: value for key, value in root.data.items() if not key.startswith("x-")}
    outline = validate(Outline, data, root)
    for label in filter(is_probed, outline.labels):
        raise root.at("labels").error(f"{label} is probed, never assumed, so it cannot be a label")
    grids = read_grids(root)
    variables = variables_of(grids)
    for profile in root.section("profiles").values():
        _check_profile(profile, grids, variables)
    images = {
        name: read_template(Image, "images", name, node, variables)
        for name, node in root.section("images").items()
    }
    jobs = _read_jobs(root, variables)
    known_failures = tuple(
        read_template(KnownFailure, "known_failures", "", node, variables)
        for node in root.items("known_failures")
    )
    warnings = [warning for grid in grids for warning in grid.warnings]
    warnings += [w for entry in (*jobs.values(), *known_failures) for w in entry.warnings]
    matrix = Matrix(
        file=path,
        folder=path.parent.resolve(),
        grids=grids,
        variables=variables,
        profiles=outline.profiles,
        images=images,
        jobs=jobs,
        known_failures=known_failures,
        warnings=tuple(warnings),
        labels=outline.labels,
    )
    check_references(matrix)
    return matrix


def _read_jobs(root: Node, variables: Variables) -> dict[str, Template[Any]]:
    jobs: dict[str, Template[Any]] = {}
    for section, model in _JOB_SECTIONS.items():
        for name, node in root.section(section).items():
            if name in jobs:
                raise node.error(f"the name {name!r} is already that of {jobs[name].label}")
            jobs[name] = read_template(model, section, name, node, variables)
    for check in root.section("checks").values():
        refuse_empty_rules(check)
    return jobs


def _check_profile(profile: Node, grids: tuple[Grid, ...], variables: Variables) -> None:
    matrices = [grid.name for grid in grids if grid.name is not None]
    for item in profile.items("matrices"):
        if item.data not in matrices:
            raise item.error(unknown("matrix", item.data, matrices))
    for name, kept in profile.section("axes").items():
        variables.require(name, kept, "axis")
        for item in kept.as_list():
            variables.require_value(name, item.data, item)
    if "where" in profile.children:
        where = profile.at("where")
        if strangers := variables.strangers(variables.condition(where)):
            raise where.error(strangers[0])
