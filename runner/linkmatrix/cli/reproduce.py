"""Build again, and compare the bytes."""

import argparse
from collections.abc import Iterator, Sequence

from linkmatrix.cli.options import add_matrix_options, add_run_options, plan_from, runner_from
from linkmatrix.cli.output import print_json, say
from linkmatrix.errors import InfrastructureError
from linkmatrix.report.json import as_data
from linkmatrix.results.model import Status
from linkmatrix.text import plain
from linkmatrix.workflows.reproduce import Rebuilt, reproduce

MOST_FILES = 50


def configure(parser: argparse.ArgumentParser) -> None:
    add_matrix_options(parser)
    add_run_options(parser)


def execute(args: argparse.Namespace) -> int:
    plan = plan_from(args)
    with runner_from(args) as runner:
        builds = reproduce(runner, plan, say)
    if args.json:
        print_json({"builds": as_data(tuple(builds))})
    else:
        print(plain("\n".join(_lines(builds))))
    statuses = {build.status for build in builds}
    if Status.FAILED in statuses or any(build.differences for build in builds):
        return 1
    return 0 if statuses == {Status.PASSED} else InfrastructureError.exit_status


def _lines(builds: Sequence[Rebuilt]) -> Iterator[str]:
    for build in builds:
        if not build.reproducible:
            word = "DIFFERS" if build.differences else f"NOT COMPARED ({build.status})"
            reason = f": {build.reason}" if build.reason else ""
            yield f"{word} {build.id}{reason}"
            yield from (f"  {each.file}: {each.cause}" for each in build.differences[:MOST_FILES])
            if rest := build.differences[MOST_FILES:]:
                yield f"  and {len(rest)} more, which --json lists"
    same = sum(build.reproducible for build in builds)
    yield f"{same} of {len(builds)} builds came out the same, bit for bit."
