"""The earlier times that files of $SRC bear where a source holds old products."""

import json
import os
from collections.abc import Mapping
from pathlib import Path

from linkmatrix.errors import InputError
from linkmatrix.store import tree

# A stored tree has one time, so a kept one lists in this file what its build left unmade.
_LIST = ".linkmatrix-ages"


def apply(ages: Mapping[str, int], folder: Path) -> None:
    for name, item in tree.walk(folder):
        if name in ages:
            time = tree.SOURCE_DATE_EPOCH - ages[name]
            os.utime(item, (time, time), follow_symlinks=False)


def read(folder: Path) -> dict[str, int]:
    ages = {}
    for name, item in tree.walk(folder):
        age = tree.SOURCE_DATE_EPOCH - int(item.stat(follow_symlinks=False).st_mtime)
        if age > 0:
            ages[name] = age
    return ages


def write_list(before: Mapping[str, int], work_tree: Path) -> None:
    """Or a test's `make check` would run an old program that the build had no need to make."""
    tree.reclaim(work_tree)
    unchanged = {name: age for name, age in read(work_tree).items() if before.get(name) == age}
    if unchanged:
        tree.remove(work_tree / _LIST)
        (work_tree / _LIST).write_text(json.dumps(unchanged), encoding="utf-8")


def take_list(copy: Path) -> dict[str, int]:
    """No job sees the file."""
    path = copy / _LIST
    if not path.is_file() or path.is_symlink():
        return {}
    try:
        ages = {name: int(age) for name, age in dict(json.loads(path.read_bytes())).items()}
    except (ValueError, TypeError):
        raise InputError(f"a kept tree holds {_LIST}, a name that linkmatrix reserves") from None
    path.unlink()
    return ages
