"""The names by which entries refer to variables, images and one another."""

from collections.abc import Iterable, Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Any

from linkmatrix.spec.matrix import Matrix
from linkmatrix.spec.model import Build
from linkmatrix.spec.names import environment_name
from linkmatrix.spec.placeholders import is_undecided
from linkmatrix.spec.templates import Template
from linkmatrix.spec.validation import unknown
from linkmatrix.spec.yamlfile import Node

AnyTemplate = Template[Any]


def look_up(matrix: Matrix, key: str, name: str, node: Node) -> AnyTemplate:
    """The entry that `key: name` refers to."""
    choices: Mapping[str, AnyTemplate]
    if key in ("image", "from"):
        what, choices = "image", matrix.images
    elif key == "build":
        what, choices = "build", {n: job for n, job in matrix.jobs.items() if job.model is Build}
    else:
        what, choices = "job", matrix.jobs
    if name not in choices:
        raise node.error(unknown(what, name, choices))
    return choices[name]


def in_order(graph: Mapping[AnyTemplate, Iterable[AnyTemplate]]) -> list[AnyTemplate]:
    """Each entry after those that it depends on."""
    try:
        return list(TopologicalSorter(graph).static_order())
    except CycleError as error:
        cycle: list[AnyTemplate] = error.args[1][::-1]
        path = " -> ".join(template.name for template in cycle)
        raise cycle[0].node.error(f"a cycle of dependencies: {path}") from None


def check_references(matrix: Matrix) -> None:
    """Check the names that hold no `${...}`. The others are checked cell by cell."""

    def targets(template: AnyTemplate, *keys: str) -> list[AnyTemplate]:
        return [
            look_up(matrix, key, item.data, item)
            for key in keys
            for item in template.references(key)
            if not is_undecided(item.data)
        ]

    graph = {image: targets(image, "from") for image in matrix.images.values()}
    for job in matrix.jobs.values():
        graph[job] = targets(job, "image", "build", "needs", "optional_needs")
        for item in job.references("uses"):
            if not is_undecided(item.data):
                matrix.variables.require(item.data, item)
    in_order(graph)
    for entry in matrix.known_failures:
        targets(entry, "job")
    _check_environment_names(matrix)


def _check_environment_names(matrix: Matrix) -> None:
    jobs = matrix.jobs.values()
    taken = _distinct("TREE", "jobs", [(job.name, job.node) for job in jobs])
    for job in jobs:
        taken |= _distinct("CACHE", "caches", [(n.data, n) for n in job.references("caches")])
    claims = [(environment_name(name), node) for name, node in matrix.variables.origins.items()]
    claims += [claim for job in jobs for claim in job.node.section("env").items()]
    for name, node in claims:
        if name in taken:
            raise node.error(f"this would shadow ${name}, which linkmatrix sets; rename it")


def _distinct(prefix: str, what: str, names: Iterable[tuple[str, Node]]) -> set[str]:
    owners: dict[str, str] = {}
    for name, node in names:
        upper = environment_name(name)
        if (other := owners.setdefault(upper, name)) != name:
            raise node.error(f"the {what} {other!r} and {name!r} are both {upper} in upper case")
    return {f"{prefix}_{upper}" for upper in owners}
