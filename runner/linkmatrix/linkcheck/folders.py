"""What kind of folder a run path leads to: one of CUDA's stubs, or one that a build ran in."""

import posixpath
from collections.abc import Sequence
from pathlib import PurePosixPath

from linkmatrix.linkcheck.device.stub import DRIVER
from linkmatrix.linkcheck.facts import Binary
from linkmatrix.linkcheck.inventory import Inventory
from linkmatrix.linkcheck.root import Root, is_within

BUILD_MARKS = ("CMakeCache.txt", "config.status", "build.ninja")


def holds_stubs(inventory: Inventory, path: str) -> bool:
    """A `stubs` folder that this root lacks may well be there on a machine with a toolkit."""
    root = inventory.root
    if not path.startswith("/"):
        return False
    named = posixpath.basename(posixpath.normpath(path)) == "stubs"
    if named and ("cuda" in path.lower() or root.locate(path) is None):
        return True
    for name in ("libcuda.so", DRIVER):
        if found := root.file(f"{path}/{name}"):
            driver = inventory.read(found)
            is_stub = isinstance(driver, Binary) and driver.stub_driver
            if named or is_stub or "/stubs/" in found.real:
                return True
    return False


def is_in_build_folder(root: Root, entry: str, owner: str, stated: Sequence[str]) -> bool:
    """With none stated, a build folder is known by its files, if the owner was taken out of it."""
    plain = posixpath.normpath(entry)
    if stated:
        return any(is_within(plain, folder) for folder in stated)
    found = root.locate(plain) if plain.startswith("/") else None
    return found is not None and any(
        root.file(f"{folder}/{mark}")
        for folder in map(str, (found.real, *PurePosixPath(found.real).parents))
        if not is_within(owner, folder)
        for mark in BUILD_MARKS
    )
