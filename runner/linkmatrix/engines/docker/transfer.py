"""Takes folders to a container and back, for an engine that does not see this machine's files."""

import io
import subprocess
import tarfile
import tempfile
from collections.abc import Iterable
from pathlib import Path

import docker

from linkmatrix.errors import InfrastructureError
from linkmatrix.store import Store, tree

Owner = tuple[int, int]


def send(
    api: docker.APIClient, container: str, local: Path, inside: str, owner: Owner, store: Store
) -> None:
    """Copies what `local` holds into the folder `inside`."""

    def owned(member: tarfile.TarInfo) -> tarfile.TarInfo:
        member.uid, member.gid = owner
        member.uname = member.gname = ""
        return member

    with store.scratch() as scratch, tempfile.TemporaryFile(dir=scratch) as file:
        with tarfile.open(fileobj=file, mode="w") as archive:
            for entry in sorted(local.iterdir()):
                archive.add(entry, entry.name, filter=owned)
        file.seek(0)
        api.put_archive(container, inside, file)


def hand_over(api: docker.APIClient, container: str, folders: Iterable[str], owner: Owner) -> None:
    """A new volume belongs to root."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for folder in folders:
            member = tarfile.TarInfo(folder.lstrip("/"))
            member.type, member.mode, member.mtime = tarfile.DIRTYPE, 0o755, tree.SOURCE_DATE_EPOCH
            member.uid, member.gid = owner
            archive.addfile(member)
    api.put_archive(container, "/", packed.getvalue())


def fetch(api: docker.APIClient, container: str, inside: str, local: Path) -> None:
    # Into a new folder, where tar follows no link that the job made.
    with tempfile.TemporaryDirectory(dir=local.parent) as parent:
        fresh = Path(parent, "fresh")
        fresh.mkdir()
        with tempfile.TemporaryFile(dir=parent) as file:
            # Without the dot, Docker and Podman name the entries of a volume differently.
            file.writelines(api.get_archive(container, inside + "/.")[0])
            file.seek(0)
            command = ["tar", "-xf", "-", "--no-same-owner", "--no-same-permissions"]
            done = subprocess.run(command, stdin=file, cwd=fresh, capture_output=True)
        if done.returncode:
            cause = done.stderr.decode(errors="replace").strip()
            raise InfrastructureError(f"cannot take {inside} back: {cause}")
        local.rename(Path(parent, "old"))
        fresh.rename(local)
        tree.remove(Path(parent))
