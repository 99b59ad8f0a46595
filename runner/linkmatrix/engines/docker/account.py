"""A name for the caller's user id in a container, without which whoami, git and ssh fail."""

import io
import tarfile
from dataclasses import replace
from pathlib import Path

from docker.types import Mount

from linkmatrix.engines.docker.containers import Containers
from linkmatrix.engines.docker.files import image_files
from linkmatrix.engines.docker.tasks import Layout
from linkmatrix.engines.task import Image
from linkmatrix.store import Store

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
        mount = Mount(PASSWD, str(passwd), "bind", read_only=True)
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
