"""How an image, or a newer entry of the lock, differs from what is locked."""

from collections.abc import Iterator

from linkmatrix.engines.packages import DEBIAN
from linkmatrix.engines.task import Packages


def package_drift(locked: Packages, found: Packages) -> Iterator[str]:
    for group in sorted({*locked, *found}):
        before, now = locked.get(group, {}), found.get(group, {})
        where = "" if group == DEBIAN else f" ({group})"
        for name in sorted({*before, *now}):
            if before.get(name) != now.get(name):
                yield f"{name}{where} {_change(before.get(name), now.get(name))}"


def _change(locked: str | None, found: str | None) -> str:
    old, new = (release.split()[0] if release else None for release in (locked, found))
    if old is None:
        return f"{new} is added"
    if new is None:
        return f"{old} is missing"
    return f"{old} has other content" if old == new else f"is {new}, not {old}"
