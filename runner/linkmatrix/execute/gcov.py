"""Has the gcov of a build's own image read the counters that the tests left."""

import io
import posixpath
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from linkmatrix.engines.base import Mount, Task
from linkmatrix.engines.log import Log
from linkmatrix.errors import InfrastructureError
from linkmatrix.execute.executor import Executor
from linkmatrix.execute.watch import Counters
from linkmatrix.plan.model import Job
from linkmatrix.reach.compilation import Compilation, Step
from linkmatrix.reach.counterparts import common_ending
from linkmatrix.reach.coverage import Coverage, FileCoverage, add_report, stamp
from linkmatrix.reach.watcher.folder import TOOLS
from linkmatrix.spec.model import Build
from linkmatrix.store import tree

TIMEOUT = 1800  # seconds


class Unmeasured(Exception):
    """Says why the counters cannot be read."""


class _Unit(NamedTuple):
    step: Step
    notes: bytes
    test: str | None
    counters: bytes | None


def measure(
    executor: Executor, build: Job, files: Collection[int], counters: Mapping[str, Counters]
) -> Coverage:
    """For those of the build's files. `counters` are those of the tests that need the build."""
    compilation = executor.watch.compilations[build.id]
    steps = [step for step in compilation.steps if not step.files.isdisjoint(files)]
    if steps and not any(step.notes for step in steps):
        raise Unmeasured("its compiler is none of GCC, Clang and nvcc, or wrote no .gcno file")
    coverage = {compilation.files[number].version: FileCoverage() for number in files}
    if not (units := list(_units(compilation, steps, files, counters))):
        return coverage
    with executor.store.scratch() as scratch:
        for number, unit in enumerate(units):
            (scratch / str(number)).mkdir()
            (scratch / f"{number}/unit.gcno").write_bytes(unit.notes)
            if unit.counters:
                (scratch / f"{number}/unit.gcda").write_bytes(unit.counters)
        _run_gcov(executor, build, scratch)
        for number, unit in enumerate(units):
            if not (scratch / f"{number}/done").exists():
                raise Unmeasured("it has no gcov or llvm-cov on PATH that reads its .gcno files")
            add_report(coverage, scratch / str(number), unit.test, unit.step, compilation)
    return coverage


def _units(
    compilation: Compilation,
    steps: list[Step],
    files: Collection[int],
    counters: Mapping[str, Counters],
) -> Iterator[_Unit]:
    left = _by_notes(compilation, counters)
    for step in steps:
        names = [posixpath.basename(compilation.files[n].path) for n in step.files if n in files]
        names += [name for name, number in step.aliases.items() if number in files]
        for name, digest in step.notes.items():
            notes = compilation.content(digest)
            # Most that include a header have none of its code.
            if any(each.encode(errors="surrogateescape") in notes for each in names):
                yield _Unit(step, notes, None, None)
                for test, content in left[name, digest]:
                    yield _Unit(step, notes, test, content)


def _by_notes(
    compilation: Compilation, counters: Mapping[str, Counters]
) -> dict[tuple[str, str], list[tuple[str, bytes]]]:
    """Each test's counters, by the path and digest of their .gcno file."""
    notes = defaultdict(list)
    for step in compilation.steps:
        for path, digest in step.notes.items():
            notes[stamp(path, compilation.content(digest))].append((path, digest))
    left = defaultdict(list)
    for test, written in counters.items():
        for name, content in written:
            # Clang gives one stamp to files of the same shape.
            if alike := notes[stamp(name, content)]:
                folders = name.split("/")[:-1]
                best = max(alike, key=lambda each: common_ending(folders, each[0].split("/")[:-1]))
                left[best].append((test, content))
    return left


def _run_gcov(executor: Executor, build: Job, folder: Path) -> None:
    assert isinstance(build.spec, Build)
    image = executor.image(build)
    task = Task(
        script=(TOOLS / "gcov.sh").read_text(encoding="utf-8"),
        image=image,
        workdir=Mount(folder, "/src", "write"),
        timeout=TIMEOUT,
        memory=build.spec.memory,
        name=f"gcov of {build.id}",
    )
    try:
        with executor.hosts.place(build, image) as placement:
            placement.host.engine.run(task, Log(io.BytesIO()), executor.hosts.stop)
    except InfrastructureError as error:
        raise Unmeasured(str(error)) from error
    tree.reclaim(folder)
