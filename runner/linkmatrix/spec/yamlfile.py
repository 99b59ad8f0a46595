"""Reads a YAML file into a model, with errors that name the line and use the writer's words.

PyYAML's own constructors turn `12.10` into 12.1 and keep the last of two equal keys, so the tree
is put together here from the parser's events.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar, get_args

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from linkmatrix.errors import InputError
from linkmatrix.text import unknown

Model = TypeVar("Model", bound=BaseModel)

MAX_BYTES = 2**20
MAX_DEPTH = 32
MAX_EXPANDED = 8 * MAX_BYTES  # what a file may weigh with every alias written out
_NODE_WEIGHT = 16

_LOADER = yaml.CBaseLoader if yaml.__with_libyaml__ else yaml.BaseLoader
_PLAIN_TAGS = {None, "!", *(f"tag:yaml.org,2002:{name}" for name in ("str", "seq", "map"))}

_EXPECTED = {
    "bool_parsing": "true or false",
    "bool_type": "true or false",
    "dict_type": "a mapping",
    "finite_number": "a finite number",
    "float_parsing": "a number",
    "int_parsing": "a whole number",
    "list_type": "a list",
    "model_attributes_type": "a mapping",
    "model_type": "a mapping",
    "string_type": "text",
    "tuple_type": "a list",
}


@dataclass(frozen=True, slots=True)
class Node:
    """A text, or a list or dict of such data, and where it was written."""

    data: Any
    file: Path
    line: int
    children: dict[str | int, "Node"] = field(default_factory=dict)
    weight: int = _NODE_WEIGHT
    height: int = 0
    overrides: bool = False  # its key also came through `<<`

    def at(self, *steps: str | int) -> "Node":
        """The node that these keys and indices lead to, passing over those that lead nowhere."""
        node = self
        for step in steps:
            node = node.children.get(step, node)
        return node

    def as_list(self) -> list["Node"]:
        """A list's items. Anything else stands for a list of itself."""
        return list(self.children.values()) if isinstance(self.data, list) else [self]

    def items(self, key: str) -> list["Node"]:
        """The list under a key, which may be missing or left empty."""
        child = self.children.get(key)
        return child.as_list() if child and child.data != "" else []

    def section(self, key: str) -> dict[str, "Node"]:
        """The mapping under a key, which may be missing or left empty."""
        children = self.children[key].children if key in self.children else {}
        return {str(name): child for name, child in children.items()}

    def say(self, message: str) -> str:
        return f"{self.file}:{self.line}: {message}"

    def error(self, message: str) -> InputError:
        return InputError(self.say(message))


def load_model(path: Path, model: type[Model]) -> Model:
    root = read(path)
    return validate(model, root.data, root)


def read(path: Path) -> Node:
    """The file's one document. A file with none reads as an empty mapping."""
    try:
        with path.open("rb") as stream:
            content = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    if len(content) > MAX_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_BYTES // 2**20} MiB")
    try:
        return _Reader(path, yaml.parse(content, Loader=_LOADER)).document()
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(path, content, error) from error
    except yaml.reader.ReaderError as error:
        line = content[: error.position].count(b"\n") + 1
        raise InputError(f"{path}:{line}: this is not UTF-8 text: {error.reason}") from error


def _syntax_error(path: Path, content: bytes, error: yaml.MarkedYAMLError) -> InputError:
    line = error.problem_mark.line if error.problem_mark else 0
    message = f"{path}:{line + 1}: not valid YAML: {error.problem}"
    if error.context and error.context_mark:
        message += f" ({error.context} at line {error.context_mark.line + 1})"
    text = b"".join(content.splitlines()[line : line + 1])
    if b"\t" in text[: len(text) - len(text.lstrip())]:
        message += "; indent with spaces, not tabs"
    elif "\xa0".encode() in content:
        message += "; the file holds a no-break space, which YAML does not take for a space"
    elif b"${" in text and "flow" in (error.context or ""):
        message += '; inside [ ] or { }, put quotes around "${name}"'
    return InputError(message)


class _Reader:
    def __init__(self, path: Path, events: Iterator[Any]) -> None:
        self.path = path
        self.events = events
        self.anchors: dict[str, Node] = {}

    def document(self) -> Node:
        root = None
        for event in self.events:
            if isinstance(event, yaml.NodeEvent):
                node = self.node(event, 0)
                if node.data == "":
                    continue
                if root is not None:
                    raise node.error("a second YAML document begins here; only one is read")
                root = node
        return root or Node({}, self.path, 1)

    def node(self, event: Any, depth: int) -> Node:
        here = Node("", self.path, event.start_mark.line + 1)
        if depth > MAX_DEPTH:
            raise here.error(f"nested deeper than the limit of {MAX_DEPTH} levels")
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise here.error(f"no anchor &{event.anchor} above; quote text that begins with *")
            return self.anchors[event.anchor]
        if event.tag not in _PLAIN_TAGS:
            raise here.error(f"the tag {event.tag} has no meaning here; every value is text")
        if isinstance(event, yaml.ScalarEvent):
            if "\0" in event.value:
                raise here.error("a value cannot hold a NUL character")
            node = Node(event.value, self.path, here.line, weight=_NODE_WEIGHT + len(event.value))
        else:
            node = self.collection(here, depth, isinstance(event, yaml.MappingStartEvent))
        if event.anchor:
            self.anchors[event.anchor] = node
        return node

    def collection(self, here: Node, depth: int, is_mapping: bool) -> Node:
        items: list[Node] = []
        weight, height = _NODE_WEIGHT, 1
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            item = self.node(event, depth + 1)
            items.append(item)
            weight += item.weight
            height = max(height, item.height + 1)
            if weight > MAX_EXPANDED:
                raise here.error(f"aliases expand past the limit of {MAX_EXPANDED // 2**20} MiB")
        if depth + height > MAX_DEPTH:
            raise here.error(f"nested deeper than the limit of {MAX_DEPTH} levels")
        if is_mapping:
            children = _pairs(items)
            data: Any = {key: child.data for key, child in children.items()}
        else:
            children = dict(enumerate(items))
            data = [item.data for item in items]
        return Node(data, self.path, here.line, children, weight, height)


def _pairs(items: Sequence[Node]) -> dict[str | int, Node]:
    children: dict[str | int, Node] = {}
    lines: dict[str, int] = {}
    merged: set[str | int] = set()
    for key, value in zip(items[::2], items[1::2], strict=True):
        if not isinstance(key.data, str):
            raise key.error("a key must be text; quote a value that begins with { or [")
        if key.data in lines:
            raise key.error(f"duplicate key {key.data!r}, first given at line {lines[key.data]}")
        lines[key.data] = key.line
        if key.data != "<<":
            children[key.data] = replace(value, line=key.line)
            continue
        for source in value.as_list():
            if not isinstance(source.data, dict):
                raise key.error("<< merges a mapping or a list of mappings")
            for name, child in source.children.items():
                children.setdefault(name, child)
                merged.add(name)
    for name in merged.intersection(lines):
        children[name] = replace(children[name], overrides=True)
    return children


def validate(model: type[Model], data: object, node: Node, label: str = "") -> Model:
    """`data`, which was written at `node`, as a `model`."""
    try:
        return model.model_validate(data)
    except ValidationError as failure:
        raise _input_error(model, failure.errors(), node, label) from None


def validate_partly(
    model: type[BaseModel], node: Node, label: str, undecided: Callable[[object], bool]
) -> None:
    """Report every fault but those of values that are still `undecided`."""

    def is_certain(error: ErrorDetails) -> bool:
        if error["type"] in ("extra_forbidden", "missing") or error["type"].endswith("_type"):
            return True
        return not undecided(error["input"]) and not undecided(node.at(*error["loc"]).data)

    try:
        model.model_validate(node.data)
    except ValidationError as failure:
        errors = [error for error in failure.errors() if is_certain(error)]
        if errors:
            raise _input_error(model, errors, node, label) from None


def _input_error(
    model: type[BaseModel], errors: Sequence[ErrorDetails], node: Node, label: str
) -> InputError:
    # A misspelt key also makes the right one missing. Of a union's errors, the deepest is the
    # one about the form that the writer meant.
    def rank(error: ErrorDetails) -> tuple[bool, int]:
        return error["type"] != "extra_forbidden", -len(_written_steps(node, error["loc"]))

    error = min(errors, key=rank)
    steps = _written_steps(node, error["loc"])
    if error["type"] == "extra_forbidden":
        steps = steps[:-1]
    trail = ".".join([label, *(step for step in steps if isinstance(step, str))]).strip(".")
    trail = trail.partition("=")[0]  # of `env: {TOKEN=secret}`
    message = _reword(model, error)
    return node.at(*error["loc"]).error(f"{trail}: {message}" if trail else message)


def _written_steps(node: Node, location: Sequence[str | int]) -> list[str | int]:
    steps = []
    for step in location:
        if step in node.children:
            steps.append(step)
            node = node.children[step]
    return steps


def _reword(model: type[BaseModel], error: ErrorDetails) -> str:
    kind, location, given = error["type"], error["loc"], error["input"]
    if kind == "extra_forbidden":
        return unknown("key", str(location[-1]), _keys_at(model, location[:-1]))
    if kind == "missing":
        return f"the key {location[-1]!r} is required"
    if kind == "value_error":
        return error["msg"].removeprefix("Value error, ")
    if kind in ("too_short", "string_too_short") and not given:
        return "cannot be empty"
    expected = _EXPECTED.get(kind) or error["msg"].removeprefix("Input should be ")
    if isinstance(given, str) and {"env", "args"}.intersection(location):
        return f"expected {expected}, as in {{NAME: value}}"  # what was given may be a secret
    return f"expected {expected}, not {_describe(given)}"


def _describe(given: object) -> str:
    if isinstance(given, dict):
        return "a mapping"
    if isinstance(given, list | tuple):
        return "a list"
    return "an empty value" if given == "" else repr(str(given)[:80])


def _keys_at(model: type[BaseModel], location: Sequence[str | int]) -> list[str]:
    fields = _fields([model])
    for step in location:
        if isinstance(step, str) and step in fields:
            fields = _fields(_models_in(fields[step])) or fields
    return list(fields)


def _fields(models: Iterable[type[BaseModel]]) -> dict[str, Any]:
    return {
        field.alias or name: field.annotation
        for model in models
        for name, field in model.model_fields.items()
    }


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if arguments := get_args(annotation):
        for argument in arguments:
            yield from _models_in(argument)
    elif isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
