"""How an image, or a newer entry of the lock, differs from what is locked.

Tells the package managers of an image build which versions a lock wants.

Lists the packages of an image from its archive, in the format of `docker save`.

Nothing in the image runs, so it needs no shell, and what only root may read is listed too.
"""

import csv
import hashlib
import json
import posixpath
import re
import tarfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from linkmatrix.errors import InfrastructureError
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
_WHITEOUT, _OPAQUE = ".wh.", ".wh..wh..opq"

Files = Mapping[str, bytes]
Found = Iterator[tuple[str, str, str]]  # group, name, version and hash


def packages_of(
    image: Image, store: Store, content: Callable[[], Iterable[bytes]] | None = None
) -> Packages:
    """`content` gives the archive of an image that has none in the store."""
    key = key_of(["packages", 1, image.digest])
    if (known := store.recall(key)) is not None:
        return known
    with store.scratch() as scratch:
        archive = image.archive or scratch / "image.tar"
        if not image.archive:
            assert content
            with archive.open("wb") as file:
                file.writelines(content())
        try:
            listed = list_packages(archive)
        except (tarfile.TarError, LookupError, ValueError, TypeError, csv.Error) as error:
            raise InfrastructureError(f"cannot list the image's packages: {error!r}") from error
    store.remember(key, dict(listed))
    return listed


def list_packages(archive: Path) -> Packages:
    files = _databases(archive)
    groups: dict[str, dict[str, str]] = defaultdict(dict)
    for group, name, release in (*_debian(files), *_conda(files), *_pypi(files)):
        groups[group][name] = release
    others = filter(None, map(_OTHER_DATABASES.search, files))
    return {**groups, **{f"{UNREAD} {found[1] or found[2]}": {} for found in others}}


def _databases(archive: Path) -> Files:
    files: dict[str, bytes] = {}
    with tarfile.open(archive) as outer:
        manifest = outer.extractfile("manifest.json")
        for name in json.loads(manifest.read() if manifest else b"")[0]["Layers"]:
            with tarfile.open(fileobj=outer.extractfile(name)) as layer:
                files = _after(layer, files)
    return files


def _after(layer: tarfile.TarFile, below: Files) -> dict[str, bytes]:
    added, deleted = {}, []
    for member in layer:
        path = posixpath.normpath("/" + member.name.lstrip("/"))
        folder, name = posixpath.split(path)
        if name.startswith(_WHITEOUT):
            gone = "" if name == _OPAQUE else name.removeprefix(_WHITEOUT)
            deleted.append(posixpath.join(folder, gone).rstrip("/") + "/")
        elif _OTHER_DATABASES.search(path):
            added[path] = b""
        elif _WANTED.search(path) and (member.isreg() or member.islnk()):
            content = layer.extractfile(member)
            added[path] = content.read() if content else b""
    hidden = tuple(deleted)
    return {path: below[path] for path in below if not f"{path}/".startswith(hidden)} | added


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
        hashes = [r[:2] for r in rows if r[1:] and r[1] and not _OF_THE_INSTALLER.search(r[0])]
        name = re.sub(r"[_.]+", "-", found[2]).lower()
        yield f"{PYPI} {found[1] or '/'}", name, f"{found[3]} sha256:{key_of(sorted(hashes))}"


CONDA_ARGUMENT = "LINKMATRIX_CONDA_PINS"

_APT_FILE = "/etc/apt/preferences.d/00-linkmatrix-lock"
_PIP_FILE = "/etc/linkmatrix-pip-constraints.txt"


@dataclass(frozen=True)
class Steering:
    files: dict[str, bytes]  # for the build's context
    args: dict[str, str]
    lines: tuple[str, ...]  # for the start of each stage


def steering(packages: Packages) -> Steering:
    pip = "".join(f"{name}=={version}\n" for name, version in _versions(packages, PYPI))
    conda = " ".join(f"{name}={version}" for name, version in _versions(packages, CONDA))
    texts = {_APT_FILE: apt_preferences(packages), _PIP_FILE: pip}
    args = {CONDA_ARGUMENT: conda, "PIP_CONSTRAINT": pip and _PIP_FILE}
    targets = {f".linkmatrix{path}": path for path, text in texts.items() if text}
    given = {name: value for name, value in args.items() if value}
    return Steering(
        {name: texts[path].encode() for name, path in targets.items()},
        given,
        (*(f"COPY {name} {path}" for name, path in targets.items()), *(f"ARG {n}" for n in given)),
    )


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
