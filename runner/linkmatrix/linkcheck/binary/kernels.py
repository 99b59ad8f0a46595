"""The kernels in a file's cubins: a digest of each one's machine code, and what it takes."""

import hashlib
import re
import struct
from collections.abc import Iterator
from typing import NamedTuple

from linkmatrix.linkcheck.binary.compression import unpack
from linkmatrix.linkcheck.binary.elf import ELF_MAGIC, ET_DYN, ET_EXEC, SHT_SYMTAB, Elf
from linkmatrix.linkcheck.binary.fatbin import read_cubins
from linkmatrix.linkcheck.binary.reader import Unreadable, open_reader, string_at

MAX_BYTES = 8 << 30  # of one file's cubins, unpacked
# Attributes in .nv.info. Each is a function's index in the symbol table, and a number.
WITH_VALUE, FRAME_SIZE, STACK_SIZE, REGISTERS = 4, 0x11, 0x12, 0x2F
UNKNOWN_STACK = 0xFFFFFFFF  # of a recursive function

# nvcc makes internal names unique with a hash of the source's path, and at times a process id.
_INTERNAL_SCOPE = re.compile(r"(?<!\d)(\d{1,4})(_GLOBAL__N_|_INTERNAL_)")
_STATIC_PREFIX = re.compile(r"__nv_static_(\d{1,4})_")


class Kernel(NamedTuple):
    """Or a device function that was not inlined."""

    name: str
    architecture: str
    digest: str
    registers: int
    stack: int
    local: int


class _Section(NamedTuple):
    name_offset: int
    type: int
    offset: int
    size: int
    link: int


def read_kernels(local: str) -> list[Kernel]:
    """Empty for a file that is no program or shared library."""
    with open_reader(local) as reader:
        if reader.head(4) != ELF_MAGIC:
            return []
        elf = Elf(reader)
        if elf.type not in (ET_EXEC, ET_DYN) or (elf.bits, elf.order) != (64, "<"):
            return []
        kernels: list[Kernel] = []
        budget = MAX_BYTES
        for entry in read_cubins(elf):
            assert entry.image
            if (budget := budget - entry.unpacked_size) < 0:
                raise Unreadable(f"its cubins hold more than {MAX_BYTES >> 30} GiB, the limit")
            cubin = entry.payload.read(0, entry.payload.size)
            if not cubin.startswith(ELF_MAGIC):
                cubin = unpack(cubin[: entry.packed_size], entry.unpacked_size)
            try:
                kernels += _kernels(cubin, str(entry.image.architecture))
            except (struct.error, IndexError, OverflowError):
                raise Unreadable(f"its {entry.image.architecture} code is corrupt") from None
        return kernels


def stable_name(name: str) -> str:
    """The mangled name, the same in whichever folder it was compiled."""
    if static := _STATIC_PREFIX.match(name):
        name = name[static.end() + int(static[1]) + 1 :]
    parts, at = [], 0
    while found := _INTERNAL_SCOPE.search(name, at):
        parts += [name[at : found.start()], "12_GLOBAL__N_1"]
        at = max(found.start(2) + int(found[1]), found.end())
    return "".join([*parts, name[at:]])


def _kernels(cubin: bytes, architecture: str) -> Iterator[Kernel]:
    sections, symbols = _tables(cubin)
    attributes = _attributes(_contents(cubin, sections.get(".nv.info")), symbols)
    room = len(cubin)
    for title, section in sections.items():
        if not title.startswith(".text."):
            continue
        name = title.removeprefix(".text.")
        # The compiler moves a kernel's own constants to bank 2.
        code = _contents(cubin, section) + _contents(cubin, sections.get(f".nv.constant2.{name}"))
        if (room := room - len(code)) < 0:
            raise Unreadable("the sections of a cubin overlap")
        stack = attributes.get((name, STACK_SIZE), UNKNOWN_STACK)
        local = sections.get(f".nv.local.{name}")
        yield Kernel(
            stable_name(name),
            architecture,
            hashlib.sha256(code).hexdigest(),
            registers=attributes.get((name, REGISTERS), 0),
            stack=attributes.get((name, FRAME_SIZE), 0) if stack == UNKNOWN_STACK else stack,
            local=local.size if local else 0,
        )


def _tables(cubin: bytes) -> tuple[dict[str, _Section], list[str]]:
    """Sections by name, and the symbols' names. `Elf` would refuse a cubin's own section types."""
    start, count, names_at = struct.unpack_from("<Q12xHH", cubin, 40)
    layout = struct.Struct("<II16xQQI20x")
    first = _Section(*layout.unpack_from(cubin, start))
    table = cubin[start : start + layout.size * (count or first.size)]
    rows = [_Section(*row) for row in layout.iter_unpack(table)]
    titles = _contents(cubin, rows[first.link if names_at == 0xFFFF else names_at])
    sections = dict(zip(_names(titles, [row.name_offset for row in rows]), rows, strict=True))
    symbols = next((row for row in rows if row.type == SHT_SYMTAB), None)
    if symbols is None:
        return sections, []
    offsets = [offset for (offset,) in struct.iter_unpack("<I20x", _contents(cubin, symbols))]
    return sections, list(_names(_contents(cubin, rows[symbols.link]), offsets))


def _names(table: bytes, offsets: list[int]) -> Iterator[str]:
    room = 16 * len(table) + (1 << 20)  # names may overlap, so a corrupt table could unfold
    for offset in offsets:
        name = string_at(table, offset)
        if (room := room - len(name)) < 0:
            raise Unreadable("the names in a cubin are corrupt")
        yield name


def _contents(cubin: bytes, section: _Section | None) -> bytes:
    return cubin[section.offset : section.offset + section.size] if section else b""


def _attributes(info: bytes, symbols: list[str]) -> dict[tuple[str, int], int]:
    """Values by function and attribute."""
    found, at = {}, 0
    while at < len(info):
        form, attribute, size = struct.unpack_from("<BBH", info, at)
        at += 4
        if form == WITH_VALUE:
            if attribute in (FRAME_SIZE, STACK_SIZE, REGISTERS):
                index, value = struct.unpack_from("<II", info, at)
                found[symbols[index], attribute] = value
            at += size
    return found
