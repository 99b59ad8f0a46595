"""Decides which sources of a plan the repository under test stands for."""

from collections.abc import Collection, Iterable, Sequence
from enum import Enum, auto
from functools import cached_property
from itertools import permutations
from pathlib import Path, PurePosixPath

from linkmatrix import git
from linkmatrix.errors import InputError, LinkmatrixError
from linkmatrix.plan.model import Plan
from linkmatrix.sources import identity, remote
from linkmatrix.sources.export import Repository
from linkmatrix.sources.ignore import Ignore
from linkmatrix.sources.override import Use, origin_of, require_source, source_uses, subdir_of
from linkmatrix.sources.snapshot import snapshot
from linkmatrix.spec.model import Source
from linkmatrix.store.store import Store


class Relation(Enum):
    SAME = auto()  # the repository itself, a remote or clone of it, or a folder of one of those
    ALIKE = auto()  # it shares the repository's history, or has most of its files
    PART = auto()  # its files are copies of some of the repository's, at other paths
    UNKNOWN = auto()  # it cannot be read, or only the names of its files fit
    OTHER = auto()


def replaced_sources(
    plan: Plan,
    repository: Repository,
    commits: Sequence[str],
    builds: Collection[str],
    store: Store,
) -> list[Use]:
    """`builds` are the jobs that --build names. Raises InputError where there is doubt."""
    uses = source_uses(plan)
    subject = _Subject(repository, commits, plan.folder, store)
    if builds:
        return _as_named(uses, builds, subject)
    relations = subject.relations([source for _, source in uses])
    by_relation = {kind: [use for use in uses if relations[use[1]] == kind] for kind in Relation}
    same, alike, parts = (by_relation[k] for k in (Relation.SAME, Relation.ALIKE, Relation.PART))
    chosen = same or alike or by_relation[Relation.UNKNOWN]
    if not chosen and not parts:
        raise InputError(
            f"{repository.path} has neither the history nor the files of any selected job's "
            f"source ({_names(uses) or 'there is none'}); "
            "choose another --profile, or name the job that it stands for with --build"
        )
    origins = {subject.whereabouts(source) for _, source in chosen}
    if parts or (same and alike) or (not same and len(origins) > 1):
        raise InputError(
            f"{repository.path} may be the source of {_names([*chosen, *alike, *parts])}; "
            "name each job that it stands for with --build"
        )
    for use, other in permutations(chosen, 2):
        if _may_be_held(use, other, plan, subject):
            raise InputError(
                f"{use[0]} takes this repository at {use[1].ref or 'HEAD'}, unlike {other[0]}, and "
                "may be meant to stay there; name each job that is to move with --build"
            )
    return chosen


def _may_be_held(use: Use, other: Use, plan: Plan, subject: "_Subject") -> bool:
    """Whether it may be an old release, against which the other is tested."""
    (name, source), (other_name, other_source) = use, other
    if name == other_name or subject.ref_name(source) == subject.ref_name(other_source):
        return False
    builds = {job.id: job.name for job in plan.jobs if job.kind == "build"}
    differs = subject.commit(source) != subject.commit(other_source)
    if subject.is_pinned(source):
        return differs or name in builds.values()
    needed_together = ({builds.get(need) for need in job.needs} for job in plan.jobs)
    return differs and any({name, other_name} <= needed for needed in needed_together)


def _as_named(uses: Sequence[Use], builds: Collection[str], subject: "_Subject") -> list[Use]:
    """What is evidently the same source follows, unless it is at a ref of its own."""
    for build in builds:
        require_source(build, uses)
    named = [source for name, source in uses if name in builds]
    origins = {subject.whereabouts(source) for source in named}
    refs = {subject.ref_name(source) for source in named if source.git or subject.is_same(source)}
    chosen = []
    for name, source in uses:
        same = subject.whereabouts(source) in origins or subject.is_same(source)
        if source.git and refs:
            same = same and subject.ref_name(source) in refs
        elif source.git:
            same = same and not subject.is_pinned(source)
        if same or name in builds:
            chosen.append((name, source))
    return chosen


def _names(uses: Iterable[Use]) -> str:
    return ", ".join(sorted({name for name, _ in uses}))


class _Subject:
    """The repository under test, and what can be learnt of a source's relation to it."""

    def __init__(
        self, repository: Repository, commits: Sequence[str], folder: Path, store: Store
    ) -> None:
        self._path, self._objects, self._commits = repository.path, repository.objects, commits
        self._folder, self._store = folder, store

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
        place = identity.place_in(self._path, local)
        if place and place.subdir:  # a submodule
            return self._has_folder(place.subdir)
        related = identity.addresses(local) & self._addresses
        return bool(related) and self._shares_history(local, "--all")

    def relations(self, sources: Sequence[Source]) -> dict[Source, Relation]:
        """Sources of one origin share the closest relation of any: one may ignore nearly all."""
        closest: dict[object, Relation] = {}
        for source in dict.fromkeys(sources):
            origin = origin_of(source, self._folder)
            known = closest.get(origin, Relation.OTHER)
            if known in (Relation.SAME, Relation.ALIKE):
                continue
            try:
                found = self._relation(source)
            except LinkmatrixError:
                found = Relation.UNKNOWN
            closest[origin] = min(known, found, key=list(Relation).index)
        return {source: closest[origin_of(source, self._folder)] for source in sources}

    def ref_name(self, source: Source) -> str:
        """One spelling for its ref: refs/heads/main for `main`, and for a `HEAD` that is on it."""
        ref = source.ref or "HEAD"
        asked = ("rev-parse", "--symbolic-full-name", "--verify", "--end-of-options", ref)
        name = git.attempt(self._checkout(source), *asked).stdout.decode(errors="replace").strip()
        return name or self.commit(source) or f"refs/heads/{ref}"

    def is_pinned(self, source: Source) -> bool:
        """Whether its ref is a tag or a hash, and not a branch."""
        return not self.ref_name(source).startswith(("HEAD", "refs/heads/", "refs/remotes/"))

    def commit(self, source: Source) -> str | None:
        return git.find_commit(self._checkout(source), source.ref or "HEAD")

    def _relation(self, source: Source) -> Relation:
        if self.is_same(source):
            return Relation.SAME
        if source.git is not None and source.ref is not None:
            alike = self._shares_history(*self._repository_and_ref(source.git, source.ref))
        elif subdir := subdir_of(source, self._folder, self._path):
            alike = self._has_folder(subdir)
        else:
            return self._relation_of_files(source)
        return Relation.ALIKE if alike else Relation.OTHER

    def _repository_and_ref(self, location: str, ref: str) -> tuple[Path, str]:
        if local := identity.local_path(location, self._folder):
            git.require_repository(local)
            return local, "--all"
        return remote.fetch(location, ref, self._store)

    def _shares_history(self, other: Path, revisions: str) -> bool:
        # A shallow clone begins anywhere in the history.
        starts = identity.first_commits(other, revisions)
        starts |= identity.first_commits(self._path, *starts)
        return not starts.isdisjoint(self._first_commits)

    def _relation_of_files(self, source: Source) -> Relation:
        taken = snapshot(source.model_copy(update={"patches": ()}), self._folder, self._store).path
        theirs = {e.path for e in self._store.listing(taken) if e.kind in ("file", "executable")}
        ours = git.files(self._objects, self._commits[0])
        blobs = {(PurePosixPath(path).name, blob) for path, blob in ours.items()}
        names = {name for name, _ in blobs}
        namesakes = [taken / path for path in theirs if PurePosixPath(path).name in names]
        namesakes = [file for file in namesakes if file.stat().st_size]

        def copies(files: list[Path]) -> int:
            hashed = zip(files, git.blob_names(self._path, files), strict=True)
            return sum((file.name, blob) in blobs for file, blob in hashed)

        ignore = Ignore(source.ignore)
        wanted = [path for path in ours if not ignore.covers(path)]
        if 2 * len(theirs.intersection(wanted)) > len(wanted):
            # One copy is enough, and a sample mostly has it.
            return (
                Relation.ALIKE if copies(namesakes[:50]) or copies(namesakes) else Relation.UNKNOWN
            )
        return Relation.PART if 2 * copies(namesakes) > len(theirs) else Relation.OTHER

    def _has_folder(self, subdir: str | None) -> bool:
        return subdir is None or all(
            git.has_folder(self._objects, commit, subdir) for commit in self._commits
        )

    def _local_repository(self, source: Source) -> Path | None:
        path = identity.local_path(source.git, self._folder) if source.git else None
        return path if path and git.is_repository(path) else None

    def _checkout(self, source: Source) -> Path:
        """Where its ref is looked up."""
        if source.dir is not None:
            return self._folder / source.dir
        return self._local_repository(source) or self._path

    @cached_property
    def _addresses(self) -> set[str]:
        return identity.addresses(self._path)

    @cached_property
    def _first_commits(self) -> set[str]:
        return identity.first_commits(self._objects, *self._commits)
