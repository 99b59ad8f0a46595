"""Reads the types in what `readelf --debug-dump=info` prints, a compilation unit at a time."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

RECORDS = ("structure_type", "class_type", "union_type")
_ENTRY = re.compile(r" *<(\d+)><([0-9a-f]+)>: Abbrev Number: \d+ \(DW_TAG_(\w+)")
_ATTRIBUTE = re.compile(r" *<\w+> +DW_AT_(\w+) *: (?:\((?:alt )?ind[^)]*\): )?(.*)")
_REFERENCE = re.compile(r"<(?:0x)?([0-9a-f]+)>")


@dataclass(slots=True, eq=False)
class Entry:
    tag: str
    parent: "Entry | None" = None
    attributes: dict[str, str] = field(default_factory=dict)
    children: list["Entry"] = field(default_factory=list)
    type: "Entry | None" = None  # None for void, and for one in another unit

    @property
    def name(self) -> str:
        return self.attributes.get("name", "")

    @property
    def full_name(self) -> str:
        names = []
        entry: Entry | None = self
        while entry and entry.parent:
            names.append(entry.name)
            entry = entry.parent
        return "::".join(filter(None, reversed(names)))

    def number(self, attribute: str) -> int:
        """0 if it is absent."""
        found = re.match(r"0x[0-9a-f]+|[1-9]\d*", self.attributes.get(attribute, ""))
        return int(found[0], 0) if found else 0


def units(lines: Iterable[str]) -> Iterator[list[Entry]]:
    entries: dict[str, Entry] = {}  # by offset
    path: list[Entry] = []
    for line in lines:
        if found := _ATTRIBUTE.match(line):
            if path:
                path[-1].attributes[found[1]] = found[2].rstrip()
        elif found := _ENTRY.match(line):
            del path[int(found[1]) :]
            if not path:
                yield _linked(entries)
                entries = {}
            entry = entries[found[2]] = Entry(found[3], path[-1] if path else None)
            if entry.parent:
                entry.parent.children.append(entry)
            path.append(entry)
    yield _linked(entries)


def _linked(entries: dict[str, Entry]) -> list[Entry]:
    for entry in entries.values():
        if found := _REFERENCE.match(entry.attributes.get("type", "")):
            entry.type = entries.get(found[1])
    return list(entries.values())
