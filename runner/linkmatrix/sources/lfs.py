"""Git LFS keeps a large file outside git, and commits a short pointer to it in its place."""

import os
import re
import shutil
import stat
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from linkmatrix import git
from linkmatrix.errors import InputError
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


class Pointer(NamedTuple):
    oid: str  # the SHA-256 of the object
    encoded: bool  # by an extension, so that the object is not yet the file


def parse(content: bytes) -> Pointer | None:
    found = _POINTER.fullmatch(content) if len(content) < _LONGEST_POINTER else None
    return Pointer(found["oid"].decode(), bool(found["extensions"])) if found else None


def pointers_among(root: Path, names: Iterable[str]) -> dict[str, Pointer]:
    """Those that read as pointers. Only their attributes tell whether they are."""
    pointers = {}
    for name in names:
        status = (root / name).lstat()
        is_short = stat.S_ISREG(status.st_mode) and status.st_size < _LONGEST_POINTER
        if is_short and (pointer := parse((root / name).read_bytes())):
            pointers[name] = pointer
    return pointers


def filtered_in_folder(folder: Path, names: Iterable[str], store: Store) -> list[str]:
    """Those under `filter=lfs`, by the folder's .gitattributes files alone."""
    with store.scratch() as empty:
        git.init_bare(empty)
        settings = {"GIT_DIR": str(empty), "GIT_WORK_TREE": str(folder), "GIT_ATTR_NOSYSTEM": "1"}
        no_home = {"HOME": str(empty), "XDG_CONFIG_HOME": str(empty)}
        return filtered(folder, names, git.NO_USER_CONFIG | settings | no_home)


def filtered(top: Path, names: Iterable[str], env: Mapping[str, str] | None = None) -> list[str]:
    """Those of a checkout's files that are under `filter=lfs`."""
    asked = os.fsencode("\0".join(names))
    answer = git.output(top, "check-attr", "--stdin", "-z", "filter", stdin=asked, env=env)
    fields = os.fsdecode(answer).split("\0")  # three for each file: name, attribute and value
    return [name for name, value in zip(fields[::3], fields[2::3], strict=False) if value == "lfs"]


def object_folders(repository: Path) -> list[Path]:
    """Its own, then those of the repositories from which it borrows objects."""
    common = repository / git.line(repository, "rev-parse", "--git-common-dir")
    storage = git.setting(repository, "lfs.storage", "--type=path") or "lfs"
    folders = [common / storage / "objects"]
    alternates = common / "objects/info/alternates"
    if alternates.is_file():
        for lender in os.fsdecode(alternates.read_bytes()).splitlines():
            folders.append((common / "objects" / lender).parent / "lfs/objects")
    return folders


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
            mode = stat.S_IMODE((root / name).stat().st_mode)
            (root / name).unlink()  # it may be a stored file
            shutil.copyfile(stored, root / name)
            (root / name).chmod(mode)
            if file_digest(root / name) == pointer.oid:
                return
            fault = f"Its object is damaged: delete {stored}. "
    raise refusal(name, fault + remedy)


def refusal(name: str, remedy: str = "Use a clone in which `git lfs pull` has run") -> InputError:
    return InputError(
        f"{name} is only a Git LFS pointer. {remedy}; or, if no job needs it, add it to `ignore`"
    )
