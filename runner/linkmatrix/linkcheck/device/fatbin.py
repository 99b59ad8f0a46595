"""Fatbins: the containers, one for each CUDA source file, of its code for each architecture."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Literal, NamedTuple

from linkmatrix.linkcheck.device import wrappers
from linkmatrix.linkcheck.device.architectures import Architecture
from linkmatrix.linkcheck.device.images import Image, entries, look_inside
from linkmatrix.linkcheck.elf import ET_REL, Elf
from linkmatrix.linkcheck.window import CHUNK, Unreadable, Window

FATBIN_MAGIC = 0xBA55ED50
MAX_ENTRIES = 500_000

# `relocatable` code (nvcc -rdc) goes into a device link, and `linked` code comes out of one.
Role = Literal["whole", "relocatable", "linked"]
SECTIONS: dict[str, Role] = {"__nv_relfatbin": "relocatable", ".nv_fatbin": "whole"}


class Fatbin(NamedTuple):
    images: tuple[Image, ...]
    role: Role
    empty: bool  # known to hold no kernel and no variable, like the one that nvcc's link adds
    example: str | None = None  # one of its functions, where it is not compressed

    @property
    def architectures(self) -> list[Architecture]:
        return sorted({image.architecture for image in self.images})


def read_fatbins(elf: Elf, uses_runtime: bool) -> tuple[Fatbin, ...]:
    fatbins, budget = [], MAX_ENTRIES
    for body, role in _of_object(elf) if elf.type == ET_REL else _of_linked(elf, uses_runtime):
        found = list(islice(entries(body), budget))
        budget -= 1 + len(found)
        if budget < 0:
            raise Unreadable(f"its fatbins hold more than {MAX_ENTRIES} entries")
        images = tuple(entry.image for entry in found if entry.image)
        fatbins.append(Fatbin(images, role, *look_inside(found)))
    return tuple(fatbins)


def _of_object(elf: Elf) -> Iterator[tuple[Window, Role]]:
    count, is_link = wrappers.count_in_object(elf)
    for address, body, role in _in_sections(elf):
        count -= 1
        yield body, "linked" if is_link and role == "whole" and not address else role
    if count > 0:
        raise Unreadable("it registers a fatbin that it does not hold")


def _of_linked(elf: Elf, uses_runtime: bool) -> Iterator[tuple[Window, Role]]:
    """The runtime finds each fatbin by its wrapper, whatever the section headers say."""
    sections = elf.stored(".nv_fatbin")
    left = wrappers.registered(elf, search=uses_runtime or bool(sections) or not elf.has_sections)
    has_link, has_inputs = wrappers.DEVICE_LINK in left.values(), False
    for address, body, role in _in_sections(elf):
        kind = left.pop(address, None)
        has_inputs |= role == "relocatable"
        # Beside inputs, a fatbin that nothing registers is a link's that has lost its wrapper.
        is_link = kind == wrappers.DEVICE_LINK or (has_inputs and not has_link and not kind)
        yield body, "linked" if is_link and role == "whole" else role
    for address, kind in left.items():
        if kind == wrappers.DEVICE_LINK:
            yield _at(elf, address), "linked"
        elif has_link and sections and not 0 <= address - sections[0].address < sections[0].size:
            with suppress(Unreadable):  # people remove the inputs that a device link has used up
                yield _at(elf, address), "relocatable"
        else:
            yield _at(elf, address), "whole"


def _at(elf: Elf, address: int) -> Window:
    return _body(elf.at_address(address), 0)


def _in_sections(elf: Elf) -> Iterator[tuple[int, Window, Role]]:
    for name, role in SECTIONS.items():
        for section in elf.stored(name):
            for offset, body in _in_a_row(elf.contents(section)):
                yield section.address + offset, body, role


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
