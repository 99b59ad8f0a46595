"""Archives as sources: fetched once, verified, and unpacked below one folder."""

import gzip
import lzma
import os
import shutil
import stat
import tarfile
import zipfile
import zlib
from base64 import b64encode
from http.client import HTTPException
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import unquote_to_bytes, urlsplit
from urllib.request import Request, urlopen

from linkmatrix.errors import InfrastructureError, InputError
from linkmatrix.site.apt import without_logins
from linkmatrix.site.debian import fetch_source
from linkmatrix.sources import lfs
from linkmatrix.sources.prepare import SourceFilter, stored_tree
from linkmatrix.sources.remote import without_credentials
from linkmatrix.sources.safe_write import Writer
from linkmatrix.store import checksums, tree
from linkmatrix.store.disk_space import says_full
from linkmatrix.store.store import Store, key_of
from linkmatrix.store.tree import digest_if_readable, file_digest

_SILENCE_SECONDS = 60
_DAMAGE = (
    tarfile.TarError,
    zipfile.BadZipFile,
    gzip.BadGzipFile,
    lzma.LZMAError,
    zlib.error,
    EOFError,
    KeyError,
)


def url_tree(url: str, sha256: str, source_filter: SourceFilter, store: Store) -> str:
    # With the URL left out, a new version beside a forgotten hash would build the old one.
    identity = ["url", url, sha256]

    def fill(root: Path) -> None:
        archive = store.area("downloads", key_of(identity)) / "archive"
        with store.lock(str(archive)), store.scratch() as scratch:
            if digest_if_readable(archive) != sha256:
                _download(url, scratch / "archive")
                if (found := file_digest(scratch / "archive")) != sha256:
                    name = without_credentials(url)
                    raise InputError(f"{name} has sha256 {found}, but the matrix says {sha256}")
                checksums.put(store, scratch / "archive", archive)
        unpack(archive, root, without_credentials(url))
        _refuse_pointers(root, source_filter, store)

    return stored_tree(store, source_filter, identity, fill)


def debian_tree(package: str, sha256: str | None, source_filter: SourceFilter, store: Store) -> str:
    def fill(root: Path) -> None:
        archive = debian_archive(package, store, sha256)
        if sha256 and (found := file_digest(archive)) != sha256:
            archive.unlink()  # another mirror may still serve the right one
            raise InputError(f"Debian's {package} has sha256 {found}, but the lock says {sha256}")
        unpack(archive, root, f"Debian's {package}")
        _refuse_pointers(root, source_filter, store)

    return stored_tree(
        store, source_filter, ["debian", package, *([sha256] if sha256 else [])], fill
    )


def debian_archive(package: str, store: Store, sha256: str | None = None) -> Path:
    name, _, version = package.partition("=")
    if not name or not version:
        raise InputError(f"a debian source is written name=version, not '{package}'")
    archive = store.area("downloads", key_of(["debian", package])) / "archive"
    with store.lock(str(archive)), store.scratch() as scratch:
        as_locked = sha256 and digest_if_readable(archive) == sha256
        if not as_locked and not checksums.is_intact(store, archive):
            checksums.put(store, fetch_source(name, version, scratch), archive)
    return archive


def _download(url: str, target: Path) -> None:
    try:
        # urllib would take a login for a part of the host's name, and quote it in its error.
        request, parts = Request(url), urlsplit(url)
        if parts.username and parts.scheme.startswith("http"):
            request = Request(without_logins(url))
            login = unquote_to_bytes(f"{parts.username}:{parts.password or ''}")
            request.add_unredirected_header("Authorization", f"Basic {b64encode(login).decode()}")
        with urlopen(request, timeout=_SILENCE_SECONDS) as response, target.open("wb") as file:
            shutil.copyfileobj(response, file)
            if getattr(response, "length", 0):
                raise HTTPException("the connection closed before the end of the file")
    except (OSError, HTTPException, ValueError) as error:
        if says_full(error):
            raise
        missing = isinstance(error, HTTPError) and error.code in (404, 410)
        mistyped = isinstance(error, ValueError) or not url.lower().startswith(("http", "ftp"))
        fault = InputError if missing or mistyped else InfrastructureError
        raise fault(without_credentials(f"cannot download {url}: {error}")) from None


def unpack(archive: Path, root: Path, origin: str) -> None:
    """Unpack into the empty folder `root`, without the top folder if there is only one."""
    writer = Writer(root, origin)
    try:
        if tarfile.is_tarfile(archive):
            _unpack_tar(archive, writer)
        elif zipfile.is_zipfile(archive):
            _unpack_zip(archive, writer)
        else:
            raise InputError(f"{origin} is not a tar (plain, gzip, bzip2 or xz) or zip archive")
    except _DAMAGE as error:
        raise InputError(f"{origin} is damaged: {error}") from None
    top = list(root.iterdir())
    if len(top) == 1 and top[0].is_dir() and not top[0].is_symlink():
        top[0].rename(root.with_name("top")).replace(root)


def _refuse_pointers(root: Path, source_filter: SourceFilter, store: Store) -> None:
    """A forge's archive of a commit may hold Git LFS pointers, and never the objects."""
    pointers = lfs.pointers_among(
        root, (name for name, _ in tree.walk(root) if source_filter.wants(name))
    )
    if pointers and (filtered := lfs.filtered_in_folder(root, pointers, store)):
        raise lfs.refusal(filtered[0], "Use a clone in which `git lfs pull` has run")


def _unpack_tar(archive: Path, writer: Writer) -> None:
    with tarfile.open(archive) as tar:
        for member in tar:
            if member.isdir():
                writer.folder(member.name)
            elif member.issym():
                writer.link(member.name, member.linkname)
            elif (member.isreg() or member.islnk()) and (content := tar.extractfile(member)):
                writer.file(member.name, content, executable=bool(member.mode & stat.S_IXUSR))


def _unpack_zip(archive: Path, writer: Writer) -> None:
    with zipfile.ZipFile(archive) as zipped:
        for member in zipped.infolist():
            mode = member.external_attr >> 16
            if member.is_dir():
                writer.folder(member.filename)
            elif stat.S_ISLNK(mode):
                writer.link(member.filename, os.fsdecode(zipped.read(member)))
            else:
                with zipped.open(member) as content:
                    writer.file(member.filename, content, executable=bool(mode & stat.S_IXUSR))
