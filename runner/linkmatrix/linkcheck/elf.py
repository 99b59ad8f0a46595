"""The headers of an ELF file, and windows on its sections and segments."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from linkmatrix.linkcheck.window import Unreadable, Window, string_at, text

MAGIC = b"\x7fELF"
ET_REL, ET_EXEC, ET_DYN, ET_CORE = 1, 2, 3, 4
PT_LOAD, PT_DYNAMIC, PT_INTERP, PT_GNU_STACK = 1, 2, 3, 0x6474E551
PF_X, PF_W = 1, 2
SHT_NULL, SHT_SYMTAB, SHT_NOBITS = 0, 2, 8
SHN_XINDEX = 0xFFFF
STB_LOCAL, STB_GLOBAL, STB_WEAK = 0, 1, 2
MACHINES = {
    (3, 32, "<"): "i386",
    (21, 64, "<"): "ppc64le",
    (21, 64, ">"): "ppc64",
    (40, 32, "<"): "arm",
    (62, 32, "<"): "x32",
    (62, 64, "<"): "x86_64",
    (183, 64, "<"): "aarch64",
    (190, 64, "<"): "cuda",
    (224, 64, "<"): "amdgpu",
}


class Segment(NamedTuple):
    type: int
    flags: int
    offset: int
    address: int
    size: int  # in the file


class Section(NamedTuple):
    name: str
    type: int
    flags: int
    address: int
    offset: int
    size: int
    link: int


class RawSymbol(NamedTuple):
    name: str
    binding: int
    type: int
    visibility: int
    section: int  # 0 where it is undefined
    value: int
    size: int


class Elf:
    """Valid while its window's file is open. Whatever is out of bounds raises `Unreadable`."""

    def __init__(self, window: Window) -> None:
        self.window = window
        magic, width, order = window.unpack("4sBB", 0)
        if magic != MAGIC or width not in (1, 2) or order not in (1, 2):
            raise Unreadable("the ELF header is corrupt")
        self.bits: int = 32 * width
        self.order = "<" if order == 1 else ">"
        self.word = "Q" if self.bits == 64 else "I"
        header = window.unpack(f"{self.order}HHI3{self.word}I6H", 16)
        self.type: int = header[0]
        self.machine = MACHINES.get((header[1], self.bits, self.order), f"machine {header[1]}")
        self.segments = self._segments(header[4], header[8], header[9])
        self.sections = self._sections(header[5], header[10], header[11], header[12])

    def contents(self, part: Section | Segment) -> Window:
        return self.window.part(part.offset, part.size) if part.size else self.window.part(0, 0)

    def sections_named(self, name: str) -> list[Section]:
        """Those that have bytes in the file. None where the section headers were removed."""
        return [s for s in self.sections if s.name == name and s.type != SHT_NOBITS]

    def segment(self, kind: int) -> Segment | None:
        """The last of its kind, which is the one that the loader heeds."""
        return next((s for s in reversed(self.segments) if s.type == kind), None)

    @cached_property
    def loadable(self) -> tuple[Segment, ...]:
        return tuple(s for s in self.segments if s.type == PT_LOAD)

    def at_address(self, address: int) -> Window:
        """From a virtual address to the end of the loadable segment that holds it."""
        for segment in self.loadable:
            skip = address - segment.address
            if 0 <= skip < segment.size:
                return self.window.part(segment.offset + skip, segment.size - skip)
        raise Unreadable(f"the address {address:#x} lies in no loadable segment")

    def symtab(self) -> Iterator[RawSymbol]:
        """Every symbol of `.symtab`, local ones too. A stripped file has none."""
        for section in self.sections:
            if section.type == SHT_SYMTAB:
                if section.link >= len(self.sections):
                    raise Unreadable("the symbol table has no string table")
                names = self.contents(self.sections[section.link])
                yield from self.symbols(self.contents(section), names.read(0, names.size))
                return

    def symbols(self, table: Window, names: bytes) -> Iterator[RawSymbol]:
        if self.bits == 64:
            rows = table.records(f"{self.order}IBBHQQ")
        else:
            narrow = table.records(f"{self.order}IIIBBH")
            rows = ((row[0], *row[3:], *row[1:3]) for row in narrow)
        # Names may overlap, so a corrupt table could otherwise unfold to gigabytes.
        budget = 16 * len(names) + 4 * table.size + (1 << 20)
        for offset, info, other, section, value, size in rows:
            name = string_at(names, offset)
            budget -= len(name)
            if budget < 0:
                raise Unreadable("the names of the symbol table are corrupt")
            yield RawSymbol(name, info >> 4, info & 15, other & 3, section, value, size)

    def _segments(self, offset: int, width: int, count: int) -> tuple[Segment, ...]:
        if not count:
            return ()
        if width != (56 if self.bits == 64 else 32):
            raise Unreadable("the program headers are corrupt")
        table = self.window.part(offset, width * count)
        if self.bits == 64:
            rows = table.records(f"{self.order}IIQQ8xQ16x")
            return tuple(Segment(*row) for row in rows)
        rows = table.records(f"{self.order}III4xI4xI4x")
        return tuple(Segment(row[0], row[4], *row[1:4]) for row in rows)

    def _sections(self, offset: int, width: int, count: int, names: int) -> tuple[Section, ...]:
        if not offset or not (width or count):
            return ()
        if width != (64 if self.bits == 64 else 40):
            raise Unreadable("the section headers are corrupt")
        layout = f"{self.order}II4{self.word}I{20 if self.bits == 64 else 12}x"
        # Numbers too large for the header are kept in the first section.
        first = self.window.unpack(layout, offset)
        rows = list(self.window.part(offset, width * (count or first[5])).records(layout))
        names = first[6] if names == SHN_XINDEX else names
        if not names:
            return ()
        if names >= len(rows):
            raise Unreadable("the section names are missing")
        table = self.window.read(rows[names][4], rows[names][5])
        # Only short names are ever asked for, and long ones may overlap without bound.
        titles = (table[row[0] : row[0] + 256].partition(b"\0")[0] for row in rows)
        listed = [Section(text(it), *row[1:]) for it, row in zip(titles, rows, strict=True)]
        # The first is no section, and patchelf may leave rubbish in it.
        sections = (Section("", SHT_NULL, 0, 0, 0, 0, 0), *listed[1:])
        for section in sections:
            if section.type not in (SHT_NULL, SHT_NOBITS):
                self.contents(section)
        return sections
