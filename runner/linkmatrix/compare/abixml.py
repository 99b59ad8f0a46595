"""Reads ABIXML, in which abidw describes a library."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from linkmatrix.compare.headers import Headers

RECORDS = ("class-decl", "union-decl")
ENUM = "enum-decl"
_INDIRECT = ("pointer-type-def", "reference-type-def", "pointer-to-member-type")
_ALIASES = ("typedef-decl", "qualified-type-def")


class BadAbixml(Exception):
    """It is not what abidw writes."""


class Corpus:
    """Types are known by their ids. abidw may spread one class over several elements."""

    def __init__(self, xml: bytes) -> None:
        if b"<!DOCTYPE" in xml:
            raise BadAbixml("it has a DOCTYPE")
        try:
            self.root = ElementTree.fromstring(xml.decode("utf-8", "replace"))
        except ElementTree.ParseError as error:
            raise BadAbixml(str(error)) from None
        if self.root.tag != "abi-corpus":
            raise BadAbixml("it holds no corpus")
        self.types: dict[str, list[Element]] = defaultdict(list)
        self.names: dict[str, str] = {}  # of records and enums, with their scopes
        self.declarations: dict[str, Element] = {}  # by export
        self._index()

    def _index(self) -> None:
        aliases = {}
        for symbol in self.root.iterfind("*/elf-symbol[@is-defined='yes']"):
            aliases[_export(symbol)] = symbol.get("alias", "").split(",")
        prototypes = {}
        todo = [(self.root, "")]
        while todo:
            element, scope = todo.pop()
            if key := element.get("id"):
                self.types[key].append(element)
            if element.tag in (*RECORDS, ENUM, "namespace-decl"):
                scope += "::" * bool(scope) + own_name(element)
                if key:
                    self.names[key] = scope
            if export := element.get("elf-symbol-id"):
                for name in filter(None, [export, *aliases.get(export, ())]):
                    self.declarations.setdefault(name, element)
            elif element.tag == "function-decl" and not scope:
                prototypes[element.get("mangled-name") or element.get("name", "")] = element
            todo += ((child, scope) for child in reversed(element))
        # abidw 2.2 may keep a caller's view of a function, and drop its definition.
        for export, others in aliases.items():
            prototype = prototypes.get(export.partition("@@")[0])
            if prototype is not None and prototype.get("filepath", "").endswith(".h"):
                for name in filter(None, [export, *others]):
                    self.declarations.setdefault(name, prototype)

    def describes(self, exports: Iterable[str]) -> bool:
        """`-g1` gives functions no types, and `-gsplit-dwarf` leaves them in other files."""
        has_types = any(each.get("name") != "void" for each in self.root.iter("type-decl"))
        return has_types and not self.declarations.keys().isdisjoint(exports)

    def defined(self, *tags: str) -> Iterator[tuple[str, Element]]:
        """Each with its id."""
        for key in self.names:
            whole = [each for each in self.types[key] if each.get("is-declaration-only") != "yes"]
            if whole and whole[0].tag in tags:
                yield key, max(whole, key=lambda each: len(member_names(each)))

    def exposed_by(self, headers: Headers) -> set[str]:
        """The records and enums that the headers define."""
        found = set()
        for key, element in self.defined(*RECORDS, ENUM):
            test = headers.define_enum if element.tag == ENUM else headers.define_record
            place = element.get("filepath", ""), int(element.get("line", "0"))
            if test(own_name(element), member_names(element), *place):
                found.add(key)
        return found

    def reached(self, roots: Iterable[Element], opened: Collection[str]) -> set[str]:
        """The types that the roots lead to. A record counts if it is open or is held by value."""
        found: set[str] = set()
        seen: set[tuple[str, bool]] = set()
        # A program may know a variable only by its address, as with MPI's predefined handles.
        todo = [(key, root.tag != "var-decl") for root in roots for key in _uses(root)]
        while todo:
            step = key, by_value = todo.pop()
            if step in seen or (key in self.names and not by_value and key not in opened):
                continue
            seen.add(step)
            found.add(key)
            for element in self.types.get(key, ()):
                holds = element.tag in RECORDS or (by_value and element.tag not in _INDIRECT)
                todo += ((used, holds) for used in _uses(element))
        return found

    def passed_by_value(self, roots: Iterable[Element]) -> set[str]:
        """The records that the functions, methods and callbacks in the roots take or return."""
        todo = [
            each.get("type-id", "")
            for root in roots
            for each in root.iter()
            if each.tag in ("parameter", "return")
        ]
        seen = set()
        while todo:
            if (key := todo.pop()) not in seen:
                seen.add(key)
                aliases = (each for each in self.types.get(key, ()) if each.tag in _ALIASES)
                todo += (each.get("type-id", "") for each in aliases)
        return seen & self.names.keys()


def own_name(element: Element) -> str:
    """Empty for an anonymous type. One that only a typedef names has that name."""
    name = element.get("name", "")
    return "" if name.startswith("__anonymous_") else name


def member_names(element: Element) -> list[str]:
    members = [*element.iterfind("data-member/var-decl"), *element.iterfind("enumerator")]
    return [name for each in members if (name := each.get("name", "")).isidentifier()]


def _export(symbol: Element) -> str:
    name, version = symbol.get("name", ""), symbol.get("version")
    if not version:
        return name
    return f"{name}{'@@' if symbol.get('is-default-version') == 'yes' else '@'}{version}"


def _uses(element: Element) -> Iterator[str]:
    """The ids of the types that shape it."""
    if key := element.get("type-id"):
        yield key
    for child in element:
        if child.tag != "member-type" and not leaves_layout_alone(child):
            yield from _uses(child)


def leaves_layout_alone(member: Element) -> bool:
    if member.tag == "member-function":
        return "vtable-offset" not in member.attrib
    return member.tag == "member-template" or member.get("static") == "yes"
