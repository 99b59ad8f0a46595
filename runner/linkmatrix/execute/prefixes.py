"""With no container, an output can be seen only at the path where it really lies.

So it is built in place, in the store's area `outputs`, and stays there.
"""

from itertools import count
from pathlib import Path

from linkmatrix.execute.work import Work
from linkmatrix.store import usage


def in_place(work: Work, name: str) -> Path | None:
    """The prefix of that name, which no other run will empty while this one lasts."""
    if work.engine.has_images:
        return None
    usage.claim(folder := work.store.area("outputs", name), work.store.root, work.store.user)
    return folder / work.job.name


def free_name(work: Work, key: str) -> str:
    """The key, unless another run is using the output that an earlier build left under it."""
    root, names = work.store.root, (f"{key}-{number}" if number else key for number in count())
    return next(
        name
        for name in names
        if work.engine.has_images
        or not (root / "areas/outputs" / name / work.job.name).exists()
        or not usage.other_claims(root / "areas/outputs" / name, root, work.store.user)
    )
