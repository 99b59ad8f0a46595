"""A file's symbol table: what it exports, and what it leaves to others."""

import struct
import sys
from array import array
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import islice, repeat
from typing import NamedTuple
from weakref import WeakKeyDictionary

from linkmatrix.linkcheck.binary.elf import SHT_SYMTAB, Elf
from linkmatrix.linkcheck.binary.reader import BoundedReader, Unreadable, string_at

# Bindings: the high four bits of a symbol's `info`.
STB_LOCAL, STB_GLOBAL, STB_WEAK, STB_GNU_UNIQUE = 0, 1, 2, 10
SHN_UNDEF, SHN_ABS = 0, 0xFFF1
HIDDEN_VERSION = 0x8000
VISIBLE = (0, 3)  # default and protected
TYPES = {1: "object", 2: "function", 5: "object", 6: "tls", 10: "function"}

Row = tuple[int, int, int, int, int]  # name's offset, info, visibility, section, size
Reference = tuple[str, str | None]  # a name, and the version that is asked for


class Symbol(NamedTuple):
    name: str
    version: str | None = None
    weak: bool = False
    type: str = "other"  # function, object, tls or other
    size: int = 0
    default: bool = True  # false for name@VERSION, which only old binaries bind to
    unique: bool = False  # as gcc binds the variables of inline functions and templates

    @property
    def is_weak_cxx(self) -> bool:
        """Whether it may be one of the definitions that every user of a header makes."""
        return (self.weak or self.unique) and self.name.startswith("_Z")

    def __str__(self) -> str:
        return f"{self.name}@{self.version}" if self.version else self.name


class Linkage(NamedTuple):
    """What the other tables of a linked file say of its symbols, by their indexes."""

    version_numbers: Sequence[int] = ()
    version_names: Mapping[int, str] = {}
    oldest_version: str | None = None
    used: Collection[int] | None = None  # named by a relocation; in an object, all may be
    copied: Collection[int] = ()  # a program's copies of libraries' variables
    initial_exec: Collection[int] = ()  # thread-local, at an offset that is fixed at loading


class Offers(NamedTuple):
    """What the exports answer to, as glibc chooses."""

    references: set[Reference]
    unversioned: set[str]  # these answer whichever version is asked for


class SymbolTable:
    """It is checked when it is read, and decoded only as far as a rule asks."""

    def __init__(self, elf: Elf, table: BoundedReader, names: bytes, linkage: Linkage) -> None:
        self._order, self._is_wide = elf.order, elf.bits == 64
        self._table = table.read(0, table.size - table.size % symbol_size(elf))
        self._names, self._linkage = names, linkage
        self.size = table.size + len(names)
        self._shared: WeakKeyDictionary[SymbolTable, frozenset[str]] = WeakKeyDictionary()
        offsets = array("I", self._table)[:: symbol_size(elf) // 4]
        if elf.order != ("<" if sys.byteorder == "little" else ">"):
            offsets.byteswap()
        # Names may overlap, so a corrupt table could otherwise unfold to gigabytes.
        _check_names(names, offsets, budget=16 * len(names) + 4 * table.size + (1 << 20))

    @cached_property
    def exports(self) -> tuple[Symbol, ...]:
        return tuple(self._symbol(name, row, number) for name, row, number in self._exported())

    @cached_property
    def definitions(self) -> tuple[Symbol, ...]:
        """What an object offers to the linker, which takes hidden symbols too."""
        return tuple(
            self._symbol(string_at(self._names, row[0]), row, number)
            for row, number in self._rows()
            if row[3] != SHN_UNDEF and row[1] >> 4 != STB_LOCAL
        )

    @cached_property
    def imports(self) -> tuple[Symbol, ...]:
        """Only what a relocation names is ever looked up."""
        used, copied = self._linkage.used, self._linkage.copied
        imports = []
        for index, (row, number) in enumerate(self._rows()):
            name_at, info, _, section, _ = row
            is_looked_up = section == SHN_UNDEF and (used is None or index in used)
            if info >> 4 == STB_LOCAL or not (is_looked_up or index in copied):
                continue
            if name := string_at(self._names, name_at):
                imports.append(self._symbol(name, row, number))
        return tuple(imports)

    @cached_property
    def wanted(self) -> frozenset[Reference]:
        return frozenset((it.name, it.version) for it in self.imports if not it.weak)

    @cached_property
    def offers(self) -> Offers:
        """A reference with no version takes the default version, or the library's oldest."""
        versions, oldest = self._linkage.version_names, self._linkage.oldest_version
        offers = Offers(set(), set())
        for name, _, number in self._exported():
            version = versions.get(number & ~HIDDEN_VERSION)
            is_default = number < HIDDEN_VERSION
            if is_default or (version is not None and version == oldest):
                offers.references.add((name, None))
            if version:
                offers.references.add((name, version))
            elif is_default:
                offers.unversioned.add(name)
        return offers

    @cached_property
    def exports_by_name(self) -> dict[str, list[Symbol]]:
        by_name: dict[str, list[Symbol]] = {}
        for symbol in self.exports:
            by_name.setdefault(symbol.name, []).append(symbol)
        return by_name

    @cached_property
    def calls_dlopen(self) -> bool:
        """Itself, or through libltdl."""
        return any(it.name.startswith(("dlopen", "dlmopen", "lt_dlopen")) for it in self.imports)

    @cached_property
    def copies(self) -> tuple[Symbol, ...]:
        return self._at(self._linkage.copied)

    @cached_property
    def initial_exec(self) -> tuple[Symbol, ...]:
        """One with no name stands for the file's own variables that it does not export."""
        return self._at(self._linkage.initial_exec)

    def exports_any(self, *prefixes: bytes) -> bool:
        if not any(prefix in self._names for prefix in prefixes):
            return False  # without decoding the table
        starts = tuple(prefix.decode() for prefix in prefixes)
        return any(name.startswith(starts) for name, _, _ in self._exported())

    def strong_in_both(self, other: "SymbolTable") -> frozenset[str]:
        """The names for which a reference to the other's definition would take this one's."""
        if other not in self._shared:
            shared = set()
            for name in self._strong.keys() & other._strong.keys():
                mine, theirs = self._strong[name], other._strong[name]
                if mine == theirs or mine is None or theirs is None:
                    shared.add(name)
            self._shared[other] = frozenset(shared)
        return self._shared[other]

    @cached_property
    def _strong(self) -> dict[str, str | None]:
        """Each with its default version. What every user of a header defines is left out."""
        strong = {}
        for name, row, number in self._exported():
            binding, kind = divmod(row[1], 16)
            is_common_block = TYPES.get(kind) == "object" and name.endswith("_")  # of Fortran
            if binding == STB_GLOBAL and number < HIDDEN_VERSION and not is_common_block:
                strong[name] = self._linkage.version_names.get(number)
        return strong

    def _at(self, indexes: Collection[int]) -> tuple[Symbol, ...]:
        rows = islice(enumerate(self._rows()), max(indexes, default=-1) + 1)
        return tuple(
            self._symbol(string_at(self._names, row[0]), row, number)
            for index, (row, number) in rows
            if index in indexes
        )

    def _exported(self) -> Iterator[tuple[str, Row, int]]:
        """The hottest loop of a check, so it calls no function of ours."""
        names, versions, copied = self._names, self._linkage.version_names, self._linkage.copied
        for index, (row, number) in enumerate(self._rows()):
            name_at, info, visibility, section, _ = row
            if section == SHN_UNDEF or index in copied:
                continue
            if info >> 4 == STB_LOCAL or visibility & 3 not in VISIBLE:
                continue
            name = names[name_at : names.find(0, name_at)].decode("utf-8", "backslashreplace")
            # The linker adds a symbol for each version's own name.
            if name and (section != SHN_ABS or name != versions.get(number & ~HIDDEN_VERSION)):
                yield name, row, number

    def _rows(self) -> Iterator[tuple[Row, int]]:
        """Each with the number of its version."""
        rows: Iterator[Row]
        if self._is_wide:
            rows = struct.iter_unpack(f"{self._order}IBBH8xQ", self._table)
        else:
            narrow = struct.iter_unpack(f"{self._order}I4xIBBH", self._table)
            rows = ((name, info, other, part, size) for name, size, info, other, part in narrow)
        return zip(rows, self._linkage.version_numbers or repeat(1), strict=False)

    def _symbol(self, name: str, row: Row, number: int) -> Symbol:
        _, info, _, _, size = row
        version = self._linkage.version_names.get(number & ~HIDDEN_VERSION)
        kind = TYPES.get(info & 15, "other")
        is_weak, is_unique = info >> 4 == STB_WEAK, info >> 4 == STB_GNU_UNIQUE
        return Symbol(name, version, is_weak, kind, size, number < HIDDEN_VERSION, is_unique)


def symbol_size(elf: Elf) -> int:
    return 24 if elf.bits == 64 else 16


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
