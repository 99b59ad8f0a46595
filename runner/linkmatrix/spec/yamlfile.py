"""YAML files read as text and line numbers.

PyYAML's own constructors turn `12.10` into 12.1 and keep the last of two equal keys, so the tree
is put together here from the parser's events.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel

from linkmatrix.errors import InputError
from linkmatrix.spec.validation import validate

MAX_BYTES = 2**20
MAX_DEPTH = 32
MAX_EXPANDED = 8 * MAX_BYTES  # what a file may weigh with every alias written out
_NODE_WEIGHT = 16

_LOADER = yaml.CBaseLoader if yaml.__with_libyaml__ else yaml.BaseLoader
_PLAIN_TAGS = {None, "!", *(f"tag:yaml.org,2002:{name}" for name in ("str", "seq", "map"))}

Model = TypeVar("Model", bound=BaseModel)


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
                if root is None and node.data != "":
                    root = node
                elif node.data != "":
                    raise node.error("a second YAML document begins here; only one is read")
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
            items.append(item := self.node(event, depth + 1))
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
