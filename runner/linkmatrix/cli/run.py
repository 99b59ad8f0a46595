"""The main job: build, check, test, report."""

import argparse
import sys
from functools import partial
from pathlib import Path

from linkmatrix.cli.options import add_matrix_options, add_run_options, plan_from, runner_from
from linkmatrix.history.trends import FILE_NAME, record
from linkmatrix.plan.shards import parse_shard, shard
from linkmatrix.report.terminal import closing_lines
from linkmatrix.results.status import exit_status


def configure(parser: argparse.ArgumentParser) -> None:
    add_matrix_options(parser)
    add_run_options(parser)
    parser.add_argument(
        "--shard", metavar="I/N", help="split the cells in N, and run part I (from 1)"
    )
    meaning = "let builds start from the nearest stored one, as in a backport"
    parser.add_argument("--incremental", action="store_true", help=meaning)
    meaning = f"where runs accumulate (default: {FILE_NAME} in the reports' folder)"
    parser.add_argument("--history", metavar="FILE", type=Path, help=meaning)


def execute(args: argparse.Namespace) -> int:
    plan = plan_from(args)
    if args.shard is not None:
        plan = shard(plan, *parse_shard(args.shard))
    add_history = partial(record, path=args.history or args.reports / FILE_NAME)
    with runner_from(args) as runner:
        run, folder = runner.with_options(incremental=args.incremental).run(plan, post=add_history)
    args.claim.finish(folder)  # before printing, which fails under `| head`
    print("\n".join(closing_lines(run, folder)), file=sys.stderr if args.json else sys.stdout)
    if args.json:
        print((folder / "report.json").read_text(encoding="utf-8"), end="")
    return exit_status(run)
