"""Where a source comes from, and pointing it somewhere else."""

from pathlib import Path

from linkmatrix.errors import InputError
from linkmatrix.sources import git, identity
from linkmatrix.sources.remotes import without_credentials
from linkmatrix.spec.model import Source
from linkmatrix.store.tree import file_digest


def overridden(source: Source, folder: Path, *, path: Path | None, ref: str | None) -> Source:
    """The source as `--source BUILD=PATH` and `--source-ref BUILD=REF` change it.

    `path` is relative to the working directory. The source's `ignore` and `patches` stay, and a
    source that is one folder of a repository remains that folder.
    """
    if ref is not None and not ref.strip():
        raise InputError("the ref is empty")
    if path is not None:
        origin = _at(path.resolve(), ref, source, folder)
    elif ref is None:
        return source
    else:
        origin = _at_ref(ref, source, folder)
    return Source.model_validate(origin | {"patches": source.patches, "ignore": source.ignore})


def _at_ref(ref: str, source: Source, folder: Path) -> dict[str, str | None]:
    if source.git is not None:
        return {"git": source.git, "ref": ref, "subdir": source.subdir}
    if source.dir is not None and git.is_repository(folder / source.dir):
        return {"git": source.dir, "ref": ref}
    if source.dir is not None and (places := identity.places((folder / source.dir).resolve())):
        return {"git": str(places[0].checkout), "ref": ref, "subdir": places[0].subdir}
    raise InputError(f"the ref '{ref}' needs a source in git: name a checkout with --source")


def _at(path: Path, ref: str | None, source: Source, folder: Path) -> dict[str, str | None]:
    if ref is not None or git.is_git_dir(path):
        git.require_repository(path)
        return {"git": str(path), "ref": ref or "HEAD", "subdir": subdir_of(source, folder, path)}
    if path.is_dir():
        return {"dir": str(path / (source.subdir or ""))}
    try:
        return {"url": path.as_uri(), "sha256": file_digest(path)}
    except OSError as error:
        raise InputError(f"cannot read the source {path}: {error.strerror}") from None


def subdir_of(source: Source, folder: Path, repository: Path) -> str | None:
    """The folder of the repository that stands for the source; None for all of it."""
    if source.dir is None:
        local = identity.local_path(source.git, folder) if source.git else None
        submodule = identity.place_in(repository, local) if local else None
        steps = [submodule.subdir if submodule else None, source.subdir]
        return "/".join(filter(None, steps)) or None
    own = (folder / source.dir).resolve()
    if place := identity.place_in(repository, own):
        return place.subdir
    history = identity.first_commits(repository, "--all")
    for place in identity.places(own):
        if history & identity.first_commits(place.checkout, "HEAD"):
            return place.subdir
    return None


def origin_of(source: Source, folder: Path) -> tuple[str | None, ...]:
    """Equal for two sources that differ only in spelling, `ignore`, `patches` and `subdir`."""
    if source.dir is not None:
        return "dir", str((folder / source.dir).resolve())
    if source.git is not None:
        return "git", identity.address(source.git, folder), source.ref
    return "archive", source.sha256, source.debian


def described(source: Source) -> str:
    """For people; it holds no credentials."""
    if source.git is not None:
        return f"{without_credentials(source.git)} at {source.ref}"
    if source.debian is not None:
        return f"Debian's {source.debian}"
    return without_credentials(source.dir or source.url or "")
