"""Git LFS keeps a large file outside git, and commits a short pointer to it in its place."""

import os
import re
import shutil
import stat
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from linkmatrix import git
from linkmatrix.errors import InfrastructureError, InputError
from linkmatrix.store.store import Store
from linkmatrix.store.tree import file_digest

_LONGEST_POINTER = 1024
_POINTER = re.compile(
    rb"""\s* version \ https?://(git-lfs\.github\.com|hawser\.github\.com|git-media\.io)/\S+ \s+
    (?P<extensions> (ext-\S+ \ \S+ \s+)* )
    oid \ sha256:(?P<oid>[0-9a-f]{64}) \s+
    size \ \d+ \s*""",
    re.VERBOSE,
)


@dataclass(frozen=True, slots=True)
class Pointer:
    oid: str  # the SHA-256 of the object
    encoded: bool  # by an extension, so that the object is not yet the file


def parse(content: bytes) -> Pointer | None:
    found = _POINTER.fullmatch(content) if len(content) < _LONGEST_POINTER else None
    if found is None:
        return None
    return Pointer(found["oid"].decode(), bool(found["extensions"]))


def pointers_among(root: Path, names: Iterable[str]) -> dict[str, Pointer]:
    """Those that read as pointers. Only their attributes tell whether they are."""
    pointers = {}
    for name in names:
        status = (root / name).lstat()
        is_short = stat.S_ISREG(status.st_mode) and status.st_size < _LONGEST_POINTER
        if is_short and (pointer := parse((root / name).read_bytes())):
            pointers[name] = pointer
    return pointers


def filtered_in_checkout(top: Path, names: Iterable[str]) -> list[str]:
    """Those under `filter=lfs`."""
    return _filtered(top, names, {})


def filtered_in_folder(folder: Path, names: Iterable[str], store: Store) -> list[str]:
    """Those under `filter=lfs`, by the folder's .gitattributes files alone."""
    with store.scratch() as empty:
        git.output(empty, "init", "--quiet", "--bare", "--template=")
        settings = {"GIT_DIR": str(empty), "GIT_WORK_TREE": str(folder), "GIT_ATTR_NOSYSTEM": "1"}
        no_home = {"HOME": str(empty), "XDG_CONFIG_HOME": str(empty)}
        return _filtered(folder, names, git.NO_USER_CONFIG | settings | no_home)


def _filtered(folder: Path, names: Iterable[str], env: Mapping[str, str]) -> list[str]:
    asked = os.fsencode("\0".join(names))
    done = git.attempt(folder, "check-attr", "--stdin", "-z", "filter", stdin=asked, env=env)
    if done.returncode:
        raise InfrastructureError(f"git check-attr failed in {folder}: {git.complaint(done)}")
    fields = os.fsdecode(done.stdout).split("\0")
    return [name for name, value in zip(fields[::3], fields[2::3], strict=False) if value == "lfs"]


def object_folders(repository: Path) -> list[Path]:
    """Its own, then those of the repositories from which it borrows objects."""
    common = repository / git.line(repository, "rev-parse", "--git-common-dir")
    setting = git.attempt(repository, "config", "--type=path", "--get", "lfs.storage")
    own = common / (os.fsdecode(setting.stdout).strip() or "lfs") / "objects"
    return [own, *(lender.parent / "lfs/objects" for lender in _alternates(common / "objects"))]


def _alternates(objects: Path) -> Iterator[Path]:
    listing = objects / "info/alternates"
    if listing.is_file():
        for line in os.fsdecode(listing.read_bytes()).splitlines():
            yield objects / line


def replace_pointer(
    root: Path, name: str, pointer: Pointer, folders: Iterable[Path], remedy: str
) -> None:
    """Put the real file in its place, from the first of the folders that has it intact."""
    if pointer.encoded:
        raise refusal(name, "An LFS extension encodes it: check it out, and use a `dir` source")
    fault = ""
    for folder in folders:
        stored = folder / pointer.oid[:2] / pointer.oid[2:4] / pointer.oid
        if stored.is_file():
            shutil.copyfile(stored, root / name)
            if file_digest(root / name) == pointer.oid:
                return
            fault = f"Its object is damaged: delete {stored}. "
    raise refusal(name, fault + remedy)


def refusal(name: str, remedy: str) -> InputError:
    return InputError(
        f"{name} is only a Git LFS pointer. {remedy}; or, if no job needs it, add it to `ignore`"
    )
