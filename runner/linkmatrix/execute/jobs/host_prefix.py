"""With no container, an output can be seen only at the path where it really lies.

So it is built in place, in the store's area `outputs`, and stays there. Each command that uses it
leaves a claim beside it.
"""

from itertools import count
from pathlib import Path

from linkmatrix.execute.context import JobContext
from linkmatrix.store import usage
from linkmatrix.store.store import Store

AREA = "outputs"
CLAIM = ".used-by."  # and the name of the command


def in_place(work: JobContext, name: str) -> Path | None:
    """The prefix of that name, which no other run will empty while this one lasts."""
    if work.engine.has_images:
        return None
    folder = work.store.area(AREA, name)
    _forget_ended_claims(folder, work.store)
    (folder / f"{CLAIM}{work.store.user}").touch()
    return folder / work.job.name


def free_name(work: JobContext, key: str) -> str:
    """The key's own, unless another run is using the output that an earlier build left there."""
    if work.engine.has_images:
        return key
    first = work.store.public_name(key)  # logs and outputs show it
    names = (f"{first}-{number}" if number else first for number in count())
    return next(name for name in names if not _is_taken(work, name))


def _is_taken(work: JobContext, name: str) -> bool:
    folder = work.store.root / "areas" / AREA / name
    if not (folder / work.job.name).exists():
        return False
    _forget_ended_claims(folder, work.store)
    return any(user != work.store.user for user in _claimants(folder))


def _forget_ended_claims(folder: Path, store: Store) -> None:
    for user in _claimants(folder):
        if not user or not usage.is_running(store.root, user):
            (folder / f"{CLAIM}{user}").unlink(missing_ok=True)


def _claimants(folder: Path) -> list[str]:
    return [claim.name.removeprefix(CLAIM) for claim in folder.glob(f"{CLAIM}*")]
