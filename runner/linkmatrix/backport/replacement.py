"""Decides which sources of a plan the repository under test stands for."""

from collections.abc import Collection, Iterable, Sequence
from enum import Enum, auto
from functools import cached_property
from pathlib import Path

from linkmatrix.backport import history
from linkmatrix.errors import InputError, LinkmatrixError
from linkmatrix.execute.overrides import Use, require_source, source_uses
from linkmatrix.plan.model import Plan
from linkmatrix.sources import git, identity, remotes, snapshot
from linkmatrix.sources.ignore import Ignore
from linkmatrix.sources.origins import origin_of, subdir_of
from linkmatrix.spec.model import Source
from linkmatrix.store import Store


class Relation(Enum):
    SAME = auto()  # the repository itself, a remote or clone of it, or a folder of one of those
    ALIKE = auto()  # it shares the repository's history, or has most of its files
    UNKNOWN = auto()  # it cannot be read
    OTHER = auto()


def replaced_sources(
    plan: Plan, repository: Path, commits: Sequence[str], builds: Collection[str], store: Store
) -> list[Use]:
    """`builds` are the jobs that --build names. Raises InputError where there is doubt."""
    uses = source_uses(plan)
    subject = _Subject(repository, commits, plan.folder, store)
    if builds:
        return _as_named(uses, builds, subject)
    relations = {source: subject.relation(source) for source in {source for _, source in uses}}
    by_relation = {kind: [use for use in uses if relations[use[1]] == kind] for kind in Relation}
    same, alike = by_relation[Relation.SAME], by_relation[Relation.ALIKE]
    chosen = same or alike or by_relation[Relation.UNKNOWN]
    if not chosen:
        raise InputError(
            f"{repository} has neither the history nor the files of any selected job's source "
            f"({_names(uses) or 'there is none'}); name the job that it stands for with --build"
        )
    origins = {subject.whereabouts(source) for _, source in chosen}
    if (same and alike) or (not same and len(origins) > 1):
        raise InputError(
            f"{repository} may be the source of several jobs ({_names(same + alike or chosen)}); "
            "name each that it stands for with --build"
        )
    for name, source in chosen:
        others = [use for use in chosen if use[0] != name]
        if subject.is_pinned(source) and subject.differs(source, others):
            raise InputError(
                f"{name} takes this repository at {source.ref}, unlike {_names(others)}, and may "
                "be meant to stay there; name each job that is to follow the branch with --build"
            )
    return chosen


def _as_named(uses: Sequence[Use], builds: Collection[str], subject: "_Subject") -> list[Use]:
    """What is evidently the same source follows, unless it is held at a release of its own."""
    for build in builds:
        require_source(build, uses)
    named = [use for use in uses if use[0] in builds]
    origins = {subject.whereabouts(source) for _, source in named}
    chosen = []
    for name, source in uses:
        same = subject.whereabouts(source) in origins or subject.is_same(source)
        held = same and subject.is_pinned(source) and subject.differs(source, named)
        if name in builds or (same and not held):
            chosen.append((name, source))
    return chosen


def _names(uses: Iterable[Use]) -> str:
    return ", ".join(sorted({name for name, _ in uses}))


class _Subject:
    """The repository under test, and what can be learnt of a source's relation to it."""

    def __init__(self, path: Path, commits: Sequence[str], folder: Path, store: Store) -> None:
        self._path, self._commits = path, commits
        self._folder, self._store = folder, store
        self._relations: dict[object, Relation] = {}

    def whereabouts(self, source: Source) -> object:
        """Its origin, whatever the ref."""
        if source.git is not None:
            return identity.address(source.git, self._folder)
        return origin_of(source, self._folder)

    def is_same(self, source: Source) -> bool:
        if source.dir is not None:
            place = identity.place_in(self._path, (self._folder / source.dir).resolve())
            return place is not None and self._has_folder(place.subdir)
        if source.git is None:
            return False
        local = self._local_repository(source)
        if local is None:
            return identity.address(source.git, self._folder) in self._addresses
        related = identity.addresses(local) & self._addresses
        return bool(related) and self._shares_history(local, "--all")

    def relation(self, source: Source) -> Relation:
        key = origin_of(source, self._folder)
        if key not in self._relations:
            try:
                self._relations[key] = self._relation(source)
            except LinkmatrixError:
                self._relations[key] = Relation.UNKNOWN
        return self._relations[key]

    def is_pinned(self, source: Source) -> bool:
        """Whether its ref is a tag or a hash, and not a branch."""
        if source.ref is None or self._commit(source) is None:
            return False
        where = self._local_repository(source) or self._path
        name = git.line(where, "rev-parse", "--symbolic-full-name", "--verify", source.ref)
        return not name or name.startswith("refs/tags/")

    def differs(self, source: Source, others: Iterable[Use]) -> bool:
        """Whether there are others, and none of them is at this source's commit."""
        commits = {self._commit(other) for _, other in others}
        return bool(commits) and self._commit(source) not in commits

    def _relation(self, source: Source) -> Relation:
        if self.is_same(source):
            return Relation.SAME
        if source.git is not None and source.ref is not None:
            alike = self._shares_history(*self._repository_and_ref(source.git, source.ref))
        elif subdir := subdir_of(source, self._folder, self._path):
            alike = self._has_folder(subdir)
        else:
            alike = self._has_most_files(source)
        return Relation.ALIKE if alike else Relation.OTHER

    def _repository_and_ref(self, location: str, ref: str) -> tuple[Path, str]:
        if local := identity.local_path(location, self._folder):
            git.require_repository(local)
            return local, "--all"
        return remotes.fetch(location, ref, self._store)

    def _shares_history(self, other: Path, revisions: str) -> bool:
        # A shallow clone begins anywhere in the history.
        starts = identity.first_commits(other, revisions)
        starts |= identity.first_commits(self._path, *starts)
        return not starts.isdisjoint(self._first_commits)

    def _has_most_files(self, source: Source) -> bool:
        whole = source.model_copy(update={"patches": ()})
        taken = snapshot(whole, self._folder, self._store)
        theirs = {entry.path for entry in self._store.listing(taken.path)}
        ignored = Ignore(source.ignore)
        ours = [
            path for path in history.files(self._path, self._commits[0]) if not ignored.covers(path)
        ]
        return 2 * len(theirs.intersection(ours)) > len(ours)

    def _has_folder(self, subdir: str | None) -> bool:
        return subdir is None or all(
            history.has_folder(self._path, commit, subdir) for commit in self._commits
        )

    def _local_repository(self, source: Source) -> Path | None:
        path = identity.local_path(source.git, self._folder) if source.git else None
        return path if path and git.is_repository(path) else None

    def _commit(self, source: Source) -> str | None:
        if source.dir is not None:
            return git.find_commit(self._folder / source.dir, "HEAD")
        if source.ref is None:
            return None
        return git.find_commit(self._local_repository(source) or self._path, source.ref)

    @cached_property
    def _addresses(self) -> set[str]:
        return identity.addresses(self._path)

    @cached_property
    def _first_commits(self) -> set[str]:
        return identity.first_commits(self._path, *self._commits)
