"""Pairs the installed files of two sides, across new version numbers in their names."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable

from linkmatrix.compare.abi_ignore import AbiIgnore
from linkmatrix.compare.instrumentation import own_files
from linkmatrix.results.model import JobResult

# A lone number is no version, or sha1.h would stand for sha3.h.
_VERSION = re.compile(
    r"(?<=\.so)(\.\d\w*)+|(?<!\d)\d+(\.\d+)+([-.~]?(a|b|rc|alpha|beta|dev|post)\d+)*"
)
_BUILD_ID = re.compile(r"(?<=\.build-id/)[0-9a-f]{2}/[0-9a-f]+")


def gone_files(base: JobResult, head: JobResult) -> tuple[str, ...]:
    if base.files is None or head.files is None:
        return ()
    ignore = AbiIgnore(head.abi_ignore)
    old = own_files(base)
    # The loader asks for a soname by its exact name, so no other version stands in for it.
    sonames = {library.soname for library in head.libraries if library.soname}
    kept = file_pairs(old, own_files(head), exact=sonames)
    return tuple(file for file in old if file not in kept and not ignore.excuses(file))


def file_pairs(
    base: Iterable[str], head: Iterable[str], exact: Collection[str] = ()
) -> dict[str, str]:
    """The name on head of each file of base that has one. No file stands for two."""
    old, new = set(base), set(head)
    pairs = {file: file for file in old & new}
    keys: list[Callable[[str], str]] = [_same_depth, _any_version]
    for key in keys:
        free = defaultdict(list)
        for file in sorted(new.difference(pairs.values()), reverse=True):
            free[key(file)].append(file)
        for file in sorted(old.difference(pairs)):
            if free[key(file)] and file.rpartition("/")[2] not in exact:
                pairs[file] = free[key(file)].pop()
    return pairs


def _same_depth(file: str) -> str:
    """It keeps the link libx.so.1 apart from the file libx.so.1.2."""
    return _VERSION.sub(lambda version: "#" + "." * version[0].count("."), file)


def _any_version(file: str) -> str:
    return _VERSION.sub("#", _BUILD_ID.sub("#", file))
