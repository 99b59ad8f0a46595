"""The data of a 64-bit little-endian binary as the loader would leave it in memory."""

from collections.abc import Collection, Iterator, Sequence
from itertools import islice

from linkmatrix.linkcheck.binary.dynamic import RELA, RELASZ
from linkmatrix.linkcheck.binary.elf import ET_EXEC, PF_W, PT_DYNAMIC, Elf, Section, Segment
from linkmatrix.linkcheck.binary.reader import CHUNK, BoundedReader, Unreadable, string_at

MAX_MATCHES = 200_000
MAX_NAME = 1 << 16


def constants(elf: Elf) -> Sequence[Section | Segment]:
    """The sections of read-only data or, where the headers name none, all that is loaded."""
    return elf.stored(".rodata", prefix=True) or elf.loadable


def addresses_of(elf: Elf, parts: Collection[Section | Segment], needle: bytes) -> list[int]:
    return _few(p.address + at for p in parts for at in elf.contents(p).find_all(needle))


def string_at_address(elf: Elf, address: int) -> str:
    rest = elf.at_address(address)
    short = rest.head(256)
    return string_at(short if b"\0" in short else rest.head(MAX_NAME), 0)


def read_pointers(elf: Elf, addresses: Collection[int]) -> dict[int, int]:
    """Some linkers write a pointer only in its relocation, and leave zero in its place."""
    values = {address: elf.at_address(address).unpack("<Q", 0)[0] for address in addresses}
    if not all(values.values()):
        values.update((at, value) for at, value in _relative_relocations(elf) if at in values)
    return values


def pointers_to(elf: Elf, targets: set[int]) -> set[int]:
    """Where the file's data holds one of those addresses."""
    relocated = _few(at for at, value in _relative_relocations(elf) if value in targets)
    in_place = _few(
        part.address + at
        for part in elf.loadable
        if part.flags & PF_W or elf.type == ET_EXEC  # elsewhere no pointer can be relocated
        for at in _words_among(elf.contents(part), -part.address % 8, targets)
    )
    table = dynamic_table(elf, RELA, RELASZ)
    return {*relocated, *(at for at in in_place if at not in table)}


def dynamic_table(elf: Elf, address_tag: int, size_tag: int) -> range:
    """The addresses of a table that the dynamic segment names."""
    segment = elf.segment(PT_DYNAMIC)
    values = {address_tag: 0, size_tag: 0}
    for tag, value in elf.contents(segment).records("<qQ") if segment else ():
        if not tag:
            break
        if tag in values:
            values[tag] = value
    return range(values[address_tag], values[address_tag] + values[size_tag])


def _relative_relocations(elf: Elf) -> Iterator[tuple[int, int]]:
    table = dynamic_table(elf, RELA, RELASZ)
    if table:
        reader = elf.at_address(table.start).part(0, table.stop - table.start)
        for address, _, symbol, addend in reader.records("<QIIQ"):
            if not symbol:
                yield address, addend


def _words_among(reader: BoundedReader, first: int, targets: set[int]) -> Iterator[int]:
    for offset in range(first, reader.size, CHUNK):
        words = reader.unpack(f"<{min(CHUNK, reader.size - offset) // 8}Q", offset)
        if not targets.isdisjoint(words):
            yield from (offset + 8 * index for index, word in enumerate(words) if word in targets)


def _few(addresses: Iterator[int]) -> list[int]:
    found = list(islice(addresses, MAX_MATCHES + 1))
    if len(found) > MAX_MATCHES:
        raise Unreadable(f"its device code has more than {MAX_MATCHES} descriptors")
    return found
