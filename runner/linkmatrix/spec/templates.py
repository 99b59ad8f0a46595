"""Images, jobs and known failures as they were written, with `${name}` still to be filled in."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Generic

from linkmatrix.spec.axes import Variables
from linkmatrix.spec.capabilities import capabilities_in
from linkmatrix.spec.conditions import Condition
from linkmatrix.spec.yamlfile import Model, Node, validate, validate_partly
from linkmatrix.text import unknown

_PLACEHOLDER = re.compile(r"\$\$\{|\$\{([^}]*)(\}?)")
_ESCAPE_HINT = "a literal ${ is written $${"
Trail = tuple[str | int, ...]


@dataclass(frozen=True, slots=True)
class RequirementTemplate:
    """An item of `requires`."""

    name: Node
    when: Condition | None

    def fill(self, values: Mapping[str, str]) -> list[str]:
        """Its capabilities in one cell. A variable may hold several, or none."""
        if all(name in values for name in names_in(self.name.data)):
            return capabilities_in(fill_text(self.name.data, self.name, values))
        return []


@dataclass(frozen=True, slots=True, eq=False)
class Template(Generic[Model]):
    model: type[Model]
    name: str
    label: str  # its place in the file, as in builds.pingpong
    node: Node  # without `requires`, whose items are dropped where others would be errors
    when: Condition | None
    requires: tuple[RequirementTemplate, ...]
    named: tuple[str, ...]  # the variables of its placeholders
    warnings: tuple[str, ...]

    def holds(self, values: Mapping[str, str]) -> bool:
        return self.when is None or self.when.holds(values)

    def references(self, *keys: str) -> list[Node]:
        """The names written under these keys."""
        return [item for key in keys for item in self.node.items(key)]

    def fill(self, values: Mapping[str, str]) -> Model:
        data = _fill(self.node, values)
        if self.requires:
            data["requires"] = []
        for item in self.requires:
            when = item.when.text if item.when else None
            data["requires"] += [{"name": name, "when": when} for name in item.fill(values)]
        return validate(self.model, data, self.node, self.label)

    def capabilities(self, values: Mapping[str, str]) -> tuple[str, ...]:
        names = []
        for item in self.requires:
            if item.when is None or item.when.holds(values):
                names += item.fill(values)
        return tuple(dict.fromkeys(names))


def read_template(
    model: type[Model], section: str, name: str, node: Node, variables: Variables
) -> Template[Model]:
    label = f"{section}.{name}" if name else section
    validate_partly(model, node, label, is_undecided)
    named = _named_variables(node, variables)
    warnings: list[str] = []

    def condition_of(entry: Node) -> Condition | None:
        if "when" not in entry.children:
            return None
        condition = variables.condition(entry.at("when"))
        warnings.extend(map(entry.at("when").say, variables.unknown_values(condition)))
        return condition

    when = condition_of(node)
    requires = []
    for item in node.items("requires"):
        names, only_when = item.at("name"), condition_of(item)
        for word in capabilities_in(names.data):
            requires.append(RequirementTemplate(replace(names, data=word), only_when))
    rest = {key: child for key, child in node.children.items() if key != "requires"}
    node = replace(node, children=rest)
    return Template(model, name, label, node, when, tuple(requires), named, tuple(warnings))


def _named_variables(entry: Node, variables: Variables) -> tuple[str, ...]:
    named: dict[str, None] = {}
    for text, node in _texts(entry):
        for found in _PLACEHOLDER.finditer(text):
            name, closing_brace = found.groups()
            if name is not None and not (closing_brace and name.isidentifier()):
                raise node.error(f"{found[0]!r} is not of the form ${{name}}; {_ESCAPE_HINT}")
        for name in names_in(text):
            if name not in variables.values:
                message = unknown("variable", name, variables)
                raise node.error(f"{message} (a literal ${{{name}}} is written $${{{name}}})")
            named[name] = None
    return tuple(named)


def _texts(node: Node, trail: Trail = ()) -> Iterator[tuple[str, Node]]:
    """Every key and value of an entry in which placeholders count."""
    if _is_verbatim(trail):
        return
    if isinstance(node.data, str):
        yield node.data, node
    for step, child in node.children.items():
        if isinstance(step, str):
            yield step, child
        yield from _texts(child, (*trail, step))


def _fill(node: Node, values: Mapping[str, str], trail: Trail = ()) -> Any:
    """The data of an entry for one cell. What a value brings in is never searched again."""
    if _is_verbatim(trail):
        return node.data
    if isinstance(node.data, str):
        return fill_text(node.data, node, values)
    if isinstance(node.data, list):
        return [_fill(child, values, (*trail, step)) for step, child in node.children.items()]
    filled = {}
    for step, child in node.children.items():
        if (key := fill_text(str(step), child, values)) in filled:
            raise child.error(f"duplicate key {key!r} once ${{...}} is filled in")
        filled[key] = _fill(child, values, (*trail, step))
    return filled


def fill_text(text: str, node: Node, values: Mapping[str, str]) -> str:
    def value_of(found: re.Match[str]) -> str:
        name = found[1]
        if name is None:
            return "${"
        if name not in values:
            cell = ",".join(f"{variable}={value}" for variable, value in values.items())
            raise node.error(
                f"the cell {cell} has no variable {name!r}; "
                f"keep such cells out with `when: defined({name})`"
            )
        return values[name]

    return _PLACEHOLDER.sub(value_of, text)


def _is_verbatim(trail: Trail) -> bool:
    match trail:
        case ("run" | "when",) | ("metrics", _, "pattern") | ("requires", *_, "when"):
            return True
    return False


def is_undecided(value: object) -> bool:
    return isinstance(value, str) and "${" in value


def names_in(text: str) -> list[str]:
    return [found[1] for found in _PLACEHOLDER.finditer(text) if found[1] is not None]
