"""Open a shell in a job's container."""

import argparse

from linkmatrix.cli.options import add_matrix_options, add_run_options, plan_from, runner_from
from linkmatrix.cli.output import say
from linkmatrix.errors import InputError
from linkmatrix.workflows.shell import choose, open_shell


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("job", metavar="JOB", help="its id, or its name if only one job has that")
    add_matrix_options(parser)
    add_run_options(parser)


def execute(args: argparse.Namespace) -> int:
    if args.json:
        raise InputError("a shell's output is not JSON")
    plan = plan_from(args)
    job = choose(plan, args.job)
    with runner_from(args) as runner:
        return open_shell(runner, plan, job.id, say)
