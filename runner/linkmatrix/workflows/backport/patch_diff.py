"""Compares a backported commit with the upstream commits that it names.

Their changes are merged, file by file, into the commit's parent, as a cherry-pick would merge
them. So line numbers and neighbouring lines may differ, and a line in the wrong place may not.
Where that merge has a conflict, the added and removed lines themselves are compared.
Renamed files are followed, and copyright notices may differ.
"""

import difflib
import tempfile
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations, permutations
from pathlib import Path

from linkmatrix import git
from linkmatrix.git import SUBMODULE, Commit, FileChange, Version
from linkmatrix.workflows.backport.copyright import without_copyright

_Edit = tuple[bytes, bytes]  # a file's text before and after


def difference(repository: Path, commit: Commit, upstream: Sequence[Commit]) -> str:
    """A diff from what upstream does to what the commit does; empty where they agree."""
    made = git.changes_of_each(repository, {commit, *upstream})
    our_moves, *their_moves = (_moves(repository, it, made[it.sha]) for it in (commit, *upstream))
    shared_moves = our_moves & set().union(*their_moves)
    ours = _as_edits(made[commit.sha], shared_moves)
    oldest_first = list(upstream)
    if len(upstream) > 1:  # counting walks the whole history
        oldest_first.sort(key=lambda each: git.count(repository, each.sha))
    theirs: dict[str, list[FileChange]] = {}
    for each in oldest_first:
        changes = _as_edits(made[each.sha], shared_moves)
        renamed = {}
        if ours.keys() - changes.keys():
            renamed = _other_names(repository, changes.keys() - ours.keys(), each, commit)
        for path, change in changes.items():
            theirs.setdefault(path if path in ours else renamed.get(path, path), []).append(change)
    lines: list[str] = []
    for path in sorted({*ours, *theirs}):
        if path in ours and theirs.get(path) == [ours[path]]:
            continue
        change = ours.get(path) or FileChange(*[git.version(repository, commit.sha, path)] * 2)
        edits = _edits(repository, [change, *theirs.get(path, [])])
        bare = [(without_copyright(old), without_copyright(new)) for old, new in edits]
        if any(_file_difference(path, bare[0], bare[1:])):
            lines += _file_difference(path, edits[0], edits[1:])
    return "\n".join(lines).encode(errors="replace").decode()


def drops_a_change(repository: Path, merge: Commit) -> bool:
    """Whether the merge keeps one parent's file and loses what another parent did to it."""
    for pair in combinations(merge.parents, 2):
        start = git.merge_base(repository, *pair)
        if start and any(_drops(repository, merge, start, *each) for each in permutations(pair)):
            return True
    return False


def _drops(repository: Path, merge: Commit, start: str, kept: str, other: str) -> bool:
    if other == start:
        return False
    theirs = git.changes_between(repository, start, other)
    taken = git.changes_between(repository, kept, merge.sha)
    for path in theirs.keys() - taken.keys():
        version = git.version(repository, kept, path)
        (ours, _), edit = _edits(repository, [FileChange(version, version), theirs[path]])
        moved_away = edit[0] and not ours  # git carries a change over to a renamed file
        if not moved_away and _replay(ours, [edit]) != ours:
            return True
    return False


def _other_names(
    repository: Path, paths: Iterable[str], original: Commit, commit: Commit
) -> dict[str, str]:
    """Comparing two branches takes long, so it is done only if the commit's lacks a path."""
    if not original.parents or not commit.parents:
        return {}
    if all(git.version(repository, commit.parents[0], path).exists for path in paths):
        return {}
    return git.renames(repository, original.parents[0], commit.parents[0])


def _moves(
    repository: Path, commit: Commit, changes: Mapping[str, FileChange]
) -> set[tuple[str, str]]:
    """The old and the new path of each file that the commit renames."""
    if all(change.after.exists for change in changes.values()):
        return set()
    return set(git.renames(repository, commit.parents[0], commit.sha).items())


def _as_edits(
    changes: Mapping[str, FileChange], moves: Iterable[tuple[str, str]]
) -> dict[str, FileChange]:
    """With one edit for each move, in place of a whole file removed and a whole file added."""
    edits = dict(changes)
    for old, new in moves:
        if old in edits and new in edits:
            edits[new] = FileChange(edits.pop(old).before, edits[new].after)
    return edits


def _file_difference(path: str, ours: _Edit, theirs: Sequence[_Edit]) -> Iterable[str]:
    expected = _replay(ours[0], theirs)
    if expected is not None:
        sides = _lines(expected), _lines(ours[1])
        labels = f"{path}, with upstream's patch", f"{path}, with this commit"
    else:
        sides = _net_lines(theirs), _net_lines([ours])
        labels = f"upstream's patch to {path}", f"this commit's patch to {path}"
        # The hunks of squashed commits come in another order than those of their sum.
        if len(theirs) > 1 and Counter(sides[0]) == Counter(sides[1]):
            return []
    return difflib.unified_diff(*sides, *labels, lineterm="")


def _replay(text: bytes, edits: Sequence[_Edit]) -> bytes | None:
    """The text with the edits merged in, or None on a conflict."""
    with tempfile.TemporaryDirectory() as name:
        for before, after in edits:
            sides = {"ours": text, "before": before, "after": after}
            for side, content in sides.items():
                Path(name, side).write_bytes(content)
            done = git.attempt(Path(name), "merge-file", "--stdout", *sides, env=git.NO_USER_CONFIG)
            if done.returncode:
                return None
            text = done.stdout
    return text


def _net_lines(edits: Sequence[_Edit]) -> list[str]:
    """The added and removed lines, less those that a later edit takes back."""
    net: list[str] = []
    for before, after in edits:
        diff = list(difflib.unified_diff(_lines(before), _lines(after), n=0, lineterm=""))[2:]
        new = []
        for line in diff:
            opposite = {"+": "-", "-": "+"}.get(line[0], "") + line[1:]
            if opposite in net:
                net.remove(opposite)
            elif line[0] != "@":
                new.append(line)
        net += new
    return net


def _edits(repository: Path, changes: Sequence[FileChange]) -> list[_Edit]:
    versions = [side for change in changes for side in change if side.exists]
    names = {each.object for each in versions if each.mode not in (git.FOLDER, SUBMODULE)}
    blobs = git.blobs(repository, names)
    return [(_text(blobs, change.before), _text(blobs, change.after)) for change in changes]


def _text(blobs: Mapping[str, bytes], version: Version) -> bytes:
    """The file as text, with a line for each fact of it that is not text."""
    if not version.exists or version.mode == git.FOLDER:
        return b""
    if version.mode == SUBMODULE:
        return f"(submodule at {version.object})\n".encode()
    content = blobs[version.object]
    if b"\0" in content or not content:
        content = f"({len(content)} bytes, object {version.object})\n".encode()
    return content if version.mode == "100644" else f"(mode {version.mode})\n".encode() + content


def _lines(text: bytes) -> list[str]:
    *lines, last = text.decode(errors="backslashreplace").split("\n")
    return [*lines, last, "(no line end)"] if last else lines
