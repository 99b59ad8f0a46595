"""Gets a task's folders to an engine: by bind mounts if it sees the store, else in volumes.

A name for the caller's user id in a container, without which whoami, git and ssh fail.
"""

import io
import os
import tarfile
import uuid
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from threading import Event, Lock

import docker.types
from docker.errors import APIError

from linkmatrix.engines.base import Mount, Preempted, Task
from linkmatrix.engines.docker import volumes
from linkmatrix.engines.docker.container import Containers, Layout, Tasks, bound
from linkmatrix.engines.docker.images import image_files
from linkmatrix.engines.docker.volumes import RemoteCache, volume
from linkmatrix.engines.log import Log
from linkmatrix.errors import InfrastructureError
from linkmatrix.images.model import Image
from linkmatrix.store.store import Store

PASSWD = "/etc/passwd"
NAME = b"linkmatrix"  # not the caller's own, which would make outputs differ between users


def with_account(
    layout: Layout,
    containers: Containers,
    image: Image,
    user: tuple[int, int],
    store: Store,
    *,
    sees_store: bool,
) -> Layout:
    passwd = _passwd(containers, image, user, store) if user[0] else None
    if not passwd:
        return layout
    if sees_store:
        mount = docker.types.Mount(PASSWD, str(passwd), "bind", read_only=True)
        return replace(layout, mounts=[*layout.mounts, mount])

    def before(container: str) -> None:
        layout.before(container)
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w") as archive:
            member = tarfile.TarInfo(PASSWD.lstrip("/"))
            member.size = passwd.stat().st_size
            archive.addfile(member, io.BytesIO(passwd.read_bytes()))
        containers.api.put_archive(container, "/", packed.getvalue())

    return replace(layout, before=before)


def _passwd(
    containers: Containers, image: Image, user: tuple[int, int], store: Store
) -> Path | None:
    """The image's own file with a line added; None where it needs none, or has no plain file."""
    with image_files(containers, image.digest, lambda: image, store) as read:
        own = read(PASSWD)
    if not own or own.is_symlink() or not own.is_file():
        return None
    lines = own.read_bytes().splitlines()
    if any(line.split(b":")[2:3] == [b"%d" % user[0]] for line in lines):
        return None
    content = b"\n".join([*lines, b"%s:x:%d:%d::/tmp:/bin/bash\n" % (NAME, *user)])
    file = store.area("accounts", "{}-{}-{}".format(image.digest, *user)) / "passwd"
    with store.lock(str(file)):
        if not file.exists() or file.read_bytes() != content:
            file.write_bytes(content)
    return file


ORIGINALS = "/.linkmatrix"  # where the trees lie that private folders are copied from


class Folders:
    def __init__(self, tasks: Tasks, depot: RemoteCache, store: Store) -> None:
        self._tasks, self._depot, self._store = tasks, depot, store
        self._containers = tasks.containers
        self._lock = Lock()
        self._shared: bool | None = None
        self._throwaways: dict[Path, str] = {}

    def layout(self, task: Task, stop: Event) -> Layout:
        assert task.image
        with self._lock:
            if self._shared is None:
                self._shared = self._shares_files(task.image, stop)
        layout = bound(task) if self._shared else self._carried(task, task.image, stop)
        user = self._tasks.machine.user
        return with_account(
            layout, self._containers, task.image, user, self._store, sees_store=self._shared
        )

    def _shares_files(self, image: Image, stop: Event) -> bool:
        """Its address does not tell: sockets get forwarded, and file systems exported."""
        containers = self._containers
        with self._store.scratch() as folder, suppress(APIError):
            trial = Task(": > written", image, Mount(folder, "/src", "write"))
            if containers.line.address.url.scheme == "unix" and not self._tasks.machine.confined:
                # Spares the usual case the start of a container.
                config = containers.api.create_host_config(mounts=list(bound(trial).mounts))
                with containers.created(image, host_config=config):
                    return True
            self._tasks.run(trial, bound(trial), Log(io.BytesIO()), stop)
            written = folder / "written"
            return written.exists() and written.stat().st_uid == os.getuid()
        return False

    def _carried(self, task: Task, image: Image, stop: Event) -> Layout:
        api, user = self._containers.api, self._tasks.machine.user
        folders = (task.workdir, *task.folders)
        own = [f for f in folders if not (f.lasting or f.throwaway)]
        trees = {
            f.digest: self._depot.tree(f.digest, f.local, image, stop) for f in own if f.digest
        }
        mounts: list[docker.types.Mount] = []
        copies = {}
        for number, folder in enumerate(folders):
            if folder.digest and folder.access == "read":
                mounts.append(volume(folder.inside, trees[folder.digest], read_only=True))
                continue
            mounts.append(volume(folder.inside, self._cache(folder, image, stop)))
            if folder.digest:
                copies[folder.inside] = original = f"{ORIGINALS}/{number}"
                mounts.append(volume(original, trees[folder.digest], read_only=True))

        def before(container: str) -> None:
            # Only from now on can nobody remove them.
            if any(name not in self._depot.whole_copies(digest) for digest, name in trees.items()):
                raise Preempted("one of its volumes was removed from the host")
            writable = [f.inside for f in folders if f.access != "read"]
            volumes.hand_over(api, container, writable, user)
            for f in own:
                if not f.digest and any(f.local.iterdir()):
                    volumes.send(api, container, f.local, f.inside, user, self._store)

        def after(container: str) -> None:
            for f in own:
                if f.access == "write":
                    volumes.fetch(api, container, f.inside, f.local)

        return Layout(mounts, copies, before, after)

    def _cache(self, folder: Mount, image: Image, stop: Event) -> str | None:
        if not folder.throwaway:
            return folder.lasting and self._depot.cache(folder.lasting)
        with self._lock:
            if folder.local not in self._throwaways:
                name = f"linkmatrix-throwaway-{uuid.uuid4().hex}"
                self._containers.api.create_volume(name, labels=self._containers.labels)
                if folder.seed:
                    self._seed(name, self._depot.cache(folder.seed), folder, image, stop)
                self._throwaways[folder.local] = name
            return self._throwaways[folder.local]

    def _seed(self, name: str, lasting: str, folder: Mount, image: Image, stop: Event) -> None:
        api, user = self._containers.api, self._tasks.machine.user
        layout = Layout(
            [volume(folder.inside, name), volume(ORIGINALS, lasting, read_only=True)],
            before=lambda container: volumes.hand_over(api, container, [folder.inside], user),
        )
        # Another run may be trimming the cache, so a file that cp misses is no fault.
        copy = Task(f"cp -a {ORIGINALS}/. . || test -w .", image, folder)
        if self._tasks.run(copy, layout, Log(said := io.BytesIO()), stop).status:
            cause = said.getvalue().decode(errors="replace")
            raise InfrastructureError(f"cannot copy the cache {folder.seed}: {cause}")
