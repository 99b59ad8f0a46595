"""The files that differ between two commits, with those of their submodules."""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from linkmatrix import git
from linkmatrix.errors import InputError
from linkmatrix.reach.counterparts import SourceFile
from linkmatrix.reach.inclusions import Inclusion, inclusions, names_for
from linkmatrix.reach.languages import is_source, is_template
from linkmatrix.reach.model import DiffLine, FileDiff
from linkmatrix.sources.export import Repository, find_submodule
from linkmatrix.store.store import Store

_PLAIN = ("--no-ext-diff", "--no-textconv", "--no-color", "--unified=3")
_CHANGES = ("diff-tree", "-r", "--find-renames", "--ignore-submodules=none", "--submodule=short")
_HUNK = re.compile(rb"@@ -(\d+)(?:,\d+)? \+(\d+)")
_OBJECTS = re.compile(rb"^index (\w+)\.\.(\w+)", re.MULTILINE)

Hunks = tuple[tuple[DiffLine, ...], ...]


@dataclass(frozen=True)
class ChangedFile:
    diff: FileDiff
    old: SourceFile | None  # None where there is no text on that side
    new: SourceFile | None


class Dangling(NamedTuple):
    """The lines of one file of head that include a name which only a file of base had."""

    file: SourceFile
    names: dict[int, str]  # by line


@dataclass
class Diff:
    files: list[ChangedFile] = field(default_factory=list)
    tracked: set[str] = field(default_factory=set)  # the paths of both sides
    unreadable: list[str] = field(default_factory=list)  # why a submodule's files are not listed
    lost: set[str] = field(default_factory=set)  # the names that could be included only on base
    dangling: list[Dangling] = field(default_factory=list)


@dataclass(frozen=True)
class _Side:
    repository: Repository
    commit: str  # or the empty tree
    prefix: str = ""

    @cached_property
    def objects(self) -> dict[str, str]:
        return git.files(self.repository.objects, self.commit)

    @cached_property
    def _paths(self) -> dict[str, list[str]]:
        """By object, and for templates by name too."""
        paths = defaultdict(list)
        for path, name in self.objects.items():
            paths[name].append(self.prefix + path)
            if is_template(path):
                paths[posixpath.basename(path)].append(self.prefix + path)
        return paths

    @cached_property
    def _inclusions(self) -> list[Inclusion]:
        return list(inclusions(self.repository.objects, self.commit))

    @cached_property
    def _included(self) -> set[str]:
        """The names, without folders, of the files that its source includes in quotes."""
        return {posixpath.basename(each.name) for each in self._inclusions if each.is_quoted}

    def including(self, names: Set[str]) -> Iterator[Dangling]:
        by_file: dict[str, dict[int, str]] = defaultdict(dict)
        for path, line, name, _ in self._inclusions if names else ():
            if name in names:
                by_file[path][line] = name
        for path, lines in by_file.items():
            blob = git.output(self.repository.objects, "cat-file", "blob", self.objects[path])
            file = self.source(path, blob)
            yield Dangling(file, {line: name for line, name in lines.items() if file.code[line]})

    def is_source(self, path: str) -> bool:
        return is_source(path) or posixpath.basename(path) in self._included

    def source(self, path: str, content: bytes) -> SourceFile:
        rivals = {*self._paths[self.objects[path]], *self._paths[posixpath.basename(path)]}
        return SourceFile(self.prefix + path, content, tuple(sorted(rivals)))

    def submodule(self, path: str, version: git.Version, store: Store) -> "_Side | None":
        if version.mode != git.SUBMODULE:
            return None
        declared = git.attempt(self.repository.objects, "show", f"{self.commit}:.gitmodules").stdout
        found = find_submodule(self.repository, declared, path, version.object, store)
        return found and _Side(found, version.object, f"{self.prefix}{path}/")

    def emptied(self) -> "_Side":
        nothing = git.line(self.repository.objects, "hash-object", "-t", "tree", "--stdin")
        return _Side(self.repository, nothing, self.prefix)


def diff_between(repository: Repository, base: str, head: str, store: Store) -> Diff:
    diff = Diff()
    _add(diff, _Side(repository, base), _Side(repository, head), store)
    return diff


def _add(diff: Diff, base: _Side, head: _Side, store: Store) -> None:
    diff.tracked |= {side.prefix + path for side in (base, head) for path in side.objects}
    pair = _Pair(base, head)
    changes = list(pair.changes())
    patches = pair.patches()
    texts = [c for _, path, c in changes if head.is_source(path) or patches.get(_objects(c))]
    contents = pair.contents(version for change in texts for version in change)
    for old_path, path, change in changes:
        if git.SUBMODULE in (change.before.mode, change.after.mode):
            _add_submodule(diff, (base, head), path, change, store)
        old, new = (contents.get(version) for version in change)
        source = (old, new) != (None, None) and head.is_source(path)
        hunks = patches.get(_objects(change), ())
        if source and not hunks and old != new:  # git took it for binary, or its type changed
            hunks = pair.as_text(old_path, path)
        kind: Literal["source", "other"] = "source" if source else "other"
        listed = FileDiff(head.prefix + path, head.prefix + old_path, kind, hunks)
        before = None if old is None else base.source(old_path, old)
        after = None if new is None else head.source(path, new)
        diff.files.append(ChangedFile(listed, before, after))
    gone = (base.prefix + path for path in base.objects.keys() - head.objects.keys())
    diff.lost |= names_for(gone)
    if diff.lost:
        diff.lost -= names_for(head.prefix + path for path in head.objects)
    diff.dangling += head.including(diff.lost)


def _add_submodule(
    diff: Diff, sides: tuple[_Side, _Side], path: str, change: git.FileChange, store: Store
) -> None:
    try:
        old = sides[0].submodule(path, change.before, store)
        new = sides[1].submodule(path, change.after, store)
    except InputError as error:
        diff.unreadable.append(str(error))
        return
    if either := old or new:
        _add(diff, old or either.emptied(), new or either.emptied(), store)


def _objects(change: git.FileChange) -> tuple[str, str]:
    return change.before.object, change.after.object


class _Pair:
    """Two commits, which may lie in two copies of a repository."""

    def __init__(self, base: _Side, head: _Side) -> None:
        self._path, self._ends = head.repository.objects, (base.commit, head.commit)
        self._env = {}
        if (other := base.repository.objects) != self._path:
            objects = other / git.line(other, "rev-parse", "--git-path", "objects")
            self._env["GIT_ALTERNATE_OBJECT_DIRECTORIES"] = str(objects)

    def _git(self, *arguments: str, stdin: bytes = b"") -> bytes:
        return git.output(self._path, *arguments, stdin=stdin, env=self._env)

    def changes(self) -> Iterator[tuple[str, str, git.FileChange]]:
        """Each with its path on base and on head."""
        words = iter(os.fsdecode(self._git(*_CHANGES, "-z", *self._ends)).split("\0")[:-1])
        for facts in words:
            old_mode, new_mode, old, new, status = facts.removeprefix(":").split()
            old_path = next(words)
            path = next(words) if status.startswith("R") else old_path
            change = git.FileChange(git.Version(old_mode, old), git.Version(new_mode, new))
            yield old_path, path, change

    def patches(self) -> dict[tuple[str, str], Hunks]:
        """By the objects before and after."""
        whole = self._git(*_CHANGES, *_PLAIN, "--full-index", *self._ends)
        patches = {}
        for patch in whole.split(b"\ndiff --git "):
            if objects := _OBJECTS.search(patch):
                patches[objects[1].decode(), objects[2].decode()] = _hunks(patch)
        return patches

    def as_text(self, *paths: str) -> Hunks:
        options = (*_CHANGES, *_PLAIN, "--text")
        whole = self._git("--literal-pathspecs", *options, *self._ends, "--", *paths)
        return tuple(hunk for patch in whole.split(b"\ndiff --git ") for hunk in _hunks(patch))

    def contents(self, versions: Iterable[git.Version]) -> dict[git.Version, bytes]:
        """Of those that are plain files."""
        files = [each for each in dict.fromkeys(versions) if each.is_file]
        asked = "".join(f"{version.object}\n" for version in files).encode()
        stream, start, found = self._git("cat-file", "--batch", stdin=asked), 0, {}
        for version in files:
            body = stream.index(b"\n", start) + 1
            size = stream[start:body].split()[-1]
            if not size.isdigit():
                raise InputError(f"{self._path} lacks {version.object}: is it a partial clone?")
            found[version] = stream[body : body + int(size)]
            start = body + int(size) + 1
        return found


def _hunks(patch: bytes) -> Hunks:
    hunks: list[list[DiffLine]] = []
    old = new = 0
    for line in patch.removesuffix(b"\n").split(b"\n"):
        if header := _HUNK.match(line):
            old, new = int(header[1]), int(header[2])
            hunks.append([])
        elif hunks and not line.startswith(b"\\"):
            on_base, on_head = not line.startswith(b"+"), not line.startswith(b"-")
            text = line[1:].removesuffix(b"\r").decode(errors="replace")
            hunks[-1].append(DiffLine(old if on_base else None, new if on_head else None, text))
            old += on_base
            new += on_head
    return tuple(map(tuple, hunks))
