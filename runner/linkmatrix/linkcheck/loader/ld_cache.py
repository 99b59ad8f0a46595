"""Where the loader looks when no run path has served: its cache, then its default folders."""

import os
import re
import struct
from collections.abc import Callable, Hashable, Mapping
from pathlib import PurePosixPath
from typing import NamedTuple

from linkmatrix.linkcheck.binary.cache import Facts, read_once
from linkmatrix.linkcheck.binary.reader import BoundedReader, Unreadable, open_reader
from linkmatrix.linkcheck.loader.sysroot import Sysroot

CACHE_MAGIC, OLD_CACHE_MAGIC = b"glibc-ld.so.cache1.1", b"ld.so-1.7.0"
# For each machine: its loader, Debian's name for it, and its flags in ld.so.cache.
MACHINES = {
    "x86_64": ("/lib64/ld-linux-x86-64.so.2", "x86_64-linux-gnu", 0x0303),
    "aarch64": ("/lib/ld-linux-aarch64.so.1", "aarch64-linux-gnu", 0x0A03),
    "ppc64le": ("/lib64/ld64.so.2", "powerpc64le-linux-gnu", 0x0503),
    "i386": ("/lib/ld-linux.so.2", "i386-linux-gnu", 0x0003),
}
# The folders of glibc-hwcaps, newest first. A processor takes its own level and those after it.
LEVELS = {
    "x86_64": ("x86-64-v4", "x86-64-v3", "x86-64-v2"),
    "ppc64le": ("power11", "power10", "power9"),
}
# glibc keeps its default folders as a row of strings, each with a slash at both ends.
FOLDER = rb"/(?:[\w.+-]+/){0,12}lib(?:32|64)?(?:/[\w.+-]+){0,2}/\0"
MAX_BYTES = 16 << 20


class LdConfig(NamedTuple):
    loader: str
    cache: Mapping[tuple[str, str], str]  # by level ("" for any processor) and name
    folders: tuple[str, ...]

    @property
    def lib(self) -> str:
        """What $LIB means."""
        return self.folders[0][self.folders[0].rfind("/lib") + 1 :]


def read_ld_config(sysroot: Sysroot, machine: str, interpreter: str | None) -> LdConfig:
    usual, triplet, flags = MACHINES.get(machine, ("", machine, None))
    guess = (f"/lib/{triplet}", f"/usr/lib/{triplet}", "/lib64", "/usr/lib64", "/lib", "/usr/lib")
    loader = interpreter or usual
    cache = _read(sysroot, "/etc/ld.so.cache", _cache_entries, flags) or {}
    return LdConfig(loader, cache, _read(sysroot, loader, _default_folders) or guess)


def _read(
    sysroot: Sysroot, path: str, read: Callable[..., Facts], *arguments: Hashable
) -> Facts | None:
    """The loader, too, goes on without a cache that it cannot read."""
    file = sysroot.file(path)
    if file is None:
        return None
    try:
        with open_reader(file.local) as reader:
            return read_once(read, reader, *arguments)
    except (OSError, Unreadable):
        return None


def _default_folders(loader: BoundedReader) -> tuple[str, ...]:
    """Distributions differ in these, and only the loader itself can tell."""
    # Not (?:FOLDER)+, since `re` is quick only to find a pattern that begins with a plain byte.
    rows = re.findall(b"%s(?:%s)*" % (FOLDER, FOLDER), loader.head(MAX_BYTES))
    longest = max(rows, key=len, default=b"")
    return tuple(folder.decode() for folder in longest.split(b"/\0")[:-1])


def _cache_entries(cache: BoundedReader, flags: int | None) -> dict[tuple[str, str], str]:
    data = cache.head(MAX_BYTES)

    def string(offset: int) -> str:
        return os.fsdecode(data[offset : data.index(b"\0", offset)])

    entries: dict[tuple[str, str], str] = {}
    try:
        if data.startswith(OLD_CACHE_MAGIC):  # before glibc 2.32, the old format comes first
            end = 16 + 12 * struct.unpack_from("<I", data, 12)[0]
            data = data[end + -end % 8 :]
        if data.startswith(CACHE_MAGIC):
            table = data[48 : 48 + 24 * struct.unpack_from("<I", data, 20)[0]]
            for kind, name, path, capabilities in struct.iter_unpack("<III4xQ", table):
                if flags in (kind, None):
                    file = string(path)
                    level = PurePosixPath(file).parent.name if capabilities else ""
                    entries.setdefault((level, string(name)), file)
    except (struct.error, ValueError):
        return {}
    return entries
