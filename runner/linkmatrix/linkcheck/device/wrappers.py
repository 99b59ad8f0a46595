"""Wrappers: the records by which a binary registers each of its fatbins with the CUDA runtime."""

import struct
from itertools import islice

from linkmatrix.linkcheck.device.memory import addresses_of, read_pointers
from linkmatrix.linkcheck.elf import PF_W, Elf, Section
from linkmatrix.linkcheck.window import Unreadable

SECTION = ".nvFatBinSegment"
MAGIC = 0x466243B1
PLAIN, DEVICE_LINK = 1, 2


def registered(elf: Elf, *, search: bool) -> dict[int, int]:
    """The address of each fatbin of a linked file, with the kind of its wrapper.

    Where no section is named for them, `search` looks in all writable data.
    """
    sections = elf.stored(SECTION)
    for section in sections:
        _count(elf, section)
    data = [segment for segment in elf.loadable if search and segment.flags & PF_W]
    fatbins: dict[int, int] = {}
    for kind in (PLAIN, DEVICE_LINK):
        found = addresses_of(elf, sections or data, struct.pack("<II", MAGIC, kind))
        pointers = read_pointers(elf, [address + 8 for address in found if address % 8 == 0])
        fatbins.update(dict.fromkeys(sorted(set(pointers.values()) - {0}), kind))
    return fatbins


def count_in_object(elf: Elf) -> tuple[int, bool]:
    """An object has no addresses yet: how many it has, and whether it is a device link's."""
    sections = elf.stored(SECTION)
    count = sum(_count(elf, section) for section in sections)
    link = struct.pack("<II", MAGIC, DEVICE_LINK)
    return count, count == 1 and bool(addresses_of(elf, sections, link))


def _count(elf: Elf, section: Section) -> int:
    """Nothing but zeros may lie between wrappers."""
    count, words = 0, elf.contents(section).records("<II")
    for magic, kind in words:
        if magic == MAGIC:
            count += 1
            list(islice(words, 2))  # its two pointers
        elif magic or kind:
            raise Unreadable("the record that registers one of its fatbins is corrupt")
    return count
