"""Reads an image's settings and single files from its archive, in the format of `docker save`.

No container is started for it: one would lay its own /etc/hosts, /dev and more over the image.
"""

import json
import os
import posixpath
import shutil
import tarfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import IO, Any

from linkmatrix.errors import InfrastructureError
from linkmatrix.images.model import FileReader, Image
from linkmatrix.store import checksums
from linkmatrix.store.store import Store, key_of

WHITEOUT, OPAQUE = ".wh.", ".wh..wh..opq"

Layer = tuple[tarfile.TarFile, dict[str, tarfile.TarInfo]]


def image_environment(image: Image) -> dict[str, str]:
    with _opened(image) as archive:
        settings = json.load(_member(archive, _manifest(archive)["Config"])).get("config") or {}
    return dict(line.partition("=")[::2] for line in settings.get("Env") or ())


@contextmanager
def image_files(image: Image, store: Store) -> Iterator[FileReader]:
    kept = store.area("archive-files", image.digest)
    with _opened(image) as archive, ExitStack() as stack:

        @cache
        def layer(name: str) -> Layer:
            tar = stack.enter_context(tarfile.open(fileobj=_member(archive, name)))
            return tar, {posixpath.normpath("/" + m.name.lstrip("/")): m for m in tar}

        def entry(path: str) -> Path | None:
            def extract(draft: Path) -> None:
                _extract(map(layer, reversed(_manifest(archive)["Layers"])), path, draft)

            place = checksums.provide(store, kept / key_of(path) / "entry", extract, str(kept))
            return place if os.path.lexists(place) else None

        yield entry


def _extract(newest_first: Iterator[Layer], path: str, target: Path) -> None:
    if path == "/":
        target.mkdir()
        return
    for tar, members in newest_first:
        if member := members.get(path):
            if member.isdir():
                target.mkdir()
            elif member.issym():
                target.symlink_to(member.linkname)
            elif content := tar.extractfile(member):  # none for a device or a pipe
                with target.open("wb") as copy:
                    shutil.copyfileobj(content, copy)
                target.chmod(member.mode & 0o755 | 0o644)
            return
        if _hides(members, path):
            return


def _hides(members: dict[str, tarfile.TarInfo], path: str) -> bool:
    """Whether the layer deletes what earlier ones have at the path, or replaces a folder above."""
    while path != "/":
        path, name = posixpath.split(path)
        if any(posixpath.join(path, mark) in members for mark in (WHITEOUT + name, OPAQUE)):
            return True
        if path in members and not members[path].isdir():
            return True
    return False


@contextmanager
def _opened(image: Image) -> Iterator[tarfile.TarFile]:
    try:
        with tarfile.open(image.archive) as archive:
            yield archive
    except tarfile.TarError as error:
        raise InfrastructureError(
            f"{image.archive} is damaged: delete it, and keep the image again with Docker"
        ) from error


def _manifest(archive: tarfile.TarFile) -> Any:
    return json.load(_member(archive, "manifest.json"))[0]


def _member(archive: tarfile.TarFile, name: str) -> IO[bytes]:
    if name not in archive.getnames() or not (content := archive.extractfile(name)):
        raise tarfile.ReadError(name)
    return content
