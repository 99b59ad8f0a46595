"""A commit of a git repository, or one folder of it, as a source."""

import re
from pathlib import Path

from linkmatrix import git
from linkmatrix.sources import identity, remote
from linkmatrix.sources.export import Exporter, Repository
from linkmatrix.sources.kinds.base import Snapshot, SourceKind
from linkmatrix.sources.prepare import SourceRequest
from linkmatrix.store.store import key_of


class CommitSource(SourceKind):
    pinned_by = "commit"

    def snapshot(self, request: SourceRequest) -> Snapshot:
        exporter = self._exporter(request)
        commit = exporter.commit
        origin = f"{remote.without_credentials(self.location)} at {commit}"
        if subdir := self.source.subdir:
            origin = f"{subdir} of {origin}"
            stands_for: object = ["git subdir", commit, subdir]
        else:  # commits that differ only in ignored files are read but once
            stands_for = ["git", *exporter.contents(request.source_filter)]

        def fill(root: Path) -> None:
            exporter.write_source(root, request.source_filter, subdir)

        return Snapshot(request.stored_tree(stands_for, fill), origin, commit)

    def downloads(self, request: SourceRequest) -> set[Path]:
        exporter = self._exporter(request)
        with request.store.scratch() as root:
            return exporter.write_source(root, request.source_filter, self.source.subdir)

    def describe(self) -> str:
        return f"{remote.without_credentials(self.location)} at {self.source.ref}"

    def origin(self) -> tuple[str | None, ...]:
        return "git", identity.address(self.location, self.folder), self.source.ref

    def lock_name(self) -> str:
        *owners, repository = remote.path_ending(self.location)
        if remote.is_url(self.location):
            owners = [_unless_a_token(owner) for owner in owners]
        return f"git {'/'.join([*owners, repository])} {self.source.ref}"

    def is_moving(self) -> bool:
        return remote.is_url(self.location) and not remote.FULL_HASH.fullmatch(str(self.source.ref))

    def at_ref(self, ref: str) -> dict[str, str | None]:
        return {"git": self.location, "ref": ref, "subdir": self.source.subdir}

    def subdir_in(self, repository: Path) -> str | None:
        local = identity.local_path(self.location, self.folder)
        submodule = identity.place_in(repository, local) if local else None
        steps = [submodule.subdir if submodule else None, self.source.subdir]
        return "/".join(filter(None, steps)) or None

    def _exporter(self, request: SourceRequest) -> Exporter:
        ref = request.pin or str(self.source.ref)
        if remote.is_url(self.location):
            copy, commit = remote.fetch(self.location, ref, request.store)
            return Exporter(Repository(copy, self.location), commit, request.store)
        path = (self.folder / self.location).resolve()
        git.require_repository(path)
        return Exporter(Repository(path), git.commit_of(path, ref), request.store)


def _unless_a_token(owner: str) -> str:
    """Some servers take a token as a part of the path, so only plain words are shown."""
    for word in re.findall(r"[^-_.~]+", owner):
        if not (word.isalpha() and (word.islower() or word.isupper() or word.istitle())):
            return key_of(owner)[:8]
    return owner
