"""Write matrix.lock."""

import argparse
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace

from linkmatrix.cli.options import (
    add_engine_option,
    add_matrix_options,
    add_store_option,
    cells_from,
    hosts_from,
    store_from,
)
from linkmatrix.cli.output import print_json
from linkmatrix.cli.progress import show_progress
from linkmatrix.errors import InputError
from linkmatrix.plan.model import Plan
from linkmatrix.text import plain
from linkmatrix.workflows.lock import update
from linkmatrix.workflows.run import Runner


def configure(parser: argparse.ArgumentParser) -> None:
    add_image_options(parser)
    parser.add_argument("--refresh", action="store_true", help="rebuild the images first")


def add_image_options(parser: argparse.ArgumentParser) -> None:
    add_matrix_options(parser)
    add_engine_option(parser)
    add_store_option(parser)


@contextmanager
def image_runner(args: argparse.Namespace) -> Iterator[tuple[Runner, Plan]]:
    """Its logs stay in the store, so that the reports of the last run remain the latest."""
    plan, store = cells_from(args), store_from(args)
    if not plan.cells:
        raise InputError(f"{plan.file}: no cell is selected")
    with store.in_use():
        logs = store.area("logs", "images")
        yield Runner(hosts_from(args), store, logs, show_progress, command=()), plan


def execute(args: argparse.Namespace) -> int:
    with image_runner(args) as (runner, plan):
        done = update(replace(runner, refresh=args.refresh, list_packages=True), plan)
    for warning in done.warnings:
        print(plain(f"warning: {warning}"), file=sys.stderr)
    if args.json:
        print_json({**asdict(done), "path": str(done.path)})
        return 0
    state = "written" if done.changes else "up to date"
    closing = f"{done.path} is {state} (images: {done.images}, sources: {done.sources})."
    print(plain("\n".join([*done.changes, closing])))
    return 0
