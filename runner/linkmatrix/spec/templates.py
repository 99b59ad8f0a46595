"""Images, jobs and known failures as they were written, with `${name}` still to be filled in."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Generic

from linkmatrix.spec import placeholders
from linkmatrix.spec.capabilities import capabilities_in
from linkmatrix.spec.conditions import Condition
from linkmatrix.spec.validation import unknown, validate, validate_partly
from linkmatrix.spec.variables import Variables
from linkmatrix.spec.yamlfile import Model, Node


@dataclass(frozen=True, slots=True)
class Capability:
    """An item of `requires`."""

    name: Node
    when: Condition | None


@dataclass(frozen=True, slots=True, eq=False)
class Template(Generic[Model]):
    model: type[Model]
    name: str
    label: str  # its place in the file, as in builds.pingpong
    node: Node  # without `requires`, whose items are dropped where others would be errors
    when: Condition | None
    requires: tuple[Capability, ...]
    named: tuple[str, ...]  # the variables of its placeholders
    warnings: tuple[str, ...]

    def holds(self, values: Mapping[str, str]) -> bool:
        return self.when is None or self.when.holds(values)

    def references(self, *keys: str) -> list[Node]:
        """The names written under these keys."""
        return [item for key in keys for item in self.node.items(key)]

    def fill(self, values: Mapping[str, str]) -> Model:
        data = placeholders.fill(self.node, values)
        if self.requires:
            data["requires"] = [
                {"name": name, "when": item.when.text if item.when else None}
                for item in self.requires
                for name in _capabilities(item, values)
            ]
        return validate(self.model, data, self.node, self.label)

    def capabilities(self, values: Mapping[str, str]) -> tuple[str, ...]:
        names = (
            name
            for item in self.requires
            if item.when is None or item.when.holds(values)
            for name in _capabilities(item, values)
        )
        return tuple(dict.fromkeys(names))


def read_template(
    model: type[Model], section: str, name: str, node: Node, variables: Variables
) -> Template[Model]:
    label = f"{section}.{name}" if name else section
    validate_partly(model, node, label, placeholders.is_undecided)
    named = _named_variables(node, variables)
    warnings: list[str] = []

    def condition_of(entry: Node) -> Condition | None:
        if "when" not in entry.children:
            return None
        condition = variables.condition(entry.at("when"))
        warnings.extend(map(entry.at("when").say, variables.strangers(condition)))
        return condition

    when = condition_of(node)
    requires = []
    for item in node.items("requires"):
        names, only_when = item.at("name"), condition_of(item)
        for word in capabilities_in(names.data):
            requires.append(Capability(replace(names, data=word), only_when))
    rest = {key: child for key, child in node.children.items() if key != "requires"}
    node = replace(node, children=rest)
    return Template(model, name, label, node, when, tuple(requires), named, tuple(warnings))


def _named_variables(entry: Node, variables: Variables) -> tuple[str, ...]:
    named: dict[str, None] = {}
    for text, node in placeholders.texts(entry):
        placeholders.check_form(text, node)
        for name in placeholders.names_in(text):
            if name not in variables.values:
                message = unknown("variable", name, variables)
                raise node.error(f"{message} (a literal ${{{name}}} is written $${{{name}}})")
            named[name] = None
    return tuple(named)


def _capabilities(item: Capability, values: Mapping[str, str]) -> list[str]:
    """A variable may hold several, or none."""
    if all(name in values for name in placeholders.names_in(item.name.data)):
        return capabilities_in(placeholders.fill_text(item.name.data, item.name, values))
    return []
