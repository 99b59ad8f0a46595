"""The binaries of a sysroot: each is read once, and has one name in all that is said of it."""

import os
import posixpath
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from linkmatrix.linkcheck.binary import zip
from linkmatrix.linkcheck.binary.filetype import is_bundle
from linkmatrix.linkcheck.binary.model import Binary
from linkmatrix.linkcheck.binary.read import read_binary
from linkmatrix.linkcheck.binary.reader import Unreadable, open_reader, text
from linkmatrix.linkcheck.loader.sysroot import Located, Sysroot, directory_root, is_within

ZIP_MAGIC = b"PK\x03\x04"


class Item(NamedTuple):
    """A binary at a path of the sysroot, or the reason why what lies there is unreadable."""

    path: str
    content: Binary | str


class Inventory:
    """`labels` maps paths of the sysroot to what messages call them; "" leaves relative names."""

    def __init__(self, sysroot: Sysroot, scratch: Path, labels: Mapping[str, str]) -> None:
        self.sysroot = sysroot.mounting({})  # a copy: bundles get mounted in it, at `PATH!`
        self._scratch = scratch
        self._labels = sorted(labels.items(), key=lambda pair: -len(pair[0]))
        self._read: dict[str, Binary | str | None] = {}
        self._unpacked: dict[str, list[Item]] = {}

    def name(self, path: str) -> str:
        for prefix, label in self._labels:
            if is_within(path, prefix):
                rest = path[len(prefix) :].lstrip("/")
                path = label or rest or "."
                if label and rest:
                    path = f"{label.rstrip('/')}/{rest}"
                break
            if path.startswith(f"{prefix}!/"):
                path = label + path[len(prefix) :]
                break
        return path if path.isascii() else text(os.fsencode(path))

    def read(self, file: Located) -> Binary | str | None:
        """The binary, or why it is unreadable, or None for any other kind of file."""

        def beside(member: str) -> str | None:
            found = self.sysroot.file(posixpath.join(posixpath.dirname(file.real), member))
            return found.local if found else None

        if file.local not in self._read:
            try:
                self._read[file.local] = read_binary(file.local, self.name(file.real), beside)
            except Unreadable as fault:
                self._read[file.local] = str(fault)
            except OSError as fault:
                self._read[file.local] = fault.strerror or str(fault)
        return self._read[file.local]

    def items(self, path: str, *, named: bool = False) -> list[Item]:
        """What a file holds: a binary, a bundle's binaries, or nothing.

        A zip file counts as a bundle by its suffix, or whatever that is if the user `named` it.
        """
        file = self.sysroot.file(path)
        if file is None:
            return []
        if is_bundle(path) or (named and self.read(file) is None and _is_zip(file.local)):
            if file.real not in self._unpacked:
                self._unpacked[file.real] = list(self._unpack(file))
            return self._unpacked[file.real]
        content = self.read(file)
        return [] if content is None else [Item(path, content)]

    def _unpack(
        self, bundle: Located, allowance: zip.Allowance | None = None, depth: int = 1
    ) -> Iterator[Item]:
        allowance = allowance or zip.Allowance()
        folder = Path(tempfile.mkdtemp(dir=self._scratch))
        try:
            if depth > zip.MAX_NESTING:
                raise Unreadable(f"archives nest more than {zip.MAX_NESTING} deep, the limit")
            members = zip.unpack(Path(bundle.local), folder, allowance)
        except (Unreadable, OSError) as fault:
            yield Item(bundle.real, str(fault))
            return
        self.sysroot.mount(f"{bundle.real}!", folder)
        for member, reason in sorted(members.items()):
            file = Located(f"{bundle.real}!/{member}", str(folder.resolve() / member), is_file=True)
            if reason is None and is_bundle(member):
                yield from self._unpack(file, allowance, depth + 1)
            elif content := reason or self.read(file):
                yield Item(file.real, content)


def _is_zip(local: str) -> bool:
    with open_reader(local) as reader:
        return reader.head(4) == ZIP_MAGIC


class Contents(NamedTuple):
    binaries: tuple[Binary, ...]
    unreadable: dict[str, str]  # file: why


def read_binaries(path: Path) -> Contents:
    """The binaries of a local file or folder, named relative to it. Links are left out."""
    path = path.resolve()
    top = path if path.is_dir() else path.parent
    with tempfile.TemporaryDirectory() as scratch:
        inventory = Inventory(directory_root(top), Path(scratch), {"/": ""})
        files = [path.name]
        if path == top:
            listed = inventory.sysroot.walk(Located("/", str(top)))
            files = sorted(name for is_link, name in listed if not is_link)
        items = [item for name in files for item in inventory.items(f"/{name}")]
    return Contents(
        tuple(content for _, content in items if isinstance(content, Binary)),
        {inventory.name(file): content for file, content in items if isinstance(content, str)},
    )
