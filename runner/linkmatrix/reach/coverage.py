"""Which lines and functions the tests ran, from what gcov or llvm-cov makes of their counters."""

import gzip
import json
import math
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from linkmatrix.reach.compilation import Compilation, Step, Version
from linkmatrix.reach.counterparts import common_ending

_FUNCTION = re.compile(r"(\d+),(?:\d+,)?(\d+),(.*)")  # first line, [last,] count, name


class Extent(NamedTuple):
    name: str
    first: int
    last: int


@dataclass
class FileCoverage:
    """The ids of the tests, by each line that holds executable code and by each function."""

    lines: dict[int, set[str]] = field(default_factory=lambda: defaultdict(set))
    functions: dict[Extent, set[str]] = field(default_factory=lambda: defaultdict(set))

    def in_a_function(self, line: int) -> bool:
        return any(each.first <= line <= each.last for each in self.functions)


Coverage = dict[Version, FileCoverage]


class _Counts(NamedTuple):
    file: str
    lines: list[tuple[int, int]]
    functions: list[tuple[Extent, int]]


def stamp(name: str, content: bytes) -> tuple[str, bytes]:
    """What a .gcda file shares with its .gcno file, wherever the two were written."""
    return posixpath.splitext(posixpath.basename(name))[0], content[8:12]


def add_report(
    coverage: Coverage, folder: Path, test: str | None, step: Step, compilation: Compilation
) -> None:
    """Adds what gcov left in the folder. With no test, that is only what could have run."""
    for counts in _reports(folder):
        number = _file_named(counts.file, step, compilation)
        if number is None or not (covered := coverage.get(compilation.files[number].version)):
            continue
        for line, count in counts.lines:
            covered.lines[line].update([test] if test and count > 0 else [])
        for extent, count in counts.functions:
            covered.functions[extent].update([test] if test and count > 0 else [])


def _file_named(name: str, step: Step, compilation: Compilation) -> int | None:
    """gcov has the name from the compiler's command line, which may be relative to anywhere."""
    parts = posixpath.normpath(name).split("/")
    alike = {n: common_ending(parts, compilation.files[n].path.split("/")) for n in step.files}
    best = max(alike, key=alike.__getitem__)
    return best if alike[best] else step.aliases.get(parts[-1])


def _reports(folder: Path) -> Iterator[_Counts]:
    for path in folder.iterdir():
        if path.name.endswith(".gcov.json.gz"):
            yield from _from_json(json.loads(gzip.decompress(path.read_bytes())))
        elif path.suffix == ".gcov":
            yield from _from_text(path.read_text(encoding="utf-8", errors="replace"))


def _from_json(report: Mapping[str, list[dict[str, Any]]]) -> Iterator[_Counts]:
    """As GCC writes it since version 9."""
    for file in report["files"]:
        lines = [(line["line_number"], line["count"]) for line in file["lines"]]
        functions = [
            (Extent(f["demangled_name"], f["start_line"], f["end_line"]), f["execution_count"])
            for f in file["functions"]
        ]
        yield _Counts(file["file"], lines, functions)


def _from_text(report: str) -> Iterator[_Counts]:
    """As LLVM and older GCC write it. A function ends at the last code before the next one."""
    for part in f"\n{report}".split("\nfile:")[1:]:
        name, *rows = part.split("\n")
        lines, starts = [], []
        for row in rows:
            kind, _, values = row.partition(":")
            if kind == "lcount":
                line, count, *_ = values.split(",")
                lines.append((int(line), int(count)))
            elif kind == "function" and (found := _FUNCTION.match(values)):
                starts.append((int(found[1]), int(found[2]), found[3]))
        functions = []
        for first, entered, function in starts:
            limit = min((line for line, _, _ in starts if line > first), default=math.inf)
            last = max((line for line, _ in lines if first <= line < limit), default=first)
            functions.append((Extent(function, first, last), entered))
        yield _Counts(name, lines, functions)
