"""Turn the shards of a run, or JUnit files from any tool, into one set of reports."""

import argparse
from dataclasses import replace
from pathlib import Path

from linkmatrix.cli.claim import DEFAULT_REPORTS
from linkmatrix.errors import InfrastructureError, InputError
from linkmatrix.history.trends import FILE_NAME, record
from linkmatrix.report.files import new_run_folder, write_reports
from linkmatrix.report.import_junit import aggregate
from linkmatrix.report.junit import totals
from linkmatrix.report.merge import merge
from linkmatrix.report.search import Found, find_results
from linkmatrix.report.terminal import closing_lines
from linkmatrix.results.model import Run
from linkmatrix.results.status import exit_status, failures, headline, not_run
from linkmatrix.store.layout import mark_as_output
from linkmatrix.text import plain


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
        default=DEFAULT_REPORTS,
        metavar="DIR",
        help="where the run's folder goes (default: reports)",
    )
    meaning = f"where merged runs accumulate (default: {FILE_NAME} in the reports' folder)"
    parser.add_argument("--history", metavar="FILE", type=Path, help=meaning)


def execute(args: argparse.Namespace) -> int:
    found = find_results(args.paths, args.reports, args.claim.as_before)
    run, folder = _merged(found, args) if found.sharded else _aggregated(found, args)
    write_reports(run, folder)
    args.claim.finish(folder)
    if args.json:
        print((folder / "report.json").read_text(encoding="utf-8"), end="")
    elif found.sharded:
        print("\n".join(closing_lines(run, folder)))
    else:
        print(plain(_summary(run, folder)).encode(errors="replace").decode())
    return exit_status(run)


def _merged(found: Found, args: argparse.Namespace) -> tuple[Run, Path]:
    for name, place in found.junit.items():
        why = "belongs to no shard" if place.exists() else "no such file or folder"
        raise InputError(f"{name}: {why}; shards are merged with nothing else")
    folder = new_run_folder(args.reports)
    mark_as_output(folder)
    path = args.history or args.reports / FILE_NAME
    return record(merge(found, folder), path), folder


def _aggregated(found: Found, args: argparse.Namespace) -> tuple[Run, Path]:
    if found.gaps:
        # The JUnit files that did arrive would pass for the whole.
        raise InfrastructureError("; ".join(found.gaps))
    if found.empty:
        raise InputError(f"{found.empty[0]}: holds no .xml file")
    if args.history:
        raise InputError("--history records merged shards, and these paths hold none")
    run = aggregate(found.junit_of_runs | found.junit)
    folder = new_run_folder(args.reports)
    return replace(run, id=folder.name), folder


def _summary(run: Run, folder: Path) -> str:
    lines = [f"not run: {job.id}: {why}" for why, jobs in not_run(run).items() for job in jobs]
    lines += [f"{job.status}: {job.id}: {job.reason}" for job, _ in failures(run)]
    counts = ", ".join(f"{count} {outcome}" for outcome, count in totals(run).items())
    return "\n".join([*lines, f"{headline(run)}: {counts}", f"Report: {folder / 'index.html'}"])
