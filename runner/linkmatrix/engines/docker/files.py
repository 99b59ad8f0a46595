"""Reads single files of an image, as link checks ask for them, and keeps them in the store."""

import base64
import json
import os
import shutil
import tarfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

import docker

from linkmatrix.engines.docker.containers import Containers
from linkmatrix.engines.task import FileReader, Image
from linkmatrix.store import Store, key_of, seals

# The bits of Go's file mode, in which the engine describes a path.
FOLDER = 1 << 31
SPECIAL = 1 << 26 | 1 << 25 | 1 << 24 | 1 << 21  # device, pipe, socket, character device


@contextmanager
def image_files(
    containers: Containers, digest: str, image: Callable[[], Image], store: Store
) -> Iterator[FileReader]:
    """Asks for the image only when the store lacks a file of it."""
    kept = store.area("image-files", digest)
    with ExitStack() as stack:

        @cache
        def container() -> str:
            return stack.enter_context(containers.created(image()))

        def entry(path: str) -> Path | None:
            def fetch(draft: Path) -> None:
                _fetch(containers.api, container(), path, draft)

            place = seals.provide(store, kept / key_of(path) / "entry", fetch, str(kept))
            return place if os.path.lexists(place) else None

        yield entry


def _fetch(api: docker.APIClient, container: str, path: str, target: Path) -> None:
    # The library has no call for HEAD, and its GET of a folder would pack all that is below.
    url = f"{api.base_url}/v{api.api_version}/containers/{container}/archive"
    answer = api.head(url, params={"path": os.fsencode(path)}, timeout=api.timeout)
    if answer.status_code == 404:
        return
    answer.raise_for_status()
    mode = json.loads(base64.b64decode(answer.headers["X-Docker-Container-Path-Stat"]))["mode"]
    if mode & FOLDER:
        target.mkdir()
    elif not mode & SPECIAL:
        packed = target.with_name("packed")
        with packed.open("wb") as file:
            file.writelines(api.get_archive(container, path)[0])
        with tarfile.open(packed) as archive:
            member = archive.getmembers()[0]
            if member.issym():
                target.symlink_to(member.linkname)
            elif content := archive.extractfile(member):
                with target.open("wb") as copy:
                    shutil.copyfileobj(content, copy)
                target.chmod(member.mode & 0o755 | 0o644)
