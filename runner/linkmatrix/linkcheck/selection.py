"""Which binaries a check is about. Whatever was asked for and holds none is a `no-match`."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from linkmatrix.linkcheck import globs
from linkmatrix.linkcheck.binary import filetype
from linkmatrix.linkcheck.binary.model import Binary
from linkmatrix.linkcheck.loader.inventory import Inventory, Item
from linkmatrix.linkcheck.loader.sysroot import Located, is_within
from linkmatrix.results.model import Finding
from linkmatrix.user_input import words

TAR = re.compile(r"\.(tar(\.\w+)?|tgz)$", re.IGNORECASE)


class Subject(NamedTuple):
    path: str
    base: str  # the folder from which the policy's relative paths count


@dataclass
class Selection:
    subjects: dict[Binary, Subject] = field(default_factory=dict)
    bases: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    # What the user named as one thing: a file that a glob matches, or with no globs a whole path.
    groups: dict[str, list[Binary]] = field(default_factory=lambda: defaultdict(list))
    # The other names of a finding's file: relative to its base, and those of links to it.
    aliases: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))


def select(
    inventory: Inventory, paths: Sequence[str], files: Sequence[str], outputs: Iterable[str]
) -> Selection:
    """In a matrix, a binary outside the builds' `outputs` is checked, but makes no match."""
    folders = [found.real for found in map(inventory.sysroot.locate, outputs) if found]
    selection = Selection()
    unmatched = dict.fromkeys(files)
    for path in paths:
        shown, top = inventory.name(path), inventory.sysroot.locate(path)
        if top is None:
            selection.findings.append(_no_match(shown, f"{shown} does not exist."))
            continue
        base = top.real if top.is_folder else posixpath.dirname(path)
        selection.bases.append(base)
        empty = True
        listed = _listed(inventory, path, top)
        selection.findings += _dangling(inventory, listed, files, selection.aliases)
        for outer, relative, item in _items(inventory, listed, files, top.is_folder):
            wanted = [glob for glob in files if globs.matches(glob, relative)]
            if isinstance(item.content, str):
                # A bundle that cannot be opened may hold what was asked for.
                wanted += [glob for glob in files if _may_hold(glob, relative)]
            if files and not wanted:
                continue
            is_built = not folders or _lies_in(inventory, outer, folders)
            if is_built:
                empty = False
                unmatched = {glob: None for glob in unmatched if glob not in wanted}
            else:
                selection.findings.append(_not_built(inventory.name(outer)))
            if isinstance(item.content, str):
                name = inventory.name(item.path)
                selection.findings.append(_unreadable(name, item.content))
            else:
                name = item.content.file
                selection.subjects.setdefault(item.content, Subject(item.path, base))
                if files:
                    group = inventory.name(outer) if "!/" in item.path else name
                    selection.groups[group].append(item.content)
                elif is_built:
                    selection.groups[shown].append(item.content)
            selection.aliases[name].add(relative)
        if empty and not files:
            hint = " Unpack it first: a tar file is not opened." if TAR.search(path) else ""
            selection.findings.append(_no_match(shown, f"{shown} holds no binary.{hint}"))
    # A name may hold spaces and commas, so a glob is a list only if it matches nothing as it is.
    if lists := [glob for glob in unmatched if len(words(glob)) > 1]:
        split: list[str] = []
        for glob in files:
            split += words(glob) if glob in lists else [glob]
        return select(inventory, paths, split, folders)
    where = ", ".join(name for path in paths if (name := inventory.name(path)) != ".")
    for glob in unmatched:
        message = f"`files: {glob}` matches no binary in {where or 'the output'}."
        selection.findings.append(_no_match(glob, message))
    if not paths:
        selection.findings.append(_no_match(".", "No path was given."))
    return selection


def _listed(inventory: Inventory, path: str, top: Located) -> dict[str, str]:
    """The files at or below the path: each one's name for the globs, and its whole path."""
    if not top.is_folder:
        return {posixpath.basename(path): path}
    folder = top.real.rstrip("/")
    # Links last: a library's $ORIGIN is the folder of the name by which it was opened.
    return {name: f"{folder}/{name}" for _, name in sorted(inventory.sysroot.walk(top))}


def _lies_in(inventory: Inventory, path: str, folders: Sequence[str]) -> bool:
    found = inventory.sysroot.locate(path)
    return not found or any(is_within(found.real, folder) for folder in folders)


def _dangling(
    inventory: Inventory, listed: dict[str, str], files: Sequence[str], aliases: dict[str, set[str]]
) -> Iterator[Finding]:
    """Another package may bring what a link leads to, so it is an error only if `files` asks."""
    for name in filter(filetype.promises_binary, listed):
        wanted = any(globs.matches(glob, name) for glob in files)
        if (wanted or not files) and inventory.sysroot.locate(listed[name]) is None:
            shown = inventory.name(listed[name])
            aliases[shown].add(name)
            message = (
                f"{shown} is a link that leads nowhere, so nothing of it is checked. Install the "
                "file that it names, and make the link relative."
            )
            yield Finding("unreadable", "error" if wanted else "warning", shown, message)


def _items(
    inventory: Inventory, listed: dict[str, str], files: Sequence[str], is_folder: bool
) -> Iterator[tuple[str, str, Item]]:
    """Each item with the path of the file that holds it, and its own name for the globs."""
    for name, outer in listed.items():
        if name.endswith("/"):
            yield outer, name, Item(outer, "the folder cannot be listed")
            continue
        is_wanted = any(globs.matches(glob, name) or _may_hold(glob, name) for glob in files)
        if files and is_folder and not is_wanted:
            continue
        file = inventory.sysroot.file(outer)
        for item in inventory.items(outer, named=not is_folder):
            if file and item.path.startswith(f"{file.real}!/"):
                yield outer, name + item.path.removeprefix(file.real), item
            else:
                yield outer, name, item


def _may_hold(glob: str, name: str) -> bool:
    return (filetype.is_bundle(name) or name.endswith("/")) and globs.may_match_inside(glob, name)


def _no_match(file: str, what: str) -> Finding:
    advice = "A check never passes empty: mend the path, or the build that should install there."
    return Finding("no-match", "error", file, f"{what} {advice}")


def _not_built(link: str) -> Finding:
    message = f"{link} is a link to a file that no build made. It is checked, but is no match."
    return Finding("no-match", "warning", link, message)


def _unreadable(file: str, why: str) -> Finding:
    message = (
        f"{file} cannot be read: {why}. If it is truncated or corrupt, build or copy it again."
    )
    return Finding("unreadable", "error", file, message)
