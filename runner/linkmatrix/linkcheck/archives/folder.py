"""The scratch folder of one archive. Only what a check reads is written, and nothing outside it."""

import errno
import posixpath
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from linkmatrix.compression import Readable
from linkmatrix.errors import InfrastructureError
from linkmatrix.linkcheck.archives import formats
from linkmatrix.linkcheck.binary import filetype
from linkmatrix.linkcheck.binary.reader import CHUNK

CONDA_INDEX = "info/index.json"
OUT_OF_SPACE = (errno.ENOSPC, errno.EDQUOT)
MAX_NAME = 4096
MAX_DEPTH = 200  # far deeper, Python's own calls could neither make nor remove the folders
NOT_PLAIN = "its name is not a plain path inside the archive"
TWICE = "another member has the same name"


class Folder:
    """Symbolic links are made last, when every folder is there. So no write can follow one."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.files: set[str] = set()
        self.links: dict[str, str] = {}
        self.faults: dict[str, str] = {}  # member: why it is unreadable
        self._left_out: set[str] = set()

    def add_file(self, name: str, source: Readable) -> None:
        if not self._admits(name):
            return
        head = source.read(filetype.HEAD)
        if not _is_read_by_checks(name, head):
            self._left_out.add(name)
            return
        with self._writing(name):
            with self._place(name).open("xb") as copy:
                copy.write(head)
                while chunk := source.read(CHUNK):
                    copy.write(chunk)
            self.files.add(name)

    def add_symlink(self, name: str, target: str) -> None:
        if self._admits(name):
            with self._writing(name):
                self._place(name)
                self.links[name] = target[:MAX_NAME]

    def add_hard_link(self, name: str, original: str) -> None:
        if not self._admits(name):
            return
        if original in self.links:
            self.add_symlink(name, self.links[original])
        elif original in self._left_out:
            self._left_out.add(name)
        elif original not in self.files:
            self.faults[name] = f"it is a hard link to {original}, which the archive lacks"
        else:
            with self._writing(name):
                self._place(name).hardlink_to(self.path / original)
                self.files.add(name)

    def forget(self, name: str) -> None:
        """In a tar file, a later member replaces an earlier one of its name."""
        if name in self.files:
            self.files.remove(name)
            (self.path / name).unlink()
        self.links.pop(name, None)
        self._left_out.discard(name)

    def finish(self) -> None:
        # A link to a script leads somewhere, though the script was left out.
        targets = {posixpath.basename(target) for target in self.links.values()}
        for name in self._left_out - self.files:
            if posixpath.basename(name) in targets:
                with self._writing(name):
                    self._place(name).write_text("left out", encoding="utf-8")
        for name, target in self.links.items():
            with self._writing(name):
                (self.path / name).symlink_to(target)

    def _admits(self, name: str) -> bool:
        parts = name.split("/")
        if {"", ".", ".."} & set(parts) or "\0" in name:
            self.faults[name[:MAX_NAME]] = NOT_PLAIN
        elif len(name) > MAX_NAME or len(parts) > MAX_DEPTH:
            self.faults[name[:MAX_NAME]] = "its name is too long"
        else:
            return True
        return False

    def _place(self, name: str) -> Path:
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    @contextmanager
    def _writing(self, name: str) -> Iterator[None]:
        try:
            yield
        except (FileExistsError, NotADirectoryError, IsADirectoryError):
            self.faults[name] = TWICE
        except ValueError:
            self.faults[name] = NOT_PLAIN
        except OSError as fault:
            if fault.errno in OUT_OF_SPACE:
                raise InfrastructureError(f"no room to unpack {name} in {self.path}") from None
            self.faults[name] = fault.strerror or str(fault)


def _is_read_by_checks(name: str, head: bytes) -> bool:
    return (
        filetype.is_candidate(name, head)
        or filetype.promises_binary(name)
        or filetype.is_build_config(name)
        or formats.may_be_archive(name, head)
        or "/etc/ld.so.conf" in f"/{name}"
        or name.endswith(".conf")  # a file of ld.so.conf.d may be a link to one
        or name == CONDA_INDEX
    )
