"""Runs abidw, abidiff and readelf, here or in a build's image. What they read is untrusted."""

import gzip
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from threading import Event

from linkmatrix.compression import FAULTS
from linkmatrix.engines.base import Engine, Mount, Task
from linkmatrix.engines.log import open_log
from linkmatrix.images.model import Image
from linkmatrix.store.store import Store, key_of
from linkmatrix.text import plain, shorten

SECONDS = 600  # for each call
# 8 GiB of memory, and files of 512 MiB. Where a lower limit is in force, that one stays.
LIMITS = "ulimit -c 0; ulimit -v 8388608 2>/dev/null || :; ulimit -f 524288 2>/dev/null || :; "
ENGLISH = "export LC_ALL=C; "  # readelf translates what it prints
ABIDW = "abidw --no-corpus-path --no-comp-dir-path --out-file out/abi.xml library"
# Also those that no export leads to: a header's constants are often a bare enum.
ALL_TYPES = " --load-all-types"
ABIDIFF = "abidiff --no-default-suppression --no-show-locs --no-linkage-name --show-bytes"
# Its whole output for a library of 25 MB has 400 MB.
READELF = (
    "readelf --debug-dump=info library | "
    "grep -avE 'DW_AT_(decl_|call_|sibling|linkage_name|location|data_member_location)' | "
    "gzip -1 > dump.gz"
)
CHANGED = (4, 12)  # abidiff's exit statuses for a change; the two low bits are for errors
NOT_FOUND = 127
_COUNTS = re.compile(r"\w.* summary:|\d+ .*:$")


class ToolFailed(Exception):
    """It says nothing of the library, for or against."""


@dataclass
class Libabigail:
    engine: Engine
    image: Image | None
    store: Store
    stop: Event

    @cached_property
    def version(self) -> str | None:
        """None where it is not installed."""
        with self.store.scratch() as folder:
            status, said = self._run("abidw --version; abidiff --version", folder, (0, NOT_FOUND))
        return None if status else said

    def describe(self, library: Path, digest: str, *, all_types: bool) -> bytes:
        """The library's ABIXML, which the store keeps."""
        command = ABIDW + ALL_TYPES if all_types else ABIDW
        key = key_of([command, digest, self.version, self.image and self.image.digest])
        record = self.store.get_record(key)
        if record and (kept := self.store.verified_tree(record["tree"])):
            return (kept / "abi.xml").read_bytes()
        with self.store.scratch() as folder:
            shutil.copyfile(library, folder / "library")
            (folder / "out").mkdir()
            self._run(command, folder, (0,), SECONDS / 5 if all_types else None)
            made = folder / "out/abi.xml"
            if made.is_symlink() or not made.is_file():
                raise ToolFailed("abidw wrote nothing")
            xml = made.read_bytes()
            self.store.put_record(key, {"tree": self.store.put_tree(folder / "out")})
        return xml

    def debug_entries(self, library: Path) -> Iterator[str]:
        """The lines in which readelf prints the library's DWARF."""
        with self.store.scratch() as folder:
            shutil.copyfile(library, folder / "library")
            self._run(READELF, folder, (0,))
            made = folder / "dump.gz"
            if made.is_symlink() or not made.is_file():
                raise ToolFailed("readelf wrote nothing")
            try:
                with gzip.open(made, "rt", encoding="utf-8", errors="replace") as lines:
                    yield from lines
            except FAULTS as error:
                raise ToolFailed(f"readelf's output: {error}") from None

    def differences(self, base: bytes, head: bytes) -> list[str]:
        """What abidiff says of the harmful changes. Its exit status tells whether there are any."""
        with self.store.scratch() as folder:
            (folder / "base").write_bytes(base)
            (folder / "head").write_bytes(head)
            status, said = self._run(f"{ABIDIFF} base head", folder, (0, *CHANGED))
            if not status:
                return []
            # This report is far shorter, but it overlooks some changes.
            with suppress(ToolFailed):
                said = self._run(f"{ABIDIFF} --leaf-changes-only base head", folder, CHANGED)[1]
        lines = [line for line in said.splitlines() if line.strip() and not _COUNTS.match(line)]
        return [shorten(line, 400) for line in lines] or ["abidiff found a change"]

    def _run(
        self, command: str, folder: Path, expected: tuple[int, ...], seconds: float | None = None
    ) -> tuple[int, str]:
        workdir = Mount(folder, "/abi", "write")
        task = Task(LIMITS + ENGLISH + command, self.image, workdir, timeout=seconds or SECONDS)
        with self.store.scratch() as logs:
            with open_log(logs / "log") as log:
                ended = self.engine.run(task, log, self.stop)
            said = plain((logs / "log").read_text(encoding="utf-8", errors="replace"))
        tool = command.split()[0]
        if ended.timed_out:
            raise ToolFailed(f"{tool} did not end within {task.timeout} s")
        if ended.status not in expected:
            last = shorten(" ".join(said[-2000:].split()), 300)
            raise ToolFailed(f"{tool} ended with status {ended.status}: {last}".rstrip(": "))
        return ended.status, said
