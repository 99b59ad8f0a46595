"""Takes folders to a container and back, for an engine that does not see this machine's files."""

import subprocess
import tarfile
import tempfile
from collections.abc import Iterable
from pathlib import Path
from threading import Lock

import docker

from linkmatrix.engines.task import Folder
from linkmatrix.errors import InfrastructureError
from linkmatrix.store import tree

# Jobs share their caches: one must not be packed while another job's copy replaces it.
_FOLDERS = Lock()


def send(
    api: docker.APIClient, container: str, folders: Iterable[Folder], user: tuple[int, int]
) -> None:
    for folder in folders:
        owner = (0, 0) if folder.access == "read" else user

        def owned(member: tarfile.TarInfo, owner: tuple[int, int] = owner) -> tarfile.TarInfo:
            member.uid, member.gid = owner
            member.uname = member.gname = ""
            return member

        with tempfile.TemporaryFile() as file:
            with _FOLDERS, tarfile.open(fileobj=file, mode="w") as archive:
                archive.add(folder.local, folder.inside.lstrip("/"), filter=owned)
            file.seek(0)
            api.put_archive(container, "/", file)


def fetch(api: docker.APIClient, container: str, folders: Iterable[Folder]) -> None:
    for folder in folders:
        # Into a new folder, where tar follows no link that the job made.
        with tempfile.TemporaryDirectory(dir=folder.local.parent) as parent:
            fresh = Path(parent, "fresh")
            fresh.mkdir()
            with tempfile.TemporaryFile() as file:
                file.writelines(api.get_archive(container, folder.inside + "/.")[0])
                file.seek(0)
                command = ["tar", "--extract", "--no-same-owner", "--no-same-permissions"]
                done = subprocess.run(command, stdin=file, cwd=fresh, capture_output=True)
            if done.returncode:
                cause = done.stderr.decode(errors="replace").strip()
                raise InfrastructureError(f"cannot take {folder.inside} back: {cause}")
            with _FOLDERS:
                folder.local.rename(Path(parent, "old"))
                fresh.rename(folder.local)
            tree.remove(Path(parent))
