"""A matrix's `axes`, `exclude` and `include`, and the variables that they declare."""

import keyword
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from difflib import get_close_matches

from linkmatrix.spec import order
from linkmatrix.spec.conditions import Condition, ConditionError, parse
from linkmatrix.spec.fields import environment_name, is_reserved
from linkmatrix.spec.yamlfile import Node
from linkmatrix.text import suggestion, unknown
from linkmatrix.user_input import is_one_letter_off, is_swapped, words

MATRIX = "matrix"  # the variable that holds a name from `matrices`

_TAKEN_WORDS = {"defined", "reason", "when", *keyword.kwlist}
_NUMBER = re.compile(r"[0-9]+[a-z]*")  # with its letters, since sm_90a is not sm_90
_SEPARATOR = re.compile(r"(?<=.)[-_., ]")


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
    on_change: tuple[str, ...] = ()


class Variables:
    """Names and values, both in the order in which they were first written."""

    def __init__(self) -> None:
        self.values: dict[str, dict[str, None]] = {}
        self.origins: dict[str, Node] = {}
        self._by_environment_name: dict[str, str] = {}

    def __iter__(self) -> Iterator[str]:
        return iter(self.values)

    def declare(self, name: str, value: str, node: Node) -> None:
        if name not in self.values:
            self._check_name(name, node)
            self.values[name] = {}
            self.origins[name] = node
        self.values[name][value] = None

    def _check_name(self, name: str, node: Node) -> None:
        if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name):
            raise node.error(f"{name!r} cannot name a variable; use letters, digits and _")
        if name in _TAKEN_WORDS:
            raise node.error(f"{name!r} cannot name a variable: the word has a meaning of its own")
        upper = environment_name(name)
        if is_reserved(upper) or upper == "LD_LIBRARY_PATH":
            raise node.error(f"the variable {name!r} would shadow ${upper} in a job; rename it")
        if (other := self._by_environment_name.setdefault(upper, name)) != name:
            raise node.error(f"the variables {other!r} and {name!r} would both be ${upper}")

    def require(self, name: str, node: Node, what: str = "variable") -> None:
        if name not in self.values:
            raise node.error(unknown(what, name, self))

    def require_value(self, name: str, value: str, node: Node) -> None:
        if value not in self.values[name]:
            raise node.error(self._no_such_value(name, value))

    def condition(self, node: Node, note: str = "") -> Condition:
        try:
            condition = parse(node.data, self, node.say(""))
        except ConditionError as error:
            raise node.error(f"{error}{note}") from None
        for name, text in condition.literals:
            meant = self._value_meant(name, text)
            is_a_slip = meant is not None and (name, meant) not in condition.literals
            if is_a_slip or self._is_a_list(name, text):
                raise node.error(self._no_such_value(name, text))
        return condition

    def _value_meant(self, name: str, text: str) -> str | None:
        """The value of which the text is another spelling: 13.0 for 13, or sm_90 for 90."""
        if text in self.values[name]:
            return None
        for value in self.values[name]:
            if value.lower() == text.strip().lower() or order.compare(value, text) == 0:
                return value
            if order.spelt_like(value, text) == value:
                return value
        return next((value for value in self.values[name] if _is_near_miss(text, value)), None)

    def _is_a_list(self, name: str, text: str) -> bool:
        """Whether it is several values within one pair of quotes."""
        values = self.values[name]
        items = words(re.sub(r"\||\bor\b", " ", text))
        if text in values or len(items) < 2:
            return False
        known = [item in values for item in items]
        return all(known) or (", " in text and any(known))

    def unknown_values(self, condition: Condition) -> list[str]:
        """A message for each value that the condition looks for and that no cell can have."""
        return [
            self._no_such_value(name, value)
            for name, value in condition.literals
            if value not in self.values[name]
        ]

    def _no_such_value(self, name: str, value: str) -> str:
        if self._is_a_list(name, value):
            return f'{name} has no value {value!r}; give each quotes of its own: in ["a", "b"]'
        if meant := self._value_meant(name, value):
            return f"{name} has no value {value!r}; did you mean {meant!r}?"
        return f"{name} has no value {value!r}; {suggestion(value, self.values[name])}"


def _is_near_miss(text: str, value: str) -> bool:
    """A slip of the keys, or a value that lacks part of its version. Other digits are no slip."""
    text, value = text.strip().lower(), value.lower()
    if order.is_within(value, text):
        return True
    if text.isalpha() and re.match(rf"{text}[-_ :@][0-9]", value):  # gcc for gcc-13
        return True
    if _NUMBER.findall(text) != _NUMBER.findall(value):
        return False
    text, value = _SEPARATOR.sub("", text), _SEPARATOR.sub("", value)
    if text == value or is_swapped(text, value):
        return True
    # Of short words, one letter makes another: ucp and ucx.
    return max(len(text), len(value)) > 3 and is_one_letter_off(text, value)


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
    warnings: list[str] = []
    for part in conditional:
        if part.when:
            warnings += map(part.node.at("when").say, seen.unknown_values(part.when))
    for addition in include:
        warnings += _misspelt_axes(addition, seen)
    for glob in node.items("on_change"):
        if "${" in glob.data:
            raise glob.error("a matrix's on_change cannot hold ${name}, though a job's can")
    on_change = tuple(glob.data for glob in node.items("on_change"))
    return Grid(name, axes, exclude, include, tuple(warnings), node, on_change)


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
    items = node.items("values") if isinstance(node.data, dict) else node.as_list()
    for item in items:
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
    terms = [f"{name}={value}" for name, value in values.items()]
    if when:
        terms.append(when.text)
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
    warnings = []
    for name, value in entry.others.items():
        close = get_close_matches(name, unnamed, n=1)
        if close and value in axes.values[close[0]]:
            message = f"{name!r} is taken as a new variable; did you mean {close[0]!r}?"
            warnings.append(entry.node.at(name).say(message))
    return warnings
