"""Merges two commits of a repository in a scratch one, so that the first is only read.

The same two commits always give the same merge. So the ref `BASE+HEAD` can stand for it, and
nothing need be kept. `BASE+ONE+OTHER` is OTHER merged into `BASE+ONE`.
"""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from linkmatrix import git
from linkmatrix.errors import InfrastructureError, InputError
from linkmatrix.git import SUBMODULE, Version
from linkmatrix.sources.export import Repository, find_submodule
from linkmatrix.sources.remote import FULL_HASH
from linkmatrix.store.store import Store
from linkmatrix.text import first_few

LEAST_GIT = (2, 38)  # for `git merge-tree --write-tree`

# No setting or attribute of the user may name a merge driver, or change the result.
_ISOLATED = {
    **git.NO_USER_CONFIG,
    "GIT_ATTR_NOSYSTEM": "1",
    "GIT_CONFIG_PARAMETERS": "",
    "GIT_CONFIG_COUNT": "1",
    "GIT_CONFIG_KEY_0": "core.attributesFile",
    "GIT_CONFIG_VALUE_0": os.devnull,
}

_Stages = dict[int, Version]  # of a path that conflicts: 1 is the ancestor's, 2 base's, 3 head's


class Merge(NamedTuple):
    repository: Path  # it borrows all other objects from the user's
    commit: str


class Conflict(InputError):
    def __init__(self, base: str, head: str, paths: Sequence[str]) -> None:
        where = first_few(paths, 10)
        super().__init__(f"{head[:12]} conflicts with {base[:12]} in {where}")
        self.paths = tuple(paths)


def ref_of(base: str, *heads: str) -> str:
    return "+".join((base, *heads))


def parents_in(ref: str) -> tuple[str, str] | None:
    """Only full hashes count, since a branch's name may hold a `+`."""
    base, _, head = ref.rpartition("+")
    return (base, head) if base and all(map(FULL_HASH.fullmatch, ref.split("+"))) else None


@contextmanager
def merged(repository: Path, base: str, head: str, store: Store) -> Iterator[Merge]:
    """Head merged into base, as git does it with no settings. Raises `Conflict`."""
    _require_recent_git(repository)
    repository = git.open_repository(repository)
    first, *heads = (git.commit_of(repository, each) for each in ref_of(base, head).split("+"))
    made = Merge(repository, first)
    # Each merge borrows from all before it, since git follows only a short chain of lenders.
    lenders: list[Path] = []
    with ExitStack() as stack:
        for each in heads:
            scratch = stack.enter_context(store.scratch())
            commit = _merge(repository, made, each, scratch, store)
            # Only now: git touches the lender's file of each object that it would else write.
            lenders.append(git.object_folder(made.repository))
            git.borrow_objects(scratch, *lenders)
            made = Merge(scratch, commit)
        yield made


def _merge(repository: Path, onto: Merge, head: str, scratch: Path, store: Store) -> str:
    readable, base = onto
    git.parting(readable, base, head)
    kind = git.line(readable, "rev-parse", "--show-object-format")
    _git(scratch, "init", "--quiet", "--bare", "--template=", f"--object-format={kind}")
    stand_ins = _copy_history(readable, scratch, base, head)
    tree, conflicts = _merge_trees(scratch, stand_ins[base], stand_ins[head])
    parent = Repository(repository, borrower=readable)
    forward = _submodules_forward(parent, (base, head), conflicts or {}, store)
    if conflicts is not None and (not conflicts or conflicts.keys() != forward.keys()):
        paths = sorted(conflicts.keys() - forward.keys())
        raise Conflict(base, head, paths or ["a renamed folder"])
    if forward:
        tree = _with_submodules(scratch, tree, forward)
    times = git.lines(readable, "rev-list", "--no-walk", "--timestamp", base, head)
    time = max(int(each.split()[0]) for each in times)
    return _commit(scratch, tree, (base, head), f"Merge {head} into {base}", time)


def _require_recent_git(repository: Path) -> None:
    said = git.line(repository, "version")
    found = re.search(r"(\d+)\.(\d+)", said)
    if found and (int(found[1]), int(found[2])) < LEAST_GIT:
        least = ".".join(map(str, LEAST_GIT))
        raise InfrastructureError(
            f"head is behind base, and their merge needs git {least} or later, not {said}: "
            "install that, or rebase head"
        )


def _copy_history(repository: Path, scratch: Path, base: str, head: str) -> dict[str, str]:
    """Gives a stand-in for each commit that the merge reads: its tree, with a short history."""
    commits = [base, head]
    for position, one in enumerate(commits):  # merge bases may have merge bases in turn
        for other in commits[:position]:
            bases = git.lines(repository, "merge-base", "--all", one, other)
            commits += [each for each in bases if each not in commits]
    _copy_objects(repository, scratch, commits)
    older = {
        one: [it for it in commits if it != one and git.is_ancestor(repository, it, one)]
        for one in commits
    }
    stand_ins: dict[str, str] = {}
    for position, commit in enumerate(sorted(commits, key=lambda each: len(older[each]))):
        parents = [stand_ins[each] for each in older[commit]]
        stand_ins[commit] = _commit(scratch, f"{commit}^{{tree}}", parents, commit, position)
    return stand_ins


def _copy_objects(repository: Path, scratch: Path, commits: Sequence[str]) -> None:
    """Their trees, and the files in which they differ. A merge reads no other."""
    options = ("--objects", "--no-walk", "--no-object-names", "--filter=blob:none")
    names = set(git.line(repository, "rev-list", *options, *commits).split())
    for other in commits[1:]:
        for change in git.changes_between(repository, commits[0], other).values():
            names.update(it.object for it in change if it.exists and it.mode != SUBMODULE)
    wanted = "".join(f"{name}\n" for name in names).encode()
    packed = git.attempt(repository, "pack-objects", "-q", "--window=0", "--stdout", stdin=wanted)
    if packed.returncode:
        raise InputError(
            f"{repository} lacks a file that the merge needs: it is damaged, or is a partial "
            f"clone, made with --filter ({git.complaint(packed)})"
        )
    _git(scratch, "index-pack", "--stdin", stdin=packed.stdout)


def _merge_trees(scratch: Path, base: str, head: str) -> tuple[str, dict[str, _Stages] | None]:
    """The tree, and None if it is clean. Some conflicts of folders name no path."""
    options = ("--write-tree", "-z", "--no-messages")
    done = git.attempt(scratch, "merge-tree", *options, base, head, env=_ISOLATED)
    tree, *records = os.fsdecode(done.stdout).split("\0")
    if done.returncode not in (0, 1) or not FULL_HASH.fullmatch(tree):
        raise InfrastructureError(f"git merge-tree failed: {git.complaint(done)}")
    if done.returncode == 0:
        return tree, None
    conflicts: dict[str, _Stages] = {}
    for record in filter(None, records):
        facts, _, path = record.partition("\t")
        mode, name, stage = facts.split()
        # Where a file and a folder clash, git moves the file to `name~commit`.
        path = path.removesuffix(f"~{base}").removesuffix(f"~{head}")
        conflicts.setdefault(path, {})[int(stage)] = Version(mode, name)
    return tree, conflicts


def _submodules_forward(
    parent: Repository, ends: Sequence[str], conflicts: Mapping[str, _Stages], store: Store
) -> dict[str, str]:
    """The later commit of each submodule that both sides moved forward along one line."""
    forward = {}
    for path, stages in conflicts.items():
        if [version.mode for version in stages.values()] != [SUBMODULE] * 3:
            continue
        start, ours, theirs = (stages[stage].object for stage in (1, 2, 3))
        for end, later, earlier in zip(ends, (ours, theirs), (theirs, ours), strict=True):
            declared = git.attempt(parent.objects, "cat-file", "blob", f"{end}:.gitmodules").stdout
            module = find_submodule(parent, declared, path, later, store)
            steps = ((start, earlier), (earlier, later))
            if module and all(git.is_ancestor(module.path, *step) for step in steps):
                forward[path] = later
                break
    return forward


def _with_submodules(scratch: Path, tree: str, commits: Mapping[str, str]) -> str:
    entries = "".join(f"{SUBMODULE} {commit}\t{path}\0" for path, commit in commits.items())
    _git(scratch, "read-tree", tree)
    _git(scratch, "update-index", "-z", "--index-info", stdin=os.fsencode(entries))
    return _git(scratch, "write-tree", "--missing-ok")


def _commit(scratch: Path, tree: str, parents: Sequence[str], message: str, time: int) -> str:
    person = {"NAME": "linkmatrix", "EMAIL": "merge@linkmatrix.invalid", "DATE": f"@{time} +0000"}
    env = {f"GIT_{role}_{key}": person[key] for role in ("AUTHOR", "COMMITTER") for key in person}
    options = [word for parent in parents for word in ("-p", parent)]
    return _git(scratch, "commit-tree", *options, "-m", message, tree, env=env)


def _git(
    scratch: Path, *arguments: str, stdin: bytes = b"", env: Mapping[str, str] | None = None
) -> str:
    said = git.output(scratch, *arguments, stdin=stdin, env={**_ISOLATED, **(env or {})})
    return said.decode().strip()
