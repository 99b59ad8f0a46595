"""Runs a workload's own jobs of matrix.yaml, on a source that is set to build a broken variant."""

import json
import shutil
from pathlib import Path

from linkmatrix.cli import main

REPOSITORY = Path(__file__).parents[2]


class Variant:
    def __init__(self, workload, build, broken, folder, store, *options):
        source, self._reports = folder / workload, folder / "reports"
        shutil.copytree(REPOSITORY / "workloads" / workload, source)
        makefile = source / "Makefile"
        makefile.write_text(f"BROKEN = {broken}\n{makefile.read_text()}")
        words = ["run", "-f", REPOSITORY / "matrix.yaml", "--profile", workload, *options]
        words += ["--source", f"{build}={source}", "--store", store, "--reports", self._reports]
        self.status = main([str(word) for word in words])
        report = json.loads((self._reports / "latest/report.json").read_text())
        self.jobs = {job["name"]: job for job in report["jobs"]}

    @property
    def failed(self):
        return {
            name for name, job in self.jobs.items() if job["status"] not in ("passed", "skipped")
        }

    def findings(self, check):
        return {finding["rule"]: finding["message"] for finding in self.jobs[check]["findings"]}

    def log(self, name):
        return (self._reports / "latest" / self.jobs[name]["log"]).read_text(errors="replace")
