"""`axes`, `exclude` and `include`, of the one matrix or of each of `matrices`."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from difflib import get_close_matches

from linkmatrix.spec.conditions import Condition
from linkmatrix.spec.variables import Variables
from linkmatrix.spec.yamlfile import Node

MATRIX = "matrix"  # the variable that holds a name from `matrices`


@dataclass(frozen=True, slots=True)
class Axis:
    name: str
    values: tuple[str, ...]
    when: Condition | None
    node: Node


@dataclass(frozen=True, slots=True)
class Exclude:
    values: Mapping[str, str]
    when: Condition | None
    reason: str
    node: Node


@dataclass(frozen=True, slots=True)
class Include:
    axis_values: Mapping[str, str]
    others: Mapping[str, str]
    node: Node


@dataclass(frozen=True, slots=True)
class Grid:
    name: str | None
    axes: tuple[Axis, ...]
    exclude: tuple[Exclude, ...]
    include: tuple[Include, ...]
    warnings: tuple[str, ...]
    node: Node


def read_grids(root: Node) -> tuple[Grid, ...]:
    named = root.section("matrices")
    if not named:
        return (_grid(None, root),)
    for key in ("axes", "exclude", "include"):
        if root.items(key):
            raise root.at(key).error(f"beside matrices, {key} belongs inside each matrix")
    return tuple(_grid(name, node) for name, node in named.items())


def variables_of(grids: tuple[Grid, ...]) -> Variables:
    variables = Variables()
    for grid in grids:
        if grid.name is not None:
            variables.declare(MATRIX, grid.name, grid.node)
        for axis in grid.axes:
            for value in axis.values:
                variables.declare(axis.name, value, axis.node)
    for grid in grids:
        for entry in grid.include:
            for name, value in {**entry.axis_values, **entry.others}.items():
                variables.declare(name, value, entry.node.at(name))
    return variables


def _grid(name: str | None, node: Node) -> Grid:
    if not node.section("axes"):
        raise node.at("axes").error("axes is required, with at least one axis")
    seen = Variables()
    if name is not None:
        seen.declare(MATRIX, name, node)
        for entry in [node.at("axes"), *node.items("include")]:
            if MATRIX in entry.children:
                raise entry.at(MATRIX).error("the variable matrix is the name from matrices")
    axes = tuple(_axis(key, entry, seen) for key, entry in node.section("axes").items())
    exclude = tuple(_exclude(entry, seen) for entry in node.items("exclude"))
    include = tuple(_include(entry, seen) for entry in node.items("include"))
    conditional: tuple[Axis | Exclude, ...] = (*axes, *exclude)
    warnings = [
        entry.node.at("when").say(message)
        for entry in conditional
        if entry.when
        for message in seen.strangers(entry.when)
    ]
    warnings += [message for entry in include for message in _misspelt_axes(entry, seen)]
    return Grid(name, axes, exclude, include, tuple(warnings), node)


def _axis(name: str, node: Node, seen: Variables) -> Axis:
    when = None
    if "when" in node.children:
        when = seen.condition(node.at("when"), ". An axis's when sees only the axes above it")
    values = node.at("values")
    if isinstance(values.data, str) and re.fullmatch(r"[\w.+-]+(, +[\w.+-]+)+", values.data):
        raise values.error(
            f"the axis {name} has the one value {values.data!r}; "
            f'write [{values.data}] for several, or ["{values.data}"] for one'
        )
    for item in node.items("values") if isinstance(node.data, dict) else node.as_list():
        if item.data in seen.values.get(name, ()):
            raise item.error(f"the axis {name} repeats the value {item.data!r}")
        seen.declare(name, item.data, node)
    return Axis(name, tuple(seen.values[name]), when, node)


def _exclude(node: Node, axes: Variables) -> Exclude:
    values = {key: value for key, value in node.data.items() if key not in ("when", "reason")}
    for name, value in values.items():
        axes.require(name, node.at(name), "axis")
        axes.require_value(name, value, node.at(name))
    when = None
    if "when" in node.children:
        when = axes.condition(node.at("when"), ". An exclude sees only axes")
    elif not values:
        raise node.error("an exclude entry needs axis values or a when")
    terms = [f"{name}={value}" for name, value in values.items()] + ([when.text] if when else [])
    default = f"excluded at {node.file.name}:{node.line}: {', '.join(terms)}"
    return Exclude(values, when, node.data.get("reason") or default, node)


def _include(node: Node, axes: Variables) -> Include:
    values = {key: value for key, value in node.data.items() if key != "reason"}
    if "when" in values:
        raise node.at("when").error("an include entry has no when; it matches by axis values")
    if not values:
        raise node.error("an include entry needs at least one variable")
    axis_values = {name: values[name] for name in axes if name in values}
    others = {name: value for name, value in values.items() if name not in axis_values}
    return Include(axis_values, others, node)


def _misspelt_axes(entry: Include, axes: Variables) -> list[str]:
    """A misspelt axis reads as a new variable, and the entry then reaches too many cells."""
    unnamed = [name for name in axes if name not in entry.axis_values]
    return [
        entry.node.at(name).say(f"{name!r} is taken as a new variable; did you mean {axis!r}?")
        for name, value in entry.others.items()
        for axis in get_close_matches(name, unnamed, n=1)
        if value in axes.values[axis]
    ]
