"""A symbol table. It is checked when it is read, and decoded only as far as a rule asks."""

import struct
import sys
from array import array
from collections.abc import Collection, Iterator, Mapping, Sequence, Set
from functools import cached_property
from itertools import repeat
from typing import NamedTuple

from linkmatrix.linkcheck.elf import SHT_SYMTAB, Elf
from linkmatrix.linkcheck.facts import Symbol
from linkmatrix.linkcheck.window import Unreadable, Window, string_at

STB_WEAK = 2
SHN_ABS = 0xFFF1
HIDDEN_VERSION = 0x8000
VISIBLE = (0, 3)  # default and protected
TYPES = {1: "object", 2: "function", 5: "object", 6: "tls", 10: "function"}

Row = tuple[int, int, int, int, int]  # name, binding and type, visibility, section, size
Reference = tuple[str, str | None]  # a name, and the version that is asked for


class Linkage(NamedTuple):
    """What the other tables of a linked file say of its symbols, by their indexes."""

    version_numbers: Sequence[int] = ()
    version_names: Mapping[int, str] = {}
    oldest_version: str | None = None
    used: Collection[int] | None = None  # named by a relocation; in an object, all may be
    copied: Collection[int] = ()  # a program's copies of libraries' variables


class Offers(NamedTuple):
    """What the exports answer to, as glibc chooses."""

    references: Set[Reference]
    unversioned: Set[str]  # these answer whichever version is asked for


class SymbolTable:
    def __init__(self, elf: Elf, table: Window, names: bytes, linkage: Linkage) -> None:
        self._order, self._is_wide = elf.order, elf.bits == 64
        self._table = table.read(0, table.size - table.size % symbol_size(elf))
        self._names, self._linkage = names, linkage
        self.size = table.size + len(names)
        offsets = array("I", self._table)[:: symbol_size(elf) // 4]
        if elf.order != ("<" if sys.byteorder == "little" else ">"):
            offsets.byteswap()
        # Names may overlap, so a corrupt table could otherwise unfold to gigabytes.
        _check_names(names, offsets, budget=16 * len(names) + 4 * table.size + (1 << 20))

    @cached_property
    def exports(self) -> tuple[Symbol, ...]:
        return tuple(self._symbol(*it) for it in self._exported())

    @cached_property
    def imports(self) -> tuple[Symbol, ...]:
        """Only what a relocation names is ever looked up."""
        used, copied = self._linkage.used, self._linkage.copied
        return tuple(
            self._symbol(name, row, number, copied=index in copied)
            for index, (row, number) in enumerate(self._rows())
            if (index in copied or (not row[3] and (used is None or index in used)))
            and row[1] >> 4
            and (name := string_at(self._names, row[0]))
        )

    @cached_property
    def wanted(self) -> frozenset[Reference]:
        return frozenset((it.name, it.version) for it in self.imports if not it.weak)

    @cached_property
    def offers(self) -> Offers:
        """A reference with no version takes the default version, or the library's oldest."""
        versions, oldest = self._linkage.version_names, self._linkage.oldest_version
        old = {number | HIDDEN_VERSION for number in versions if versions[number] == oldest}
        version_of = {**versions, **{key | HIDDEN_VERSION: it for key, it in versions.items()}}.get
        exported = self._exported()
        references: set[Reference] = {
            (name, None) for name, _, it in exported if it < HIDDEN_VERSION or it in old
        }
        references.update([(name, v) for name, _, it in exported if (v := version_of(it))])
        plain = {name for name, _, it in exported if it < HIDDEN_VERSION and not version_of(it)}
        return Offers(references, plain)

    def _exported(self) -> list[tuple[str, Row, int]]:
        """The hottest loop of a check, so it calls no function of ours."""
        names, versions, copied = self._names, self._linkage.version_names, self._linkage.copied
        return [
            (name, row, number)
            for index, (row, number) in enumerate(self._rows())
            if row[3] and row[1] >> 4 and row[2] & 3 in VISIBLE and index not in copied
            if (name := names[row[0] : names.find(0, row[0])].decode("utf-8", "backslashreplace"))
            # The linker adds a symbol for each version's own name.
            if row[3] != SHN_ABS or name != versions.get(number & ~HIDDEN_VERSION)
        ]

    def _rows(self) -> Iterator[tuple[Row, int]]:
        """Each with the number of its version."""
        rows: Iterator[Row]
        if self._is_wide:
            rows = struct.iter_unpack(f"{self._order}IBBH8xQ", self._table)
        else:
            narrow = struct.iter_unpack(f"{self._order}I4xIBBH", self._table)
            rows = ((name, info, other, part, size) for name, size, info, other, part in narrow)
        return zip(rows, self._linkage.version_numbers or repeat(1), strict=False)

    def _symbol(self, name: str, row: Row, number: int, *, copied: bool = False) -> Symbol:
        version = self._linkage.version_names.get(number & ~HIDDEN_VERSION)
        weak, kind = row[1] >> 4 == STB_WEAK, TYPES.get(row[1] & 15, "other")
        return Symbol(name, version, weak, kind, row[4], number < HIDDEN_VERSION, copied)


def symbol_size(elf: Elf) -> int:
    return 24 if elf.bits == 64 else 16


def read_object_symbols(elf: Elf) -> SymbolTable | None:
    """A stripped object has none."""
    section = elf.first_section(SHT_SYMTAB)
    if section is None:
        return None
    # Device code is found by the names of sections, and this one shows whether they are sound.
    if elf.name_of(section) != ".symtab":
        raise Unreadable("the names of its sections are corrupt")
    strings = elf.section_at(section.link)
    if strings is None:
        raise Unreadable("the symbol table has no string table")
    names = elf.contents(strings)
    return SymbolTable(elf, elf.contents(section), names.read(0, names.size), Linkage())


def _check_names(names: bytes, offsets: Sequence[int], budget: int) -> None:
    if not offsets:
        return
    string_at(names, max(offsets))  # if the last one has an end, all have
    # With an end in every block, no name is as long as two blocks, and none need be measured.
    block = budget // len(offsets) // 2
    if all(names.find(b"\0", at, at + block) >= 0 for at in range(0, len(names), block)):
        return
    for offset in offsets:
        budget -= names.find(b"\0", offset) - offset
        if budget < 0:
            raise Unreadable("the names of the symbol table are corrupt")
