"""What a backport's page says of the diff: its fate, and the warnings that it brings."""

from collections.abc import Iterable, Mapping

from linkmatrix.reach.model import Lines, Reach
from linkmatrix.text import counted, first_few
from linkmatrix.workflows.backport import fate
from linkmatrix.workflows.backport.markup import FEW, code, codes, text
from linkmatrix.workflows.backport.room import Gravity, Item, Section, items
from linkmatrix.workflows.backport.warnings import NewWarning, Obstacle, Uncompared, Warnings

_PLACES_IN_OPENING = 3
_OBSTACLES: Mapping[Obstacle, str] = {
    "log-absent": "its log on {side} is missing",
    "log-abridged": "its log on {side} was too long to keep whole",
    "log-torn": "compilers wrote over each other in its log on {side}; make's -O prevents that",
    "incremental": "it was incremental on {side}",
    "not-built": "it was not built on {side}",
}


def fate_sentence(reach: Reach) -> str:
    """Such as `41 of 44 changed lines compiled, 30 run; not compiled: …`."""
    words = fate.headline(reach)
    if left := fate.uncompiled(reach):
        places = [_place(file, runs, 3) for file, runs in _by_file(left).items()]
        words += f"; {_uncompiled_title(reach).lower()}: {first_few(places, _PLACES_IN_OPENING)}"
    if others := fate.other_files(reach):
        words += f". {counted(len(others), 'other file')} changed"
    return f"{words}."


def doubtful_sections(reach: Reach, warnings: Warnings) -> list[Section]:
    gravity = Gravity.GAP if fate.reach_gaps(reach) else Gravity.DOUBT
    uncompiled = _places(fate.uncompiled(reach))
    if uncompiled:
        blind = "It cannot be told what {} compiled: {}"
        uncompiled[:0] = [blind.format(code(b.job), text(b.reason)) for b in reach.unwatched[:FEW]]
    functions = [f"{code(f.name)} at {code(f'{f.file}:{f.line}')}" for f in reach.not_entered]
    return [
        Section(_uncompiled_title(reach), items(gravity, uncompiled)),
        Section("New compiler warnings", [_warning(each) for each in warnings.new]),
        Section("Warnings not compared", [_uncompared(each) for each in warnings.uncompared]),
        Section("Changed functions that no test entered", items(Gravity.DOUBT, functions)),
    ]


def informative_sections(reach: Reach) -> list[Section]:
    others = map(code, fate.other_files(reach))
    return [
        Section("Compiled, but not run", items(Gravity.FACT, _places(fate.not_run(reach)))),
        Section("Other changed files, whose use is not traced", items(Gravity.FACT, others)),
    ]


def _uncompiled_title(reach: Reach) -> str:
    return "Not seen compiled" if reach.unwatched else "Not compiled"


def _by_file(runs: Iterable[Lines]) -> dict[tuple[str, bool], list[Lines]]:
    files: dict[tuple[str, bool], list[Lines]] = {}
    for lines in runs:
        files.setdefault((lines.file, lines.removed), []).append(lines)
    return files


def _places(runs: Iterable[Lines]) -> list[str]:
    return [_place(file, each, 2 * FEW) for file, each in _by_file(runs).items()]


def _place(file: tuple[str, bool], runs: list[Lines], most: int) -> str:
    name, removed = file
    spans = [f"{e.first}-{e.last}" if e.count > 1 else str(e.first) for e in runs]
    noun = "line" if fate.total(runs) == 1 else "lines"
    return f"{code(name)} ({'removed ' if removed else ''}{noun} {first_few(spans, most)})"


def _warning(warning: NewWarning) -> Item:
    place = ":".join(str(part) for part in (warning.file, warning.line) if part)
    start = f"{code(place)}: " if place else ""
    option = f" {code(warning.option)}" if warning.option else ""
    full = f"{start}{text(warning.message)}{option}, in {codes(warning.builds)}"
    return Item(Gravity.DOUBT, full, start + text(warning.message, 120))


def _uncompared(build: Uncompared) -> Item:
    gravity = Gravity.DOUBT if build.is_a_doubt else Gravity.FACT
    return Item(gravity, f"{code(build.job)}: {_OBSTACLES[build.reason].format(side=build.side)}")
