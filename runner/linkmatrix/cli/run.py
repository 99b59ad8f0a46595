"""The main job: build, check, test, report."""

import argparse
import sys

from linkmatrix.cli.closing import closing_lines
from linkmatrix.cli.options import add_matrix_options, add_run_options, plan_from, runner_from
from linkmatrix.plan import parse_shard, shard
from linkmatrix.report import exit_status


def configure(parser: argparse.ArgumentParser) -> None:
    add_matrix_options(parser)
    add_run_options(parser)
    parser.add_argument("--shard", metavar="I/N", help="only part I, from 1, of N parts")


def execute(args: argparse.Namespace) -> int:
    plan = plan_from(args)
    if args.shard is not None:
        plan = shard(plan, *parse_shard(args.shard))
    with runner_from(args) as runner:
        run, folder = runner.run(plan)
    print("\n".join(closing_lines(run, folder)), file=sys.stderr if args.json else sys.stdout)
    if args.json:
        print((folder / "report.json").read_text(encoding="utf-8"), end="")
    return exit_status(run)
