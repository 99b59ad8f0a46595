"""Turn the shards of a run, or JUnit files from any tool, into one set of reports."""

import argparse
from dataclasses import replace
from pathlib import Path

from linkmatrix import history
from linkmatrix.cli.closing import closing_lines
from linkmatrix.errors import InfrastructureError, InputError
from linkmatrix.report import exit_status, new_run_folder, not_run, point_latest, write_reports
from linkmatrix.report.aggregate import aggregate
from linkmatrix.report.cases import totals
from linkmatrix.report.downloads import Found, find_runs
from linkmatrix.report.merge import merge
from linkmatrix.report.verdict import headline
from linkmatrix.results.log import plain
from linkmatrix.results.model import Run, Status
from linkmatrix.store import mark_as_output


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        nargs="+",
        type=Path,
        metavar="PATH",
        help="a JUnit file, a folder of them, or a folder with the reports of shards",
    )
    parser.add_argument(
        "--reports",
        type=Path,
        default=Path("reports"),
        metavar="DIR",
        help="where the run's folder goes (default: reports)",
    )
    meaning = f"where merged runs accumulate (default: {history.FILE_NAME} in the reports' folder)"
    parser.add_argument("--history", metavar="FILE", type=Path, help=meaning)


def execute(args: argparse.Namespace) -> int:
    found = find_runs(args.paths, args.reports)
    run, folder = (_merged if found.sharded else _aggregated)(found, args)
    write_reports(run, folder)
    point_latest(folder)
    if args.json:
        print((folder / "report.json").read_text(encoding="utf-8"), end="")
    elif found.sharded:
        print("\n".join(closing_lines(run, folder)))
    else:
        print(plain(_summary(run, folder)).encode(errors="replace").decode())
    return exit_status(run)


def _merged(found: Found, args: argparse.Namespace) -> tuple[Run, Path]:
    if found.junit:
        why = "belongs to no shard" if found.junit[0].exists() else "no such file or folder"
        raise InputError(f"{found.junit[0]}: {why}; shards are merged with nothing else")
    folder = new_run_folder(args.reports)
    mark_as_output(folder)
    path = args.history or args.reports / history.FILE_NAME
    return history.record(merge(found, folder), path), folder


def _aggregated(found: Found, args: argparse.Namespace) -> tuple[Run, Path]:
    if found.unfinished:
        # The JUnit files of the tests that did end would pass for the whole of it.
        raise InfrastructureError(f"{found.unfinished[0]} holds a run that left no readable report")
    if args.history:
        raise InputError("--history records merged shards, and these paths hold none")
    run = aggregate(args.paths, args.reports)
    folder = new_run_folder(args.reports)
    return replace(run, id=folder.name), folder


def _summary(run: Run, folder: Path) -> str:
    lines = [f"not run: {job.id}: {why}" for why, jobs in not_run(run).items() for job in jobs]
    lines += run.notes
    lines += [f"failed: {job.id}: {job.reason}" for job in run.jobs if job.status == Status.FAILED]
    counts = ", ".join(f"{count} {outcome}" for outcome, count in totals(run).items())
    return "\n".join([*lines, f"{headline(run)}: {counts}", f"Report: {folder / 'index.html'}"])
