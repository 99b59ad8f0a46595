"""An image's packages: listing them, pinning a build to them, and comparing two lists.

They are read from the image's archive. Nothing in the image runs, so it needs no shell, and what
only root may read is listed too.
"""

import csv
import hashlib
import json
import posixpath
import re
import tarfile
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from linkmatrix.errors import InfrastructureError
from linkmatrix.images.layers import WHITEOUT, Export, ImageArchive, Layer, archive_file
from linkmatrix.images.model import Image, Packages
from linkmatrix.store.store import Store, key_of

DEBIAN, CONDA, PYPI = "debian", "conda", "pypi"
UNREAD = "unread"  # a package database of another kind; its group stays empty

_DPKG = "/var/lib/dpkg"
_OTHER_DATABASES = re.compile(r"/(rpm)/(?:rpmdb\.sqlite|Packages(?:\.db)?)$|/(apk)/db/installed$")
_WANTED = re.compile(
    rf"^{_DPKG}/(status|info/[^/]+(?<!\.list))$"
    r"|/conda-meta/[^/]+\.json$|\.dist-info/(RECORD|INSTALLER)$"
)
_OF_THE_INSTALLER = re.compile(r"\.dist-info/(INSTALLER|REQUESTED|direct_url\.json|uv_\w+\.json)$")

CONDA_ARGUMENT = "LINKMATRIX_CONDA_PINS"
_APT_FILE = "/etc/apt/preferences.d/00-linkmatrix-lock"
_PIP_FILE = "/etc/linkmatrix-pip-constraints.txt"

Files = Mapping[str, bytes]
Found = Iterator[tuple[str, str, str]]  # group, name, version and hash


@dataclass(frozen=True)
class Steering:
    files: dict[str, bytes]  # for the build's context
    args: dict[str, str]
    lines: tuple[str, ...]  # for the start of each stage


def packages_of(image: Image, store: Store, export: Export | None = None) -> Packages:
    key = key_of(["packages", 1, image.digest])
    if (known := store.get_record(key)) is not None:
        return known
    with archive_file(image, store, export) as archive:
        try:
            listed = list_packages(archive)
        except (tarfile.TarError, LookupError, ValueError, TypeError, csv.Error) as error:
            raise InfrastructureError(f"cannot list the image's packages: {error!r}") from error
    store.put_record(key, dict(listed))
    return listed


def list_packages(archive: Path) -> Packages:
    files = _databases(archive)
    groups: dict[str, dict[str, str]] = defaultdict(dict)
    for group, name, release in (*_debian(files), *_conda(files), *_pypi(files)):
        groups[group][name] = release
    for path in files:
        if other := _OTHER_DATABASES.search(path):
            groups[f"{UNREAD} {other[1] or other[2]}"] = {}
    return dict(groups)


def _databases(file: Path) -> Files:
    files: dict[str, bytes] = {}
    with tarfile.open(file) as tar:
        archive = ImageArchive(tar)
        for name in archive.manifest["Layers"]:
            layer = Layer(archive.part(name))
            files = {path: files[path] for path in files if not layer.deletes(path)}
            files.update(_databases_in(layer))
    return files


def _databases_in(layer: Layer) -> Iterator[tuple[str, bytes]]:
    for path, member in layer.members.items():
        if posixpath.basename(path).startswith(WHITEOUT):
            continue
        if _OTHER_DATABASES.search(path):
            yield path, b""
        elif _WANTED.search(path) and (member.isreg() or member.islnk()):
            content = layer.tar.extractfile(member)
            yield path, content.read() if content else b""


def _debian(files: Files) -> Found:
    """dpkg forgets the hash of a .deb, but keeps its scripts and the hash of each of its files."""
    control: dict[str, dict[str, str]] = defaultdict(dict)
    for path, content in files.items():
        if path.startswith(f"{_DPKG}/info/"):
            package, _, kind = posixpath.basename(path).rpartition(".")
            control[package][kind] = hashlib.sha256(content).hexdigest()
    paragraphs = files.get(f"{_DPKG}/status", b"").decode(errors="replace").split("\n\n")
    entries = [dict(re.findall(r"^([\w-]+): ?(.*(?:\n .*)*)", text, re.M)) for text in paragraphs]
    native = {"all", *(e["Architecture"] for e in entries if e.get("Package") == "dpkg")}
    for entry in filter(None, entries):
        if entry["Status"].endswith(("not-installed", "config-files")):
            continue
        name, qualified = entry["Package"], f"{entry['Package']}:{entry['Architecture']}"
        # One with a third word is left over from an earlier version.
        conffiles = re.findall(r"^ (\S+ \S+)$", entry.get("Conffiles", ""), re.M)
        digest = key_of([control.get(qualified) or control.get(name), sorted(conffiles)])
        release = f"{entry['Version']} sha256:{digest}"
        yield DEBIAN, name if entry["Architecture"] in native else qualified, release


def _conda(files: Files) -> Found:
    for path, content in files.items():
        prefix, found, _ = path.rpartition("/conda-meta/")
        if found and path.endswith(".json") and "build" in (record := json.loads(content)):
            hashes = [f"{kind}:{record[kind]}" for kind in ("sha256", "md5") if record.get(kind)]
            # One that was installed from a file may have none, but lists its files' hashes.
            hashes.append(f"paths:{key_of(record.get('paths_data'))}")
            release = f"{record['version']}={record['build']} {hashes[0]}"
            yield f"{CONDA} {prefix or '/'}", record["name"], release


def _pypi(files: Files) -> Found:
    """Those that came with a Debian or conda package, or inside another, are locked by that."""
    for path, content in files.items():
        found = re.fullmatch(r"(.*)/([\w.]+)-([\w.+!]+)\.dist-info/RECORD", path)
        if not found or "/_vendor/" in path or path.startswith("/usr/lib/python3/dist-packages/"):
            continue
        if files.get(path.removesuffix("RECORD") + "INSTALLER", b"").strip() == b"conda":
            continue
        rows = csv.reader(content.decode(errors="replace").splitlines())
        hashed = [row[:2] for row in rows if len(row) > 1 and row[1]]
        hashes = [[file, digest] for file, digest in hashed if not _OF_THE_INSTALLER.search(file)]
        name = re.sub(r"[_.]+", "-", found[2]).lower()
        yield f"{PYPI} {found[1] or '/'}", name, f"{found[3]} sha256:{key_of(sorted(hashes))}"


def steering(packages: Packages) -> Steering:
    pip = "".join(f"{name}=={version}\n" for name, version in _versions(packages, PYPI))
    conda = " ".join(f"{name}={version}" for name, version in _versions(packages, CONDA))
    files, args, lines = {}, {}, []
    for path, text in ((_APT_FILE, apt_preferences(packages)), (_PIP_FILE, pip)):
        if text:
            files[f".linkmatrix{path}"] = text.encode()
            lines.append(f"COPY .linkmatrix{path} {path}")
    if conda:
        args[CONDA_ARGUMENT] = conda
    if pip:
        args["PIP_CONSTRAINT"] = _PIP_FILE
    lines += [f"ARG {name}" for name in args]
    return Steering(files, args, tuple(lines))


def apt_preferences(packages: Packages) -> str:
    """Where a version is not served, apt takes another, and the drift then names them all."""
    return "".join(
        f"Package: {name}\nPin: version {version}\nPin-Priority: 1001\n\n"
        for name, version in _versions(packages, DEBIAN)
    )


def _versions(packages: Packages, manager: str) -> list[tuple[str, str]]:
    """But for a package that two environments hold in different versions."""
    versions = defaultdict(set)
    for group, releases in packages.items():
        if group.split()[:1] == [manager]:
            for name, release in releases.items():
                versions[name].add(release.split()[0])
    return sorted((name, min(found)) for name, found in versions.items() if len(found) == 1)


def package_drift(locked: Packages, found: Packages) -> Iterator[str]:
    for group in sorted({*locked, *found}):
        before, now = locked.get(group, {}), found.get(group, {})
        where = "" if group == DEBIAN else f" ({group})"
        for name in sorted({*before, *now}):
            if before.get(name) != now.get(name):
                yield f"{name}{where} {_change(before.get(name), now.get(name))}"


def _change(locked: str | None, found: str | None) -> str:
    old, new = (release.split()[0] if release else None for release in (locked, found))
    if old is None:
        return f"{new} is added"
    if new is None:
        return f"{old} is missing"
    return f"{old} has other content" if old == new else f"is {new}, not {old}"
