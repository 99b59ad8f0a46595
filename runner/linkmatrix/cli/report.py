"""Turn JUnit files from any tool into one set of reports."""

import argparse
from dataclasses import replace
from pathlib import Path

from linkmatrix.report import exit_status, new_run_folder, not_run, point_latest, write_reports
from linkmatrix.report.aggregate import aggregate
from linkmatrix.report.cases import totals
from linkmatrix.report.verdict import headline
from linkmatrix.results.log import plain
from linkmatrix.results.model import Run, Status


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "junit", nargs="+", type=Path, metavar="JUNIT", help="a JUnit file, or a folder of them"
    )
    parser.add_argument(
        "--reports",
        type=Path,
        default=Path("reports"),
        metavar="DIR",
        help="where the run's folder goes (default: reports)",
    )


def execute(args: argparse.Namespace) -> int:
    run = aggregate(args.junit, args.reports)
    folder = new_run_folder(args.reports)
    run = replace(run, id=folder.name)
    write_reports(run, folder)
    point_latest(folder)
    if args.json:
        print((folder / "report.json").read_text(encoding="utf-8"), end="")
    else:
        print(plain(_summary(run, folder)).encode(errors="replace").decode())
    return exit_status(run)


def _summary(run: Run, folder: Path) -> str:
    lines = [f"not run: {job.id}: {why}" for why, jobs in not_run(run).items() for job in jobs]
    lines += run.notes
    lines += [f"failed: {job.id}: {job.reason}" for job in run.jobs if job.status == Status.FAILED]
    counts = ", ".join(f"{count} {outcome}" for outcome, count in totals(run).items())
    return "\n".join([*lines, f"{headline(run)}: {counts}", f"Report: {folder / 'index.html'}"])
