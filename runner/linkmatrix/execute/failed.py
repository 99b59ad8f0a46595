"""The work trees of failed jobs, kept for `shell`."""

from contextlib import suppress
from pathlib import Path

from linkmatrix.execute.command import command_inputs
from linkmatrix.execute.work import Work
from linkmatrix.spec.model import Command
from linkmatrix.store import key_of, tree

PARTS = ("src", "out")


def keep(work: Work, spec: Command, scratch: Path) -> None:
    """If it can: the job has failed all the same."""
    with work.store.lock(key := _key(work, spec)), suppress(OSError, RecursionError):
        tree.remove(_folder(work, spec))
        # Its modes are the job's own: it may hold a device, or a program that runs as the caller.
        work.store.area("failed", key).chmod(0o700)
        for part in PARTS:
            if tree.is_folder(scratch / part):
                tree.move(scratch / part, work.store.area("failed", key) / part)


def forget(work: Work, spec: Command) -> None:
    if _folder(work, spec).exists():
        with work.store.lock(_key(work, spec)):
            tree.remove(_folder(work, spec))


def restore(work: Work, spec: Command, scratch: Path) -> bool:
    """Lays a copy of what the job left, under these same inputs, in the scratch folder."""
    with work.store.lock(key := _key(work, spec)):
        if _folder(work, spec).is_dir():
            work.store.area("failed", key)  # so that `gc` leaves it meanwhile
        kept = [part for part in PARTS if (_folder(work, spec) / part).is_dir()]
        for part in kept:
            tree.remove(scratch / part)
            tree.copy(_folder(work, spec) / part, scratch / part)
    return bool(kept)


def _key(work: Work, spec: Command) -> str:
    return key_of(["failed", command_inputs(work, spec)])


def _folder(work: Work, spec: Command) -> Path:
    return work.store.root / "areas" / "failed" / _key(work, spec)
