"""Cuts ABIXML down to what programs rely on, so that all that abidiff then finds is a break."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cached_property
from xml.etree.ElementTree import Element, SubElement, tostring

from linkmatrix.compare.abixml import ENUM, RECORDS, Corpus, leaves_layout_alone, own_name

_DECLARATIONS = ("function-decl", "var-decl")
_BY_VALUE = ("array-type-def", "typedef-decl", "qualified-type-def")
_SCOPES = ("abi-instr", "namespace-decl")
_RENAMED = "opaque"


@dataclass(frozen=True)
class Cut:
    corpus: Corpus
    exports: Mapping[str, str]  # those to keep, by the name that both sides give them
    is_on_other_side: Callable[[str], bool]  # a type's name; if not, it may have been renamed
    records: Collection[str] = ()  # the ids of those that keep their members
    # Each becomes a variable of the type with that id: abidiff sees only what exports lead to.
    anchors: Mapping[str, str] = field(default_factory=dict)

    def xml(self) -> bytes:
        root = Element("abi-corpus", version=self.corpus.root.get("version", ""))
        functions = SubElement(root, "elf-function-symbols")
        variables = SubElement(root, "elf-variable-symbols")
        root.extend([self._copy(unit) for unit in self.corpus.root.iterfind("abi-instr")])
        if self.anchors:
            unit = SubElement(root, "abi-instr", {**root[-1].attrib, "path": "headers"})
            for name, key in self.anchors.items():
                names = {"name": name, "mangled-name": name, "elf-symbol-id": name}
                SubElement(unit, "var-decl", {**names, "type-id": key})
        for element in list(root.iter()):
            element.attrib.pop("hash", None)  # of the type as it was
            element.attrib.pop("is-non-reachable", None)
            if export := element.get("elf-symbol-id"):
                if element.tag == "function-decl":
                    functions.append(_symbol(export, "func-type"))
                else:
                    variables.append(_symbol(export, "object-type"))
        return bytes(tostring(root, "utf-8"))

    @cached_property
    def _wanted(self) -> dict[Element, list[str]]:
        wanted = defaultdict(list)
        for name, export in self.exports.items():
            wanted[self.corpus.declarations[export]].append(name)
        return dict(wanted)

    def _copy(self, element: Element) -> Element:
        if element.tag == ENUM:
            return self._enum(element)
        if self._is_emptied(element):
            return self._emptied(element)
        copy = Element(element.tag, element.attrib)
        if element.tag in _BY_VALUE and self._holds_emptied(element):
            copy.attrib.pop("size-in-bits", None)  # abidiff refuses an array of the wrong size
        for child in element:
            names = self._wanted.get(child, [])
            if child.tag in _DECLARATIONS and element.tag in _SCOPES:
                copy.extend([_as_export(child, name) for name in names])
            elif child.tag in _DECLARATIONS:
                copy.append(_as_export(child, next(iter(names), None)))
            elif not leaves_layout_alone(child) or any(each in self._wanted for each in child):
                copy.append(self._copy(child))
        copy.extend(_bases_as_members(element))
        return copy

    def _enum(self, element: Element) -> Element:
        """Enumerators are compared elsewhere. One that bears its name tells enums apart."""
        copy = Element(element.tag, element.attrib)
        copy.extend(deepcopy(element.findall("underlying-type")))
        name = own_name(element)
        label = name if name and self.is_on_other_side(name) else _RENAMED
        SubElement(copy, "enumerator", name=f"any_{label}", value="0")
        return copy

    def _emptied(self, element: Element) -> Element:
        copy = Element(element.tag, element.attrib)
        name = own_name(element)
        if name and not self.is_on_other_side(name):
            copy.set("name", _RENAMED)
            copy.attrib.pop("naming-typedef-id", None)
        if "size-in-bits" in copy.attrib:
            copy.set("size-in-bits", "8")
        copy.attrib.pop("alignment-in-bits", None)
        copy.extend([self._copy(each) for each in element.iterfind("member-type")])
        return copy

    def _is_emptied(self, element: Element) -> bool:
        return element.tag in RECORDS and element.get("id") not in self.records

    def _holds_emptied(self, element: Element) -> bool:
        seen = set()
        while element.tag in _BY_VALUE:
            key = element.get("type-id", "")
            if key in seen or key not in self.corpus.types:
                return False
            seen.add(key)
            element = self.corpus.types[key][0]
        return self._is_emptied(element)


def _bases_as_members(record: Element) -> list[Element]:
    """libabigail 2.6 takes base classes that change places for harmless, unlike members."""
    members = []
    for base in record.iterfind("base-class[@layout-offset-in-bits]"):
        offset = base.attrib["layout-offset-in-bits"]
        if offset != "0" and base.get("is-virtual") != "yes":
            member = Element("data-member", {"access": "public", "layout-offset-in-bits": offset})
            fields = {"name": f"base_at_bit_{offset}", "type-id": base.get("type-id", "")}
            SubElement(member, "var-decl", fields)
            members.append(member)
    return members


def _as_export(declaration: Element, name: str | None) -> Element:
    copy = deepcopy(declaration)
    copy.attrib.pop("elf-symbol-id", None)
    if name:
        bare = name.partition("@")[0]
        copy.attrib.update({"elf-symbol-id": name, "mangled-name": bare})
        if not bare.startswith("_Z"):  # an alias goes by its own name
            copy.set("name", bare)
    return copy


def _symbol(export: str, kind: str) -> Element:
    name, _, version = export.partition("@")
    fields = {"name": name, "type": kind, "binding": "global-binding", "is-defined": "yes"}
    if version:
        fields |= {"version": version, "is-default-version": "no"}
    return Element("elf-symbol", fields, visibility="default-visibility")
