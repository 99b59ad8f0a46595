"""Jars, wheels and other zip files. Only the binaries in them are unpacked, within limits."""

import errno
import shutil
import stat
import struct
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path

from linkmatrix.errors import InfrastructureError
from linkmatrix.linkcheck.binary.filetype import HEAD, is_bundle, is_candidate
from linkmatrix.linkcheck.binary.reader import Unreadable

MAX_NESTING = 3
MAX_MEMBERS = 200_000
MAX_BYTES = 8 << 30
MAX_RATIO, RATIO_FROM = 200, 256 << 20
OUT_OF_SPACE = (errno.ENOSPC, errno.EDQUOT)
# What zipfile lets escape from a corrupt file; RuntimeError is for an encrypted one.
FAULTS = (zipfile.BadZipFile, zlib.error, struct.error, EOFError, ValueError, RuntimeError)


@dataclass
class Allowance:
    """What a bundle and all those nested in it may still unfold to."""

    members: int = MAX_MEMBERS
    size: int = MAX_BYTES

    def spend(self, entries: list[zipfile.ZipInfo], packed: int) -> None:
        size = sum(entry.file_size for entry in entries)
        self.members -= len(entries)
        self.size -= size
        if self.members < 0:
            raise Unreadable(f"it has more than {MAX_MEMBERS} members, which is the limit")
        if self.size < 0:
            raise Unreadable(f"it unpacks to more than {MAX_BYTES >> 30} GiB, which is the limit")
        if size > max(RATIO_FROM, MAX_RATIO * packed):
            raise Unreadable(f"it unpacks to more than {MAX_RATIO} times its size, the limit")


def unpack(bundle: Path, folder: Path, allowance: Allowance) -> dict[str, str | None]:
    """Each member that is a binary or a bundle, with None or the reason why it is unreadable."""
    try:
        archive = zipfile.ZipFile(bundle)
    except (*FAULTS, OverflowError) as fault:
        raise Unreadable(f"the zip directory is corrupt: {fault}") from None
    with archive:
        allowance.spend(archive.infolist(), bundle.stat().st_size)
        members: dict[str, str | None] = {}
        for entry in archive.infolist():
            name = entry.filename.removeprefix("./")
            is_link = stat.S_ISLNK(entry.external_attr >> 16)
            if name.endswith(("/", ".class")) or not name or is_link:
                continue
            try:
                if _extract(archive, entry, name, folder):
                    members.setdefault(name, None)
            except FileExistsError:
                members[name] = "another member has the same name"
            except (Unreadable, OSError, OverflowError, *FAULTS) as fault:
                if isinstance(fault, OSError) and fault.errno in OUT_OF_SPACE:
                    raise InfrastructureError(f"no room to unpack {bundle} in {folder}") from None
                members[name] = str(fault) or "it is cut short"
    return members


def _extract(archive: zipfile.ZipFile, entry: zipfile.ZipInfo, name: str, folder: Path) -> bool:
    if {"", ".", ".."} & set(name.split("/")):
        raise Unreadable("its name is not a plain path inside the archive")
    # zipfile puts no bound on the memory that the other methods take.
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise Unreadable("it is neither stored nor deflated")
    with archive.open(entry) as source:
        head = source.read(HEAD)
        if not (is_candidate(name, head) or is_bundle(name)):
            return False
        target = folder / name
        target.parent.mkdir(parents=True, exist_ok=True)
        with target.open("xb") as copy:
            copy.write(head)
            shutil.copyfileobj(source, copy)
    return True
