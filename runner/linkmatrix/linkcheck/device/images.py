"""The entries of one fatbin: an image of its code for each architecture."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from linkmatrix.linkcheck.device.architectures import Architecture
from linkmatrix.linkcheck.elf import MAGIC, Elf
from linkmatrix.linkcheck.window import Unreadable, Window

FORMS = {1: "compute", 2: "sm", 8: "lto"}
SUFFIX_A, SUFFIX_F, PACKED = 0x100000, 0x200000, 0x1F000
MIN_HEADER = 64
# PTX with no declaration is three directives of about 70 bytes; the least kernel adds 30 more.
MAX_EMPTY_PTX = 88
CODE_OR_DATA = (b".text.", b".nv.global", b".nv.constant")
# Which byte of a cubin's ELF header is its architecture, by the header's ABI version.
ARCHITECTURE_AT = {7: 48, 8: 49}


class Image(NamedTuple):
    architecture: Architecture
    version: tuple[int, int]  # of the PTX language, or of the cubin format


class Entry(NamedTuple):
    image: Image | None  # None for a kind that is not code
    payload: Window
    unpacked_size: int

    @property
    def form(self) -> str | None:
        return self.image.architecture.form if self.image else None


def entries(body: Window) -> Iterator[Entry]:
    offset = 0
    while offset < body.size:
        kind, header_size, size, minor, major, number, flags, unpacked = body.unpack(
            "<H2xIQ8xHHI8xQ8xQ", offset
        )
        where = f"the fatbin entry at offset {body.start + offset}"
        if header_size < MIN_HEADER or offset + header_size + size > body.size:
            raise Unreadable(f"{where} is corrupt")
        payload = body.part(offset + header_size, size)
        suffix = "a" if flags & SUFFIX_A else "f" if flags & SUFFIX_F else ""
        image = _image(FORMS[kind], number, suffix, major, minor) if kind in FORMS else None
        if image and not _holds(payload.head(64), image, bool(unpacked or flags & PACKED)):
            raise Unreadable(f"{where} does not hold the {image.architecture} code that it names")
        yield Entry(image, payload, unpacked or size)
        offset += header_size + size


def look_inside(found: Sequence[Entry]) -> tuple[bool, str | None]:
    """Whether a fatbin is empty, and one of its functions. No rule judges an empty one, so what
    is compressed or in doubt counts as full."""
    cubins = [entry for entry in found if entry.form == "sm"]
    for entry in cubins:
        cubin = _as_elf(entry.payload)
        if cubin is None or not cubin.sections_named(".symtab"):
            return False, None
        if any(name in cubin.section_names for name in CODE_OR_DATA):
            first = next(iter(cubin.sections_named(".text.", prefix=True)), None)
            return False, cubin.name_of(first)[6:206] if first else None
    return bool(cubins) or all(map(_is_empty_ptx, found)), None


@lru_cache(maxsize=1024)  # a large library repeats a few images many thousands of times
def _image(form: str, number: int, suffix: str, major: int, minor: int) -> Image:
    if not 10 <= number <= 999:
        raise Unreadable(f"a fatbin entry names the impossible architecture {number}")
    return Image(Architecture(number, form, suffix), (major, minor))


def _holds(head: bytes, image: Image, is_packed: bool) -> bool:
    """Whether the first bytes of an image bear out what its entry says of it."""
    architecture = image.architecture
    if not any(head):
        return False
    if architecture.form == "compute":  # version 1 is a cubin's, or PTX for the first GPUs
        return not head.startswith(MAGIC) and (image.version[0] > 1 or architecture.number < 20)
    if architecture.form == "lto" or is_packed:
        return True
    if not head.startswith(MAGIC) or len(head) < 64:
        return False
    at = ARCHITECTURE_AT.get(head[8])
    return at is None or head[at] == architecture.number % 256


def _is_empty_ptx(entry: Entry) -> bool:
    # Compressed, so little text grows.
    is_short = entry.unpacked_size <= MAX_EMPTY_PTX and entry.payload.size <= MAX_EMPTY_PTX + 16
    return entry.form == "compute" and is_short


def _as_elf(cubin: Window) -> Elf | None:
    try:
        return Elf(cubin) if cubin.head(4) == MAGIC else None
    except Unreadable:
        # Cubins have section types of their own, whose sizes need not lie within the file.
        return None
