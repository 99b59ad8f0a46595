"""Where a source comes from, and pointing it somewhere else."""

from pathlib import Path

from linkmatrix.errors import InputError
from linkmatrix.sources import git
from linkmatrix.sources.remotes import is_url
from linkmatrix.spec.model import Source
from linkmatrix.store.tree import file_digest


def overridden(source: Source, folder: Path, *, path: Path | None, ref: str | None) -> Source:
    """The source as `--source BUILD=PATH` and `--source-ref BUILD=REF` change it.

    `path` is relative to the working directory. The source's `ignore` and `patches` stay.
    """
    if ref is not None and not ref.strip():
        raise InputError("the ref is empty")
    if path is not None:
        origin = _at(path.expanduser().resolve(), ref)
    elif ref is None:
        return source
    elif source.git is not None:
        origin = {"git": source.git, "ref": ref}
    elif source.dir is not None and git.is_repository(folder / source.dir):
        origin = {"git": source.dir, "ref": ref}
    else:
        raise InputError(f"the ref '{ref}' needs a source in git: name a checkout with --source")
    return Source.model_validate(origin | {"patches": source.patches, "ignore": source.ignore})


def _at(path: Path, ref: str | None) -> dict[str, str]:
    if ref is not None or git.is_git_dir(path):
        git.require_repository(path)
        return {"git": str(path), "ref": ref or "HEAD"}
    if path.is_dir():
        return {"dir": str(path)}
    try:
        return {"url": path.as_uri(), "sha256": file_digest(path)}
    except OSError as error:
        raise InputError(f"cannot read the source {path}: {error.strerror}") from None


def same_origin(a: Source, b: Source) -> bool:
    """Whether two sources are equal but for `ignore` and `patches`."""
    return _origin(a) == _origin(b)


def _origin(source: Source) -> tuple[object, ...]:
    places = (p if p is None or is_url(p) else Path(p) for p in (source.dir, source.git))
    return (*places, source.ref, source.url, source.sha256, source.debian)
