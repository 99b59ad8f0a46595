"""Reads an image's settings and files from its archive, in the format of `docker save`.

No container is started for it: one would lay its own /etc/hosts, /dev and more over the image.
"""

import io
import json
import os
import posixpath
import shutil
import tarfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import IO, Any

from linkmatrix.errors import InfrastructureError
from linkmatrix.images.model import FileReader, Image
from linkmatrix.store import checksums
from linkmatrix.store.store import Store, key_of

# A layer deletes a file with an entry of the first prefix, and empties a folder with the second.
WHITEOUT, OPAQUE = ".wh.", ".wh..wh..opq"
_RUNTIME_SETTINGS = ("Env", "Entrypoint", "Cmd", "WorkingDir", "User", "Volumes")

Export = Callable[[], Iterable[bytes]]  # an engine's archive of one image


class Layer:
    def __init__(self, content: IO[bytes]) -> None:
        self.tar = tarfile.TarFile.open(fileobj=content)
        self.members = {posixpath.normpath("/" + m.name.lstrip("/")): m for m in self.tar}

    def deletes(self, path: str) -> bool:
        """Whether what earlier layers have at the path is deleted, alone or with its folder."""
        while path != "/":
            path, name = posixpath.split(path)
            for mark in (WHITEOUT + name, OPAQUE):
                if posixpath.join(path, mark) in self.members:
                    return True
        return False

    def replaces_a_folder_above(self, path: str) -> bool:
        above = [self.members.get(str(folder)) for folder in PurePosixPath(path).parents]
        return any(member and not member.isdir() for member in above)


class ImageArchive:
    """Raises `tarfile.TarError` where a part is missing or damaged."""

    def __init__(self, tar: tarfile.TarFile) -> None:
        self._tar = tar
        self._layers: dict[str, Layer] = {}

    @cached_property
    def manifest(self) -> Any:
        """Names the parts: `Config`, and `Layers` with the oldest first."""
        return json.load(self.part("manifest.json"))[0]

    def config(self) -> Any:
        return json.load(self.part(self.manifest["Config"]))

    def part(self, name: str) -> IO[bytes]:
        if name not in self._tar.getnames() or not (content := self._tar.extractfile(name)):
            raise tarfile.ReadError(name)
        return content

    def extract(self, path: str, target: Path) -> None:
        """Leaves `target` absent if the image has nothing at the path."""
        if path == "/":
            target.mkdir()
            return
        for name in reversed(self.manifest["Layers"]):
            if name not in self._layers:
                self._layers[name] = Layer(self.part(name))
            layer = self._layers[name]
            if path in layer.members:
                extract_member(layer.tar, layer.members[path], target)
                return
            if layer.deletes(path) or layer.replaces_a_folder_above(path):
                return


@contextmanager
def archive_file(image: Image, store: Store, export: Export | None) -> Iterator[Path]:
    """The store's copy, or else one that is exported for the while."""
    if image.archive:
        yield image.archive
        return
    assert export
    with store.scratch() as scratch:
        with (scratch / "image.tar").open("wb") as file:
            file.writelines(export())
        yield scratch / "image.tar"


@contextmanager
def image_files(image: Image, store: Store) -> Iterator[FileReader]:
    kept = store.area("archive-files", image.digest)
    with _opened(image) as archive:
        yield caching_reader(archive.extract, kept, store)


def image_environment(image: Image) -> dict[str, str]:
    assignments = [line.partition("=") for line in image_settings(image).get("Env") or ()]
    return {name: value for name, _, value in assignments}


def image_settings(image: Image) -> Mapping[str, Any]:
    with _opened(image) as archive:
        return archive.config().get("config") or {}


def how_it_runs(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {name: settings.get(name) or None for name in _RUNTIME_SETTINGS}


def entrypoint_in(settings: Mapping[str, Any]) -> tuple[str, ...]:
    words = tuple(settings.get("Entrypoint") or ())
    return words if any(words) else ()  # `ENTRYPOINT [""]` takes away that of its base


def caching_reader(extract: Callable[[str, Path], None], kept: Path, store: Store) -> FileReader:
    """Extracts each entry of an image only once, into the store's folder `kept`."""

    def read(path: str) -> Path | None:
        entry = kept / key_of(path) / "entry"
        entry = checksums.provide(store, entry, lambda draft: extract(path, draft), str(kept))
        return entry if os.path.lexists(entry) else None

    return read


def extract_member(tar: tarfile.TarFile, member: tarfile.TarInfo, target: Path) -> None:
    if member.isdir():
        target.mkdir()
    elif member.issym():
        target.symlink_to(member.linkname)
    elif content := tar.extractfile(member):  # none for a device or a pipe
        with target.open("wb") as copy:
            shutil.copyfileobj(content, copy)
        target.chmod(member.mode & 0o755 | 0o644)


def add_file(tar: tarfile.TarFile, name: str, content: bytes) -> None:
    member = tarfile.TarInfo(name)
    member.size = len(content)
    tar.addfile(member, io.BytesIO(content))


@contextmanager
def _opened(image: Image) -> Iterator[ImageArchive]:
    try:
        with tarfile.open(image.archive) as tar:
            yield ImageArchive(tar)
    except tarfile.TarError as error:
        raise InfrastructureError(
            f"{image.archive} is damaged: delete it, and keep the image again with Docker"
        ) from error
