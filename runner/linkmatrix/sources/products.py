"""What an earlier build left in a folder, and the times that let make judge it.

If all files of $SRC had one time, make would take such a product for up to date, and compile
neither an edit nor with the cell's compiler.
"""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from linkmatrix import git
from linkmatrix.sources.listing import Listing, Original
from linkmatrix.store.store import Store

_COMPILED_NAME = re.compile(r"\.(o|lo|a|la|so(\.\d+)*|class|cubin|fatbin|ptx)$")
_ELF = b"\x7fELF"
_COMPILED, _OTHER, _PATCHED = range(3)  # from old to new


def ages(listing: Listing, stored: Path, store: Store) -> dict[str, int]:
    """By how many seconds paths of the stored tree precede SOURCE_DATE_EPOCH in $SRC.

    They hold only an order, so that a touch which make would not notice changes no key.
    """
    untracked, ignored = _unknown_to_git(listing.originals)
    compiled = set()
    for entry in listing.entries:
        if entry.path in untracked and _is_compiled(listing.originals[entry.path], entry.kind):
            compiled.add(entry.path)
    if not compiled and not ignored:
        return {}

    taken = [entry for entry in store.listing(stored) if entry.kind != "link"]
    generated = (ignored - compiled) & {entry.path for entry in taken}
    if not generated and compiled.isdisjoint(entry.path for entry in taken):
        return {}
    moments = sorted(listing.originals[name].mtime for name in generated)
    listed, places = set(listing.entries), {}
    for entry in taken:
        original = listing.originals.get(entry.path)
        if original is None or (entry.kind != "folder" and entry not in listed):
            places[entry.path] = (_PATCHED, 0)
        elif entry.path in compiled:
            places[entry.path] = (_COMPILED, original.mtime)
        else:
            # Files share a place unless an ignored one was written between them.
            place = bisect_left(moments, original.mtime) + bisect_right(moments, original.mtime)
            places[entry.path] = (_OTHER, place)
    newest_first = sorted(set(places.values()), reverse=True)
    age_of = {place: age for age, place in enumerate(newest_first)}
    return {name: age_of[place] for name, place in places.items() if age_of[place]}


def _is_compiled(original: Original, kind: str) -> bool:
    if kind == "executable":
        with Path(original.path).open("rb") as file:
            if file.read(len(_ELF)) == _ELF:
                return True
    return kind != "folder" and bool(_COMPILED_NAME.search(original.path))


def _unknown_to_git(originals: Mapping[str, Original]) -> tuple[set[str], set[str]]:
    """The names that git does not track, and those of them that it ignores."""
    by_checkout: dict[Path | None, dict[str, str]] = defaultdict(dict)
    checkout_of = cache(lambda folder: git.checkout_of(Path(folder or "/")))
    for name, original in originals.items():
        by_checkout[checkout_of(original.path.rpartition("/")[0])][name] = original.path
    untracked, ignored = set(by_checkout.pop(None, {})), set[str]()
    for top, paths in by_checkout.items():
        assert top
        tracked = _tracked(top)
        if tracked is None:  # git cannot tell, so any of them may be a product
            untracked.update(paths)
            ignored.update(paths)
            continue
        others = {name: Path(path) for name, path in paths.items() if path not in tracked}
        matched = git.ignored(top, others.values()) if others else set()
        untracked.update(others)
        ignored.update(name for name, path in others.items() if path in matched)
    return untracked, ignored


def _tracked(top: Path) -> set[str] | None:
    """With each folder that leads to one. Strings, since Paths take seconds for a large source."""
    if (names := git.tracked_names(top)) is None:
        return None
    prefix, found = str(top).rstrip("/"), set()
    for name in names:
        path = f"{prefix}/{name}"
        while path not in found:
            found.add(path)
            path = path.rpartition("/")[0]
    return found
