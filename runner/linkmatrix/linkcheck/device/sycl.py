"""The device symbols that a binary's SYCL images export and import, as DPC++ records them."""

from linkmatrix.linkcheck.device.memory import (
    MAX_MATCHES,
    addresses_of,
    pointers_to,
    read_pointers,
    string_at_address,
)
from linkmatrix.linkcheck.elf import Elf
from linkmatrix.linkcheck.window import Unreadable

EXPORTED, IMPORTED = b"SYCL/exported symbols\0", b"SYCL/imported symbols\0"
PROPERTY_SIZE = 32
PROPERTY_TYPES = (1, 2)  # a number, and an array of bytes
MAX_TEXT = 32 << 20


def read_property_names(elf: Elf, set_name: bytes) -> tuple[str, ...]:
    """A property set is three pointers: its name, and the two ends of an array of properties."""
    copies = addresses_of(elf, elf.loadable, set_name)
    sets = pointers_to(elf, set(copies)) if copies else set()
    ends = read_pointers(elf, [address + step for address in sets for step in (8, 16)])
    properties: set[int] = set()
    for address in sets:
        begin, end = ends[address + 8], ends[address + 16]
        count, rest = divmod(end - begin, PROPERTY_SIZE)
        if rest or not 0 <= count <= MAX_MATCHES - len(properties):
            raise Unreadable(f"the SYCL property set at address {address:#x} is corrupt")
        properties.update(range(begin, end, PROPERTY_SIZE))
    if any(elf.at_address(at).unpack("<I", 16)[0] not in PROPERTY_TYPES for at in properties):
        raise Unreadable("a SYCL property set holds what is no property")
    names, budget = set(), MAX_TEXT
    # A property begins with a pointer to its name, which here is the symbol.
    for address in set(read_pointers(elf, properties).values()):
        name = string_at_address(elf, address)
        if not name or not name.isprintable():
            raise Unreadable(f"the SYCL symbol at address {address:#x} is corrupt")
        names.add(name)
        budget -= len(name)
        if budget < 0:
            raise Unreadable(f"its SYCL symbols are past the limit of {MAX_TEXT >> 20} MiB")
    return tuple(sorted(names))
