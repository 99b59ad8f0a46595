"""Finds the runs in folders, as `run` leaves them or as a CI system hands them back."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from linkmatrix.errors import InputError
from linkmatrix.report.document import load_run
from linkmatrix.results.model import Run

_RUN_ID = re.compile(r"\d{8}-\d{6}-\d{3}")


@dataclass(frozen=True, slots=True)
class Found:
    runs: dict[Path, Run] = field(default_factory=dict)
    unfinished: list[Path] = field(default_factory=list)  # runs with no readable report
    junit: list[Path] = field(default_factory=list)  # files that belong to no run

    @property
    def sharded(self) -> bool:
        return any(run.shard for run in self.runs.values())


def find_runs(paths: Sequence[Path], reports: Path) -> Found:
    """`reports` is where the merge goes: an earlier merge there is not an input."""
    search = _Search(reports.resolve())
    for path in paths:
        if path.is_dir():
            search.folder(path)
        elif path.name == "report.json":
            search.folder(path.parent)
        else:
            search.found.junit.append(path)
    return search.found


class _Search:
    def __init__(self, reports: Path) -> None:
        self.reports = reports
        self.found = Found()
        self.seen: set[Path] = set()

    def folder(self, folder: Path) -> None:
        if folder.resolve() in self.seen:
            return
        self.seen.add(folder.resolve())
        if run := _run_in(folder):
            if run.shard or folder.resolve().parent != self.reports:
                self.found.runs[folder] = run
        elif _was_started(folder):
            self.found.unfinished.append(folder)
        else:
            self.entries(folder)

    def entries(self, folder: Path) -> None:
        try:
            entries = sorted(folder.iterdir())
        except OSError as error:
            raise InputError(f"{folder}: cannot be read: {error.strerror}") from error
        latest = _run_in(folder / "latest")
        for entry in entries:
            if entry.is_dir():
                leads_away = entry.is_symlink() and not (entry / "report.json").is_file()
                if not leads_away and not (latest and _is_superseded(entry.name, latest)):
                    self.folder(entry)
            elif entry.suffix.lower() == ".xml":
                self.found.junit.append(entry)


def _run_in(folder: Path) -> Run | None:
    """Other tools also write a report.json."""
    try:
        run = load_run(folder) if (folder / "report.json").is_file() else None
    except InputError:
        return None
    return None if run and _lacks_a_part(run) else run


def _lacks_a_part(run: Run) -> bool:
    jobs = {job.id for job in run.jobs}
    lacks_a_cell = run.shard is not None and len(run.shard.positions) != len(run.cells)
    return lacks_a_cell or not all(jobs.issuperset(cell.jobs) for cell in run.cells)


def _was_started(folder: Path) -> bool:
    marked = (folder / "CACHEDIR.TAG").is_file()
    return marked and ((folder / "logs").is_dir() or (folder / "report.json").is_file())


def _is_superseded(name: str, latest: Run) -> bool:
    """A newer folder is not: it is a run that was killed before it could move `latest`."""
    return name.startswith("latest-before-") or bool(_RUN_ID.fullmatch(name) and name <= latest.id)
