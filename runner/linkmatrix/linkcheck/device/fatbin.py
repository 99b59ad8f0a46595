"""Fatbins: the containers, one for each CUDA source file, of its code for each architecture."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, NamedTuple

from linkmatrix.linkcheck.device.architectures import Architecture
from linkmatrix.linkcheck.device.memory import addresses_of, read_pointers
from linkmatrix.linkcheck.elf import ET_REL, MAGIC, PF_W, Elf
from linkmatrix.linkcheck.window import CHUNK, Unreadable, Window

FATBIN_MAGIC, WRAPPER_MAGIC = 0xBA55ED50, 0x466243B1
PLAIN_WRAPPER, DEVICE_LINK_WRAPPER = 1, 2
FORMS = {1: "compute", 2: "sm", 8: "lto"}
SUFFIX_A, SUFFIX_F = 0x100000, 0x200000
MIN_ENTRY_HEADER = 64
MAX_ENTRIES = 500_000
# PTX with no declaration is three directives of about 70 bytes; the least kernel adds 30 more.
MAX_EMPTY_PTX = 88
CODE_OR_DATA = (".text.", ".nv.global", ".nv.constant")

# `relocatable` code (nvcc -rdc) goes into a device link, and `linked` code comes out of one.
Role = Literal["whole", "relocatable", "linked"]


class Image(NamedTuple):
    architecture: Architecture
    version: tuple[int, int]  # of the PTX language, or of the cubin format


@dataclass(frozen=True, slots=True)
class Fatbin:
    images: tuple[Image, ...]
    role: Role
    empty: bool  # known to hold no kernel and no variable, like the one that nvcc's link adds
    example: str | None = None  # one of its functions, where it is not compressed

    @property
    def architectures(self) -> list[Architecture]:
        return sorted({image.architecture for image in self.images})


class _Entry(NamedTuple):
    image: Image | None  # None for a kind that is not code
    payload: Window
    unpacked_size: int


def read_fatbins(elf: Elf) -> tuple[Fatbin, ...]:
    fatbins, budget = [], MAX_ENTRIES
    for body, role in _in_sections(elf) if elf.sections else _behind_wrappers(elf):
        entries = []
        budget -= 1
        for entry in _entries(body):
            entries.append(entry)
            budget -= 1
            if budget < 0:
                break
        if budget < 0:
            raise Unreadable(f"its fatbins hold more than {MAX_ENTRIES} entries")
        images = tuple(entry.image for entry in entries if entry.image)
        fatbins.append(Fatbin(images, role, *_look_inside(entries)))
    return tuple(fatbins)


def _in_sections(elf: Elf) -> Iterator[tuple[Window, Role]]:
    for section in elf.sections_named("__nv_relfatbin"):
        for _, body in _in_a_row(elf.contents(section)):
            yield body, "relocatable"
    sections = elf.sections_named(".nv_fatbin")
    linked = _device_linked_addresses(elf) if sections else set()
    for section in sections:
        for offset, body in _in_a_row(elf.contents(section)):
            yield body, "linked" if section.address + offset in linked else "whole"


def _device_linked_addresses(elf: Elf) -> set[int]:
    sections = elf.sections_named(".nvFatBinSegment")
    found = addresses_of(elf, sections, struct.pack("<II", WRAPPER_MAGIC, DEVICE_LINK_WRAPPER))
    if elf.type == ET_REL:
        # An object has no addresses yet; that of a device link holds one fatbin and one wrapper.
        return {0} if found and [section.size for section in sections] == [24] else set()
    return set(read_pointers(elf, [address + 8 for address in found]).values())


def _behind_wrappers(elf: Elf) -> Iterator[tuple[Window, Role]]:
    """With no section headers, go the runtime's way: each fatbin is registered by a wrapper."""
    data = [segment for segment in elf.loadable if segment.flags & PF_W]
    roles: dict[int, Role] = {PLAIN_WRAPPER: "whole", DEVICE_LINK_WRAPPER: "linked"}
    for version, role in roles.items():
        found = addresses_of(elf, data, struct.pack("<II", WRAPPER_MAGIC, version))
        pointers = read_pointers(elf, [address + 8 for address in found if address % 8 == 0])
        for address in sorted(set(pointers.values()) - {0}):
            yield _body(elf.at_address(address), 0), role


def _in_a_row(section: Window) -> Iterator[tuple[int, Window]]:
    offset = _skip_padding(section, 0)
    while offset < section.size:
        body = _body(section, offset)
        yield offset, body
        offset = _skip_padding(section, body.start - section.start + body.size)


def _skip_padding(section: Window, offset: int) -> int:
    step = 64
    while offset < section.size:
        data = section.read(offset, min(step, section.size - offset))
        rest = data.lstrip(b"\0")
        offset += len(data) - len(rest)
        if rest:
            break
        step = min(2 * step, CHUNK)
    return offset


def _body(window: Window, offset: int) -> Window:
    magic, _, header_size, size = window.unpack("<IHHQ", offset)
    if magic != FATBIN_MAGIC or header_size < 16 or offset + header_size + size > window.size:
        raise Unreadable(f"the fatbin at offset {window.start + offset} is corrupt")
    return window.part(offset + header_size, size)


def _entries(body: Window) -> Iterator[_Entry]:
    offset = 0
    while offset < body.size:
        kind, header_size, size, minor, major, number, flags, unpacked = body.unpack(
            "<H2xIQ8xHHI8xQ8xQ", offset
        )
        if header_size < MIN_ENTRY_HEADER or offset + header_size + size > body.size:
            raise Unreadable(f"the fatbin entry at offset {body.start + offset} is corrupt")
        suffix = "a" if flags & SUFFIX_A else "f" if flags & SUFFIX_F else ""
        image = _image(FORMS[kind], number, suffix, major, minor) if kind in FORMS else None
        yield _Entry(image, body.part(offset + header_size, size), unpacked or size)
        offset += header_size + size


@lru_cache(maxsize=1024)  # a large library repeats a few images many thousands of times
def _image(form: str, number: int, suffix: str, major: int, minor: int) -> Image:
    if not 10 <= number <= 999:
        raise Unreadable(f"a fatbin entry names the impossible architecture {number}")
    return Image(Architecture(number, form, suffix), (major, minor))


def _look_inside(entries: list[_Entry]) -> tuple[bool, str | None]:
    """Whether a fatbin is empty, and one of its functions. What is compressed counts as full."""
    cubins = [entry for entry in entries if _form(entry) == "sm"]
    for entry in cubins:
        names = _section_names(entry.payload)
        if names is None:
            return False, None
        if any(name.startswith(CODE_OR_DATA) for name in names):
            functions = (name[6:206] for name in names if name.startswith(".text."))
            return False, next(functions, None)
    if cubins:
        return True, None
    return all(_form(e) == "compute" and e.unpacked_size <= MAX_EMPTY_PTX for e in entries), None


def _form(entry: _Entry) -> str | None:
    return entry.image.architecture.form if entry.image else None


def _section_names(cubin: Window) -> list[str] | None:
    if cubin.head(4) != MAGIC:
        return None
    try:
        return [section.name for section in Elf(cubin).sections] or None
    except Unreadable:
        # Cubins have section types of their own, whose sizes need not lie within the file.
        return None
