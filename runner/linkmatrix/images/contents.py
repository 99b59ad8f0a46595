"""What an image holds, whenever it was built. A rebuild changes its digest, but often not this."""

import hashlib
import re
import tarfile

from linkmatrix.errors import InfrastructureError
from linkmatrix.images.layers import Export, ImageArchive, Layer, archive_file, how_it_runs
from linkmatrix.images.model import Image
from linkmatrix.store.store import Store, key_of

# What installers leave of their own run. No program's speed depends on it.
_LEFTOVERS = re.compile(
    r"""
    /var/log/(apt/.* | (alternatives|dpkg|fontconfig|hawkey|dnf(\.\w+)?)\.log | faillog | lastlog)
    | /var/cache/(apt|dnf|fontconfig|ldconfig)/.* | /var/lib/apt/lists/.* | /root/\.cache/pip/.*
    | .*/conda-meta/history
    | /etc/shadow-?  # has the day on which a package added its user
    | /etc/machine-id | /var/lib/dbus/machine-id | /etc/ssh/ssh_host_\w+_key(\.pub)?
    """,
    re.VERBOSE,
)
_PYC_HEADER = 16  # bytes, which hold the time at which the source was installed


def contents_of(image: Image, store: Store, export: Export) -> str:
    """A digest of its settings and of each layer's files, without their times."""
    key = key_of(["contents", _LEFTOVERS.pattern, image.digest])
    if known := store.get_record(key):
        return str(known["digest"])
    try:
        with archive_file(image, store, export) as file, tarfile.open(file) as tar:
            archive = ImageArchive(tar)
            layers = [_files(Layer(archive.part(name))) for name in archive.manifest["Layers"]]
            digest = key_of([layers, how_it_runs(archive.config().get("config") or {})])
    except (tarfile.TarError, LookupError, ValueError) as error:
        raise InfrastructureError(f"cannot read the image's files: {error!r}") from error
    store.put_record(key, {"digest": digest})
    return digest


def _files(layer: Layer) -> str:
    files = {
        path: _entry(layer.tar, member)
        for path, member in layer.members.items()
        if not _LEFTOVERS.fullmatch(path)
    }
    return key_of(files)


def _entry(tar: tarfile.TarFile, member: tarfile.TarInfo) -> list[object]:
    content = hashlib.sha256()
    if member.isreg() and (file := tar.extractfile(member)):
        file.seek(_PYC_HEADER if member.name.endswith(".pyc") else 0)
        while chunk := file.read(1 << 20):
            content.update(chunk)
    attributes = {name: it for name, it in member.pax_headers.items() if ".xattr." in name}
    rights = [member.mode, member.uid, member.gid, attributes]
    return [member.type.decode(), member.linkname, rights, content.hexdigest()]
