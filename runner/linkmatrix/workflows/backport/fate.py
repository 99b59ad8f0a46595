"""Sums up the fate of a diff, for the verdict and the pages."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby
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


def headline(reach: Reach) -> str:
    """Such as `41 of 44 changed lines compiled, 30 run`."""
    if not reach.lines:
        if any(each.kind == "source" for each in reach.diff):
            return "No changed line needs a compiler"
        return "No source file changed"
    compiled = total(lines for lines in reach.lines if lines.compiled)
    words = f"{compiled:,} of {counted(total(reach.lines), 'changed line')} compiled"
    if any(lines.run is not None for lines in reach.lines):
        words += f", {total(lines for lines in reach.lines if lines.run):,} run"
    return words


def not_run(reach: Reach) -> list[Lines]:
    return [lines for lines in reach.lines if lines.compiled and lines.run == ()]


def uncompiled(reach: Reach) -> list[Lines]:
    return [lines for lines in reach.lines if not lines.compiled]


def uncompiled_in_effect(reach: Reach) -> Iterator[Lines]:
    """Those that the diff does not add, such as an inclusion of a header that it removes."""
    added = {
        file.file: {line.new for hunk in file.hunks for line in hunk if not line.old}
        for file in reach.diff
    }
    for lines in uncompiled(reach):
        numbers = () if lines.removed else range(lines.first, lines.last + 1)
        for is_added, group in groupby(numbers, added.get(lines.file, set()).__contains__):
            if not is_added:
                equal = list(group)
                yield replace(lines, first=equal[0], last=equal[-1])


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
