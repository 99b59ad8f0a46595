"""`${name}` in the fields of an entry."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from linkmatrix.spec.yamlfile import Node

_PLACEHOLDER = re.compile(r"\$\$\{|\$\{([^}]*)(\}?)")
_ESCAPE_HINT = "a literal ${ is written $${"
Trail = tuple[str | int, ...]


def is_undecided(value: object) -> bool:
    return isinstance(value, str) and "${" in value


def names_in(text: str) -> list[str]:
    return [found[1] for found in _PLACEHOLDER.finditer(text) if found[1] is not None]


def texts(node: Node, trail: Trail = ()) -> Iterator[tuple[str, Node]]:
    """Every key and value of an entry in which placeholders count."""
    if _is_verbatim(trail):
        return
    if isinstance(node.data, str):
        yield node.data, node
    for step, child in node.children.items():
        if isinstance(step, str):
            yield step, child
        yield from texts(child, (*trail, step))


def check_form(text: str, node: Node) -> None:
    for found in _PLACEHOLDER.finditer(text):
        if found[1] is not None and not (found[2] and found[1].isidentifier()):
            raise node.error(f"{found[0]!r} is not of the form ${{name}}; {_ESCAPE_HINT}")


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

    return _PLACEHOLDER.sub(value_of, text) if "${" in text else text


def fill(node: Node, values: Mapping[str, str], trail: Trail = ()) -> Any:
    """The data of an entry for one cell. What a value brings in is never searched again."""
    if _is_verbatim(trail):
        return node.data
    if isinstance(node.data, str):
        return fill_text(node.data, node, values)
    if isinstance(node.data, list):
        return [fill(child, values, (*trail, step)) for step, child in node.children.items()]
    filled = {}
    for step, child in node.children.items():
        if (key := fill_text(str(step), child, values)) in filled:
            raise child.error(f"duplicate key {key!r} once ${{...}} is filled in")
        filled[key] = fill(child, values, (*trail, step))
    return filled


def _is_verbatim(trail: Trail) -> bool:
    match trail:
        case ("run" | "when",) | ("metrics", _, "pattern") | ("requires", *_, "when"):
            return True
    return False
