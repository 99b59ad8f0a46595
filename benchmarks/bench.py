"""What every row is given: folders, cores, options, and linkmatrix as users call it."""

import json
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.race import Contender, Timing, Words, output_of, race, require

LINKMATRIX = Path(sys.executable).with_name("linkmatrix")

Report = dict[str, Any]


@dataclass(frozen=True)
class Bench:
    scratch: Path
    cores: int
    rounds: int | None
    matrix: Path
    store: Path  # holds what is built before the clock starts
    repository: Path | None
    base: str
    say: Callable[[str], None]

    def race(self, *contenders: Contender, rounds: int) -> list[Timing]:
        return race(contenders, self.rounds or rounds, self.scratch, self.say)

    def linkmatrix(self, *words: str | Path, store: Path, reports: Path) -> Words:
        return [LINKMATRIX, *words, "--store", store, "--reports", reports, "-j", str(self.cores)]

    def prime(self, *words: str | Path) -> Path:
        """Runs a matrix on the lasting store, untimed, and gives the folder of its report."""
        reports = self.scratch / "reports"
        output_of(*self.linkmatrix("run", *words, store=self.store, reports=reports))
        return (reports / "latest").resolve()


def report_in(folder: Path) -> Report:
    report: Report = json.loads((folder / "report.json").read_text(encoding="utf-8"))
    return report


def jobs_of(report: Report, *kinds: str) -> list[dict[str, Any]]:
    return [job for job in report["jobs"] if job["kind"] in kinds]


def require_jobs(report: Report, ids: Sequence[str], *, cached: bool) -> None:
    """Exactly these jobs passed, all from the store or none, and no image had to be made."""
    jobs = jobs_of(report, "build", "check", "test")
    require(ids and sorted(job["id"] for job in jobs) == sorted(ids), "other jobs were run")
    for job in report["jobs"]:
        require(job["status"] == "passed", f"{job['id']} did not pass: {job['reason']}")
        expected = cached or job["kind"] == "image"
        require(job["cached"] == expected, f"{job['id']} was {'not ' * expected}cached")
