"""Which files are archives, and of what format."""

import posixpath
import re
from enum import Enum, auto

from linkmatrix.compression import decompressor
from linkmatrix.linkcheck.archives import streams
from linkmatrix.linkcheck.archives.limits import Allowance, Meter
from linkmatrix.linkcheck.binary import ar, filetype
from linkmatrix.linkcheck.binary.elf import ELF_MAGIC
from linkmatrix.linkcheck.binary.reader import BoundedReader, Unreadable, open_reader


class Format(Enum):
    ZIP = auto()
    JAR = auto()
    WHEEL = auto()
    TAR = auto()
    DEB = auto()
    RPM = auto()
    CONDA = auto()
    COMPRESSED = auto()  # one binary or archive, compressed by itself
    OTHER = auto()  # an archive that cannot be opened here


ZIPS = (Format.ZIP, Format.JAR, Format.WHEEL)
PACKAGES = (Format.JAR, Format.WHEEL, Format.DEB, Format.RPM, Format.CONDA)

SUFFIXES = {
    Format.ZIP: (".zip",),
    Format.JAR: filetype.JAVA_SUFFIXES,
    Format.WHEEL: (".whl",),
    Format.TAR: (
        *(".tar", ".tgz", ".tbz", ".tbz2", ".txz", ".tzst"),
        *(".tar.gz", ".tar.bz2", ".tar.xz", ".tar.lzma", ".tar.zst", ".tar.zstd"),
    ),
    Format.DEB: (".deb", ".ddeb", ".udeb"),
    Format.RPM: (".rpm",),
    Format.CONDA: (".conda",),
    Format.OTHER: (
        *(".7z", ".rar", ".squashfs", ".sqfs", ".sqsh", ".cpio", ".appimage"),
        *(".tar.lz", ".tar.lz4", ".tar.lzo", ".tar.z", ".tar.br"),
    ),
}
MAGIC = {
    Format.ZIP: re.compile(rb"PK\x03\x04"),
    Format.TAR: re.compile(rb".{257}ustar(\x00| {2}\x00)", re.DOTALL),
    Format.DEB: re.compile(rb"!<arch>\ndebian-binary"),
    Format.RPM: re.compile(rb"\xed\xab\xee\xdb"),
    Format.OTHER: re.compile(
        rb"7z\xbc\xaf\x27\x1c|Rar!\x1a\x07|hsqs.{24}\x04\0|07070[127][0-9A-Fa-f]{70}"
        rb"|\x04\x22\x4d\x18|LZIP\x01|\x89LZO\0|\x1f\x9d\x90"  # lz4, lzip, lzop, compress
        rb"|#!.{30}SIF_MAGIC|#!.*(generated using Makeself|Created by constructor)",
        re.DOTALL,
    ),
}
COMPRESSED = re.compile(r"(.+)\.(gz|bz2|xz|lzma|zst|zstd|lz|lz4|lzo|z|br)", re.I | re.DOTALL)
# Text files whose suffix says what they are for.
ABOUT_A_FORMAT = re.compile(r"((docker|container|make|jenkins)file|readme|install)\.\w+", re.I)


def by_name(name: str) -> Format | None:
    if ABOUT_A_FORMAT.fullmatch(name, name.rfind("/") + 1):
        return None
    lower = name.lower()
    for format, suffixes in SUFFIXES.items():
        if lower.endswith(suffixes):
            return format
    return None


def is_promised(name: str) -> bool:
    """Whether the name says that there is an archive or a binary inside."""
    if by_name(name):
        return True
    inner = COMPRESSED.fullmatch(name)
    return bool(inner and (by_name(inner[1]) or filetype.promises_binary(inner[1])))


def may_be_archive(name: str, head: bytes) -> bool:
    if is_promised(name) or _may_be_installer(name, head):
        return True
    return bool(_by_content(name, head) or decompressor(head))


def _may_be_installer(name: str, head: bytes) -> bool:
    return head.startswith(b"#!") and name.lower().endswith((".run", ".sh", ".bin"))


def identify(name: str, local: str) -> Format | None:
    """None for a binary, and for data such as a compressed manual page."""
    with open_reader(local) as reader:
        head = reader.head(filetype.HEAD)
        if head.startswith(ELF_MAGIC) and not name.lower().endswith(".appimage"):
            return None
        if format := by_name(name) or _by_content(name, head):
            return format
        if decompressor(head):
            return _by_compressed_content(name, reader)
        tail = min(reader.size, 4 * filetype.HEAD)
        if _may_be_installer(name, head) and b"\0" in reader.read(reader.size - tail, tail):
            return Format.OTHER  # a script with an archive behind it
    return Format.COMPRESSED if is_promised(name) else None


def _by_compressed_content(name: str, file: BoundedReader) -> Format | None:
    try:
        stream = streams.Stream(streams.Range(file), Meter(Allowance(), file.size))
        head = stream.read(filetype.HEAD)
    except Unreadable:
        return Format.COMPRESSED if COMPRESSED.fullmatch(name) else None
    # Only the content counts here: libx.so.1.7.gz may well be a manual page.
    inner = _by_content(posixpath.splitext(name)[0], head)
    if inner is Format.TAR:
        return Format.TAR
    # Zstandard's reader gives nothing, and no error, for a file that is cut short.
    is_cut = not head and file.size > filetype.HEAD
    if inner or is_cut or decompressor(head) or head.startswith((ELF_MAGIC, ar.MAGIC)):
        return Format.COMPRESSED
    return None


def _by_content(name: str, head: bytes) -> Format | None:
    for format, magic in MAGIC.items():
        if magic.match(head):
            return format
    # A disc image has its mark far in, and text files have this suffix too.
    if name.lower().endswith(".iso") and b"\0" in head:
        return Format.OTHER
    return None
