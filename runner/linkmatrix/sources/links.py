"""Symbolic links that lead out of a source."""

import os
import stat
from collections.abc import Mapping
from pathlib import Path

from linkmatrix import git
from linkmatrix.store import tree
from linkmatrix.store.store import Store, key_of
from linkmatrix.user_input import real_path

# A link into one of these top folders means the image's file, as one to /usr/local/cuda does.
_SYSTEM = ("bin", "dev", "etc", "lib", "lib64", "opt", "proc", "run", "sbin", "sys", "usr")
_MOST_WATCHED_FILES = 20_000


def kept_target(link: Path, name: str, taken: Mapping[Path, str]) -> str | None:
    """The target that a folder's link has in the tree, or None to take what it leads to instead.

    `name` is its path in the tree. `taken` has the source, then each linked folder through which
    the link was reached, with their paths in the tree.
    """
    folders = list(taken)
    source, innermost = folders[0], folders[-1]
    target = os.readlink(link)  # noqa: PTH115 - Path normalizes it
    if _stays_inside(link, target, innermost):
        return target
    real = real_path(link)
    for folder, place in taken.items():
        if real.is_relative_to(folder):
            inside = Path("/", place, real.relative_to(folder))
            return os.path.relpath(inside, Path("/", name).parent)
    if _may_take(link, target, source):
        return None
    # A linked folder has other neighbours in the tree, and a relative target could name one.
    return target if innermost == source else os.path.normpath(link.parent / target)


def _stays_inside(link: Path, target: str, folder: Path) -> bool:
    """By its own text. Another link on its way is judged in its turn."""
    steps = os.path.normpath(link.parent.relative_to(folder) / target).split("/")
    if steps[0] in ("", ".."):
        return False
    return real_path(link) == real_path(folder.joinpath(*steps))  # a `..` may follow a link


def _may_take(link: Path, target: str, source: Path) -> bool:
    real = real_path(link)
    if any(Path(os.path.normpath(target)).is_relative_to(f"/{top}") for top in _SYSTEM):
        return False
    if not (os.path.isfile(link) or os.path.isdir(link)):  # noqa: PTH112, PTH113 - these never raise
        return False
    if source.is_relative_to(real):
        return False
    return all(map(_is_trusted, _links_on_the_way(link)))


def _links_on_the_way(link: Path) -> set[Path]:
    """The link, and each other one that is passed in following it."""
    found, waiting = {link}, [link]
    while waiting:
        current = waiting.pop()
        way = current.parent / current.readlink()
        for step in (way, *way.parents):
            if step.is_symlink() and (place := real_path(step.parent) / step.name) not in found:
                found.add(place)
                waiting.append(place)
    return found


def _is_trusted(link: Path) -> bool:
    """Anyone may have committed a link, so such a one reaches only its own project's files."""
    top = git.checkout_of(link.parent)
    if top is None or git.tracked(link) == set():
        return True
    real = real_path(link)
    return top in real.parents and bool(git.tracked(real))


def state_behind(source: Path, store: Store) -> dict[str, str]:
    """For each link of a stored tree that leads to this machine's files, what changes with them.

    A job with no container reads through such a link, so this is a part of its key.
    """
    root = store.root / "scratch" / "job" / "src"  # as deep as a job's $SRC
    states = {}
    for name, item in tree.walk(source):
        if item.is_symlink():
            target = Path(os.path.normpath((root / name).parent / Path(item).readlink()))
            if not target.is_relative_to(root) and (stamps := _stamps(target)):
                states[name] = key_of(stamps)
    return states


def _stamps(start: Path) -> list[object]:
    """Of all that can be reached from there. No file is read."""
    stamps: list[object] = []
    waiting, entered = [start], set()
    while waiting:
        if len(stamps) + len(waiting) > _MOST_WATCHED_FILES:
            return [os.urandom(16).hex()]  # too many to watch, so they count as changed
        path = waiting.pop()
        try:
            status = path.stat()
            identity = (status.st_dev, status.st_ino)
            if stat.S_ISREG(status.st_mode):
                times = (status.st_mtime_ns, status.st_ctime_ns)
                stamps.append((str(path), identity, status.st_size, times))
            elif stat.S_ISDIR(status.st_mode):
                stamps.append((str(path), identity))
                if identity not in entered:
                    entered.add(identity)
                    waiting += sorted(path.iterdir())
        except OSError:
            continue  # the job cannot read it either
    return stamps
