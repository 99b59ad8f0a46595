"""The folder that a job shares with its watcher: filled before the job, and read after it."""

import hashlib
import os
import posixpath
import re
import shutil
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Literal

from linkmatrix.reach.compilation import Compilation, SeenFile, Step, zipped
from linkmatrix.store import tree

TOOLS = Path(__file__).parent
Coverage = Literal["compile", "link"]
MOST_LINES = 5_000_000  # in one file
_CALL = re.compile(rb"\b(\w+)\s*\(")
_RANGE = re.compile(r"(\d{1,9})-(\d{1,9})")


def prepare(
    folder: Path, places: Mapping[str, str], coverage: Coverage | None, restat: Mapping[str, str]
) -> None:
    """`places` has the job's folders as the job sees them, by variable. See also restat.sh."""
    shutil.copytree(TOOLS, folder / "tools", ignore=shutil.ignore_patterns("*.py", "__pycache__"))
    (folder / "steps").mkdir()
    (folder / "files").mkdir()
    (folder / "ours").write_bytes(os.fsencode("\n".join(places.values())))
    if coverage:
        (folder / "coverage").write_text(coverage, encoding="ascii")
    if lines := [f"{digest} {path}\n" for path, digest in restat.items() if "\n" not in path]:
        (folder / "restat").write_bytes(os.fsencode("".join(lines)))


def ask_for_reads(folder: Path, places: Mapping[str, str]) -> None:
    """Of the job's source and needs."""
    given = (path for name, path in places.items() if name == "SRC" or name.startswith("OUT_"))
    (folder / "inputs").write_bytes(os.fsencode("".join(f"{path}\0" for path in given)))


def launcher(path: str) -> tuple[str, ...]:
    """The words to put before a job's command, where it sees the folder at `path`."""
    return ("bash", "-p", f"{path}/tools/start.sh")


def read(folder: Path, places: Mapping[str, str], *, failed: bool) -> Compilation:
    """A compiler that failed counts only in a job that `failed`: others did without its work."""
    tree.reclaim(folder)
    # The job could write here, so no link is followed.
    plain = {path: item for path, item in tree.walk(folder) if item.is_file(follow_symlinks=False)}
    reader = _Reader({path: Path(item) for path, item in plain.items()}, places)
    steps = sorted((path for path in plain if path.startswith("steps/")), key=_in_order)
    for path in steps:
        rows = [line.split("\t") for line in reader.text(path).split("\n")]
        if failed or ["failed"] not in rows:
            reader.add_step(rows)
    return reader.compilation()


def counters(folder: Path) -> Iterator[tuple[str, bytes]]:
    """The name and content of each file that an instrumented program wrote as it ended."""
    for path, item in tree.walk(folder):
        if path.endswith(".gcda") and item.is_file(follow_symlinks=False):
            yield path, Path(item).read_bytes()


def _in_order(path: str) -> tuple[int, str]:
    return len(path), path


class _Reader:
    def __init__(self, plain: Mapping[str, Path], places: Mapping[str, str]) -> None:
        self._plain, self._places = plain, places
        self._unwatched = self.text("unwatched").strip()[:200] if "unwatched" in plain else None
        self._digests: dict[str, str] = {}
        self._contents: dict[str, bytes] = {}
        self._numbers: dict[tuple[str, str], int] = {}
        self._printed: dict[int, set[str]] = defaultdict(set)
        self._emptied: dict[int, set[str]] = defaultdict(set)
        self._drops: dict[int, set[str]] = {}
        self._portable_paths: dict[str, str] = {}
        self._steps: list[Step] = []

    def text(self, path: str) -> str:
        return os.fsdecode(self._plain[path].read_bytes())

    def add_step(self, rows: list[list[str]]) -> None:
        paths: dict[str, list[str]] = {"output": [], "source": [], "object": []}
        units: dict[str, list[int]] = defaultdict(list)
        aliases, notes = {}, {}
        drops: set[str] = set()
        for row in rows:
            match row:
                case ["output" | "source" | "object" as role, path]:
                    paths[role].append(self._portable(path))
                case ["file", copy, path, real, printed, emptied, of] if digest := self._keep(copy):
                    number = self._number(self._portable(real), digest)
                    self._printed[number].add(printed)
                    self._emptied[number].add(emptied)
                    for unit in of.split():
                        units[unit].append(number)
                    if posixpath.basename(path) != posixpath.basename(real):
                        aliases[posixpath.basename(path)] = number
                case ["notes", copy, path] if digest := self._keep(copy):
                    notes[posixpath.normpath(path)] = digest
                case ["drops", names]:
                    drops.update(names.split())
                case ["unreadable"] if ["failed"] not in rows:
                    source = posixpath.basename("".join(paths["source"][:1]))
                    self._unwatched = f"its compiler would not preprocess {source} again"
        sources, objects = tuple(paths["source"]), tuple(paths["object"])
        output, failed = "".join(paths["output"]), ["failed"] in rows
        files = tuple(map(tuple, units.values()))
        step = Step(output, sources, objects, files, aliases, notes, failed)
        for number in step.files:
            self._drops[number] = self._drops.get(number, drops) & drops
        self._steps.append(step)

    def compilation(self) -> Compilation:
        files = []
        for (path, digest), number in self._numbers.items():
            printed, emptied = _lines(self._printed[number]), _lines(self._emptied[number])
            called = map(os.fsdecode, set(_CALL.findall(self._contents[digest])))
            drops = frozenset(self._drops[number].intersection(called))
            files.append(SeenFile(path, digest, printed, emptied, drops))
        return Compilation(
            files, self._steps, [zipped(self._contents)], self._unwatched, self._unread()
        )

    def _unread(self) -> frozenset[str]:
        """The last name is whole only if a zero byte follows it."""
        names = self.text("unread").split("\0")[:-1] if "unread" in self._plain else []
        return frozenset(map(self._portable, names)).difference(path for path, _ in self._numbers)

    def _number(self, path: str, digest: str) -> int:
        return self._numbers.setdefault((path, digest), len(self._numbers))

    def _keep(self, copy: str) -> str | None:
        if copy not in self._digests and (path := self._plain.get(f"files/{copy}")):
            content = path.read_bytes()
            self._digests[copy] = hashlib.sha256(content).hexdigest()
            self._contents[self._digests[copy]] = content
        return self._digests.get(copy)

    def _portable(self, path: str) -> str:
        if path not in self._portable_paths:
            whole = posixpath.normpath(path)
            for variable, place in self._places.items():
                if whole.startswith(f"{place}/"):
                    whole = f"${variable}{whole.removeprefix(place)}"
            self._portable_paths[path] = whole
        return self._portable_paths[path]


def _lines(lists: set[str]) -> frozenset[int]:
    """Each list is like `3-5,9-9`."""
    lines: set[int] = set()
    for first, last in {pair for text in lists for pair in _RANGE.findall(text)}:
        lines.update(range(max(int(first), 1), min(int(last), MOST_LINES) + 1))
    return frozenset(lines)
