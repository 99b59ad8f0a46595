"""The dynamic section and the symbol table, read as the loader does: with no section header."""

import struct
import sys
from array import array
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import repeat
from typing import NamedTuple

from linkmatrix.linkcheck.binary.elf import PT_DYNAMIC, SHT_SYMTAB, Elf
from linkmatrix.linkcheck.binary.reader import BoundedReader, Unreadable, string_at

STB_LOCAL, STB_WEAK = 0, 2  # bindings: the high four bits of a symbol's `info`
SHN_UNDEF, SHN_ABS = 0, 0xFFF1
HIDDEN_VERSION = 0x8000
VISIBLE = (0, 3)  # default and protected
TYPES = {1: "object", 2: "function", 5: "object", 6: "tls", 10: "function"}

Row = tuple[int, int, int, int, int]  # name's offset, info, visibility, section, size
Reference = tuple[str, str | None]  # a name, and the version that is asked for

# The tags of the dynamic section, which elf.h spells DT_NEEDED and so on.
NEEDED, PLTRELSZ, HASH, STRTAB, SYMTAB, RELA, RELASZ, STRSZ = 1, 2, 4, 5, 6, 7, 8, 10
SONAME, RPATH, REL, RELSZ, PLTREL, JMPREL, RUNPATH = 14, 15, 17, 18, 20, 23, 29
GNU_HASH, VERSYM, RELACOUNT, FLAGS_1 = 0x6FFFFEF5, 0x6FFFFFF0, 0x6FFFFFF9, 0x6FFFFFFB
VERDEF, VERNEED = 0x6FFFFFFC, 0x6FFFFFFE
DF_1_NOOPEN, DF_1_NODEFLIB, DF_1_PIE = 0x40, 0x800, 0x8000000
MAX_ENTRIES = 0x8000  # of the dynamic section, and of each version table
COPY_RELOCATION = {"x86_64": 5, "i386": 5, "aarch64": 1024, "ppc64le": 19, "ppc64": 19, "arm": 20}


class Symbol(NamedTuple):
    name: str
    version: str | None = None
    weak: bool = False
    type: str = "other"  # function, object, tls or other
    size: int = 0
    default: bool = True  # false for name@VERSION, which only old binaries bind to

    def __str__(self) -> str:
        return f"{self.name}@{self.version}" if self.version else self.name


class VersionNeed(NamedTuple):
    library: str
    version: str
    weak: bool = False


class Linkage(NamedTuple):
    """What the other tables of a linked file say of its symbols, by their indexes."""

    version_numbers: Sequence[int] = ()
    version_names: Mapping[int, str] = {}
    oldest_version: str | None = None
    used: Collection[int] | None = None  # named by a relocation; in an object, all may be
    copied: Collection[int] = ()  # a program's copies of libraries' variables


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
        offsets = array("I", self._table)[:: symbol_size(elf) // 4]
        if elf.order != ("<" if sys.byteorder == "little" else ">"):
            offsets.byteswap()
        # Names may overlap, so a corrupt table could otherwise unfold to gigabytes.
        _check_names(names, offsets, budget=16 * len(names) + 4 * table.size + (1 << 20))

    @cached_property
    def exports(self) -> tuple[Symbol, ...]:
        return tuple(self._symbol(name, row, number) for name, row, number in self._exported())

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
        return Symbol(name, version, info >> 4 == STB_WEAK, kind, size, number < HIDDEN_VERSION)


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


class Dynamic:
    def __init__(self, elf: Elf) -> None:
        self._elf = elf
        self._tags: dict[int, list[int]] = defaultdict(list)
        if segment := elf.segment(PT_DYNAMIC):
            entries = elf.contents(segment).records(f"{elf.order}2{elf.word}")
            for _, (tag, value) in zip(range(MAX_ENTRIES), entries, strict=False):
                if not tag:
                    break
                self._tags[tag].append(value)
            else:
                raise Unreadable("the dynamic section has no end")
            if not (self.value(STRTAB) and self.value(SYMTAB)):
                raise Unreadable("the dynamic section names no symbol table")
        size = self.value(STRSZ)
        self._names = elf.at_address(self.value(STRTAB)).read(0, size) if size else b""
        self._defined = self._version_definitions()
        self._needed = self._version_needs()
        self.versions = tuple(name for _, name in sorted(self._defined.items()))
        self.version_needs = tuple(self._needed.values())

    def value(self, tag: int) -> int:
        return self._tags[tag][-1] if self._tags[tag] else 0

    def strings(self, tag: int) -> tuple[str, ...]:
        return tuple(self._name(offset) for offset in self._tags[tag])

    def folders(self, tag: int) -> tuple[str, ...]:
        return tuple(string_at(self._names, self.value(tag)).split(":")) if self._tags[tag] else ()

    def symbols(self) -> SymbolTable | None:
        elf = self._elf
        if not self.value(SYMTAB):
            return None
        used, copied = self._relocated()
        count = max(self._hashed_count(), max(used, default=0) + 1)
        table = elf.at_address(self.value(SYMTAB)).part(0, count * symbol_size(elf))
        numbers: tuple[int, ...] = ()
        if self.value(VERSYM):
            numbers = elf.at_address(self.value(VERSYM)).unpack(f"{elf.order}{count}H", 0)
        names = {**self._defined, **{key: need.version for key, need in self._needed.items()}}
        linkage = Linkage(numbers, names, next(iter(self.versions), None), used, copied)
        return SymbolTable(elf, table, self._names, linkage)

    def _name(self, offset: int) -> str:
        name = string_at(self._names, offset)
        if len(name) > 4096:
            raise Unreadable("the name of a library or a version is longer than any path")
        return name

    def _relocated(self) -> tuple[set[int], set[int]]:
        """The indexes of the symbols that relocations name, and of those that are copied."""
        elf = self._elf
        word = elf.bits // 8
        shift = 32 if elf.bits == 64 else 8
        infos: set[tuple[int, ...]] = set()
        for tag, size, words, relative in (
            (RELA, RELASZ, 3, self.value(RELACOUNT)),  # the relative ones, first, name no symbol
            (REL, RELSZ, 2, 0),
            (JMPREL, PLTRELSZ, 3 if self.value(PLTREL) == RELA else 2, 0),
        ):
            if self.value(size):
                skip = relative * words * word
                table = elf.at_address(self.value(tag)).part(skip, self.value(size) - skip)
                infos.update(table.records(f"{elf.order}{word}x{elf.word}{(words - 2) * word}x"))
        relocations = [divmod(info, 1 << shift) for (info,) in infos]
        used = {index for index, kind in relocations if kind}
        copied = {index for index, kind in relocations if kind == COPY_RELOCATION.get(elf.machine)}
        return used, copied

    def _hashed_count(self) -> int:
        """Nothing states the length of the symbol table; it follows from the hash table."""
        elf = self._elf
        if not self.value(GNU_HASH):
            if not self.value(HASH):
                return 0
            return int(elf.at_address(self.value(HASH)).unpack(f"{elf.order}I", 4)[0])
        table = elf.at_address(self.value(GNU_HASH))
        buckets, first, bloom = table.unpack(f"{elf.order}3I", 0)
        start = 16 + bloom * elf.bits // 8
        (last,) = max(table.part(start, 4 * buckets).records(f"{elf.order}I"), default=(0,))
        if last < first or not last:
            return int(first)
        chain = start + 4 * (buckets + last - first)
        links = table.part(chain, min(table.size - chain, 4 * MAX_ENTRIES))
        for length, (link,) in enumerate(links.records(f"{elf.order}I"), 1):
            if link & 1:
                return int(last + length)
        raise Unreadable("a chain of the symbol hash table has no end")

    def _version_definitions(self) -> dict[int, str]:
        if not self.value(VERDEF):
            return {}
        table, order = self._elf.at_address(self.value(VERDEF)), self._elf.order
        found, at = {}, 0
        for _ in range(MAX_ENTRIES):
            flags, number, names, step = table.unpack(f"{order}2xHH6xII", at)
            if not flags & 1:  # the base entry names the file itself
                found[number] = self._name(table.unpack(f"{order}I", at + names)[0])
            if not step:
                return found
            at += step
        raise Unreadable("the version definitions have no end")

    def _version_needs(self) -> dict[int, VersionNeed]:
        if not self.value(VERNEED):
            return {}
        table, order = self._elf.at_address(self.value(VERNEED)), self._elf.order
        found, at, entry = {}, 0, 0  # a library's record, and the offset of one of its versions
        for _ in range(MAX_ENTRIES):
            library, first, step = table.unpack(f"{order}4xIII", at)
            flags, number, name, more = table.unpack(f"{order}4xHHII", at + first + entry)
            need = VersionNeed(self._name(library), self._name(name), weak=bool(flags & 2))
            found[number & ~HIDDEN_VERSION] = need
            if more:
                entry += more
            elif step:
                at, entry = at + step, 0
            else:
                return found
        raise Unreadable("the version needs have no end")
