"""Each kind of source, by the key of `Source` that chooses it."""

from pathlib import Path

from linkmatrix.sources.kinds import commit, debian, folder, url
from linkmatrix.sources.kinds.base import SourceKind
from linkmatrix.spec.model import Source

KINDS: dict[str, type[SourceKind]] = {
    "dir": folder.FolderSource,
    "git": commit.CommitSource,
    "url": url.UrlSource,
    "debian": debian.DebianSource,
}


def kind_of(source: Source, start: Path = Path()) -> SourceKind:
    """Its relative paths start at `start`, which its names do not depend on."""
    (key,) = (key for key in KINDS if getattr(source, key) is not None)
    return KINDS[key](source, getattr(source, key), start)
