"""What the fate of a diff means for the verdict."""

from collections.abc import Iterable
from typing import Any

from linkmatrix.reach.model import Lines, Reach
from linkmatrix.report.json import as_data
from linkmatrix.text import counted, first_few

_BUILDS_NAMED = 3


def reach_gaps(reach: Reach) -> list[str]:
    """Each leaves the change not validated."""
    if not reach.lines or any(lines.compiled for lines in reach.lines):
        return []
    return [_uncompiled(reach)]


def reach_doubts(reach: Reach) -> list[str]:
    """Each calls for a review."""
    doubts = []
    if uncompiled(reach) and not reach_gaps(reach):
        doubts.append(_uncompiled(reach))
    if reach.not_entered:
        doubts.append(f"{counted(len(reach.not_entered), 'changed function')} that no test entered")
    return doubts


def reach_document(reach: Reach) -> dict[str, Any]:
    """Its keys in the output of `--json`."""
    return {
        "reach": as_data(reach.lines),
        "other_files": other_files(reach),
        "not_entered": as_data(reach.not_entered),
        "unwatched": as_data(reach.unwatched),
    }


def uncompiled(reach: Reach) -> list[Lines]:
    return [lines for lines in reach.lines if not lines.compiled]


def other_files(reach: Reach) -> list[str]:
    return [each.file for each in reach.diff if each.kind == "other"]


def total(runs: Iterable[Lines]) -> int:
    return sum(lines.count for lines in runs)


def _uncompiled(reach: Reach) -> str:
    lines = counted(total(uncompiled(reach)), "changed line")
    if not reach.unwatched:
        return f"{lines} that no build compiled"
    why = [f"{build.job}: {build.reason}" for build in reach.unwatched]
    return f"it cannot be told whether a build compiled {lines} ({first_few(why, _BUILDS_NAMED)})"
