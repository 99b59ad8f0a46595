"""Reads the interface that a module file of gfortran states.

The file is gzipped text: eight lists in parentheses. Its symbols refer to each other by numbers,
which any addition shifts, so each is described here by names.
"""

import gzip
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

MAX_BYTES = 64 << 20  # unpacked
_FIRST_LINE = re.compile(r"GFORTRAN module version '1[56]' .*\n")
_TOKEN = re.compile(r"'(?:[^']|'')*'|[()]|[^\s()']+")
_TYPES = ("DERIVED", "CLASS", "UNION")
_INTRINSIC_MODULES = ("__", "iso_", "ieee_")
# What a caller relies on. Others, such as IMPLICIT_PURE, follow from a procedure's body.
_ATTRIBUTES = {
    *("IN", "OUT", "INOUT", "VALUE", "OPTIONAL", "POINTER", "ALLOCATABLE", "CONTIGUOUS"),
    *("FUNCTION", "SUBROUTINE", "PROC_POINTER", "ELEMENTAL", "IS_BIND_C", "SEQUENCE"),
    *("THREADPRIVATE", "IN_COMMON"),
}


class BadModule(Exception):
    """It is not what gfortran writes."""


@dataclass(frozen=True, slots=True)
class Entity:
    name: str
    symbol: str  # as the linker would know it
    parts: dict[str, str]  # such as each argument, in words


class _Symbol(NamedTuple):
    name: str
    module: str
    label: str  # of bind(c)
    attributes: list[Any]
    components: list[Any]
    type: list[Any]
    next_in_common: str
    arguments: list[Any]
    value: list[Any]
    shape: list[Any]
    result: str


def read_module(path: Path) -> dict[str, Entity]:
    """What a program can use, by a title such as `type box`."""
    try:
        with gzip.open(path) as file:
            text = file.read(MAX_BYTES).decode("latin-1")
    except (OSError, EOFError, zlib.error):
        text = ""
    if not (first := _FIRST_LINE.match(text)):
        raise BadModule("it is no module of gfortran 8 to 15")
    try:
        return dict(_Module(_lists(text[first.end() :])).entities())
    except (LookupError, ValueError, TypeError, AttributeError, RecursionError):
        raise BadModule("it is damaged, or has a form that is not known") from None


def _lists(text: str) -> list[Any]:
    stack: list[list[Any]] = [[]]
    for token in _TOKEN.findall(text):
        if token == "(":
            stack.append([])
        elif token == ")":
            inner = stack.pop()
            stack[-1].append(inner)
        else:
            stack[-1].append(token.replace("\n", "").removeprefix("'").removesuffix("'"))
    (whole,) = stack
    return whole


def _symbol(name: str, module: str, label: str, body: list[Any]) -> _Symbol:
    attributes, components, *rest = body
    if components:
        del rest[0]  # their access
    kind, _, common, arguments, *rest = rest
    value = rest.pop(0) if attributes[0] == "PARAMETER" else []
    return _Symbol(
        name, module, label, attributes, components, kind, common, arguments, value, *rest[:2]
    )


class _Module:
    def __init__(self, lists: list[Any]) -> None:
        self._operators, self._own_operators, self._generics, self._commons = lists[:4]
        table, names = lists[-2:]
        self._symbols: dict[str, _Symbol] = {}
        for at in range(0, len(table), 6):
            key, name, module, label, _, body = table[at : at + 6]
            self._symbols[key] = _symbol(name, module, label, body)
        self._public: dict[str, str] = dict(zip(names[::3], names[2::3], strict=True))
        self._by_name = {(it.module, it.name): it for it in self._symbols.values()}
        self._components = {
            each[0]: each[1] for symbol in self._symbols.values() for each in symbol.components
        }
        self._todo: list[str] = []  # the types that were met, which may be private

    def entities(self) -> Iterator[tuple[str, Entity]]:
        for name, key in self._public.items():
            symbol = self._symbols[key]
            flavor = symbol.attributes[0]
            if name.startswith("_") or symbol.module.startswith(_INTRINSIC_MODULES):
                continue
            if flavor == "DERIVED":
                self._todo.append(key)
            elif flavor != "MODULE" and "GENERIC" not in symbol.attributes:
                yield f"{flavor.lower()} {name}", self._entity(name, symbol)
        for name, key in self._specifics():
            if (symbol := self._symbols[key]).attributes[0] == "DERIVED":
                continue  # the type's constructor
            yield f"procedure {symbol.name} of {name}", self._entity(name, symbol)
        for name, first, *_ in self._commons:
            yield f"common {name}", Entity(name, f"{name}_", {"start": self._symbols[first].name})
        yield from self._types()

    def _specifics(self) -> Iterator[tuple[str, str]]:
        for name, _, *keys in (*self._generics, *self._own_operators):
            yield from ((name, key) for key in keys)
        for keys in self._operators:
            yield from (("an operator", key) for key in keys)

    def _types(self) -> Iterator[tuple[str, Entity]]:
        seen = set()
        while self._todo:
            if (key := self._todo.pop()) in seen:
                continue
            seen.add(key)
            symbol = self._symbols[key]
            name = symbol.name.lower()
            if name.startswith("_") or symbol.module.startswith(_INTRINSIC_MODULES):
                continue
            parts = {"attributes": _attributes(symbol.attributes)}
            for number, component in enumerate(symbol.components, 1):
                parts[f"component {number}"] = self._component(component)
            table = self._by_name.get((symbol.module, f"__vtype_{symbol.module}_{symbol.name}"))
            bound = [it for it in table.components if it[1][0] != "_"] if table else []
            for number, component in enumerate(bound, 1):
                parts[f"binding {number}"] = self._component(component)
            link_name = f"__{symbol.module}_MOD_{name}"
            yield f"type {name} of {symbol.module}", Entity(name, link_name, parts)

    def _entity(self, name: str, symbol: _Symbol) -> Entity:
        link_name = symbol.label or f"__{symbol.module}_MOD_{symbol.name}"
        if "EXTERNAL" in symbol.attributes and not symbol.label:
            link_name = f"{symbol.name}_"
        parts = {"symbol": link_name, "form": self._form(symbol)}
        if symbol.attributes[0] == "PARAMETER":
            del parts["symbol"]
            if "version" not in name:  # each release changes those
                parts["value"] = self._words(symbol.value)
        if symbol.next_in_common != "0":
            parts["next in its common block"] = self._symbols[symbol.next_in_common].name
        for number, key in enumerate(self._interface(symbol).arguments, 1):
            parts[f"argument {number}"] = self._argument(key, depth=1)
        return Entity(name, link_name, parts)

    def _form(self, symbol: _Symbol) -> str:
        result = self._symbols.get(symbol.result, symbol)
        attributes = _attributes([*symbol.attributes, *result.attributes])
        return _joined(self._type(result.type), self._shape(result.shape), attributes)

    def _argument(self, key: str, depth: int) -> str:
        if key == "0":
            return "*"  # an alternate return
        symbol = self._symbols[key]
        signature = self._signature(self._interface(symbol), depth)
        return _joined(f"{symbol.name}:", self._form(symbol), signature)

    def _interface(self, symbol: _Symbol) -> _Symbol:
        """`procedure(x) :: y` has the arguments of `x`."""
        return self._symbols.get(symbol.type[2], symbol)

    def _signature(self, symbol: _Symbol, depth: int) -> str:
        """Of a procedure that is an argument or a component. It may take one like itself."""
        if not (depth and symbol.arguments):
            return ""
        return f"({', '.join(self._argument(key, depth - 1) for key in symbol.arguments)})"

    def _component(self, component: list[Any]) -> str:
        _, name, kind, shape, _, _, attributes, access, *_ = component
        if access == "PRIVATE" and "POINTER" in attributes and kind[0] == "DERIVED":
            kind = ["an opaque type", "", "0"]  # programs never see what it points to
        interface = self._symbols.get(kind[2])
        signature = self._signature(interface, depth=1) if interface else ""
        form = _joined(self._type(kind), self._shape(shape), _attributes(attributes), signature)
        return f"{name}: {form}"

    def _type(self, kind: list[Any]) -> str:
        if kind[0] in _TYPES:
            symbol = self._symbols[kind[1]]
            if "IS_CLASS" in symbol.attributes:
                # gfortran wraps the data in a type whose name tells if it is a pointer.
                _, _, data, shape, *_ = symbol.components[0]
                return _joined(symbol.name, self._type(data), self._shape(shape))
            self._todo.append(kind[1])
            return f"type({symbol.name.lower()})"
        if kind[0] == "CHARACTER":
            return _joined(f"character({kind[1]})", self._words(kind[6:]))
        return "" if kind[0] == "UNKNOWN" else f"{kind[0].lower()}({kind[1]})".removesuffix("()")

    def _shape(self, shape: list[Any]) -> str:
        if not shape:
            return ""
        rank, _, kind, *bounds = shape
        return f"[{_joined(f'rank {rank}', kind.lower(), self._words(bounds))}]"

    def _words(self, item: Any) -> str:
        """Any expression, or list of them."""
        match item:
            case str():
                return item
            case ["CONSTANT", [*_], _, *value]:
                return self._words(value)
            case ["VARIABLE", [*_], _, key, *rest]:
                return _joined(self._symbols[key].name, self._words(rest))
            case ["FUNCTION", [*_], _, key, arguments, *rest]:
                name = self._symbols[key].name if key in self._symbols else self._words(rest)
                return f"{name}({self._words(arguments)})"
            case ["COMPONENT", _, key]:
                return f"%{self._components[key]}"
            case ["DERIVED" | "CLASS" | "UNION", str(), *_]:
                return self._type(item)
            case [
                ("OP" | "ARRAY" | "STRUCTURE" | "SUBSTRING" | "NULL") as kind,
                [*_],
                str(),
                *rest,
            ]:
                return _joined(kind.lower(), self._words(rest))
        return _joined(*map(self._words, item))


def _attributes(words: list[str]) -> str:
    return " ".join(sorted(_ATTRIBUTES.intersection(words))).lower()


def _joined(*words: str) -> str:
    return " ".join(filter(None, words))
