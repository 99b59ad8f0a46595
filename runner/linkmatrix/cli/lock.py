"""Write matrix.lock."""

import argparse
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict

from linkmatrix.cli import options
from linkmatrix.cli.output import print_json
from linkmatrix.cli.progress import show_progress
from linkmatrix.errors import InputError
from linkmatrix.plan.model import Plan
from linkmatrix.spec.matrix import load
from linkmatrix.text import plain
from linkmatrix.workflows.lock import update
from linkmatrix.workflows.run import Runner


def configure(parser: argparse.ArgumentParser) -> None:
    add_image_options(parser)
    parser.add_argument("--refresh", action="store_true", help="rebuild the images first")


def add_image_options(parser: argparse.ArgumentParser) -> None:
    options.add_matrix_options(parser)
    options.add_engine_option(parser)
    options.add_store_option(parser)


@contextmanager
def image_runner(args: argparse.Namespace) -> Iterator[tuple[Runner, Plan]]:
    """Its logs stay in the store, so that the reports of the last run remain the latest."""
    plan, store = options.cells_from(args, load(args.file)), options.store_from(args)
    if not plan.cells:
        raise InputError(f"{plan.file}: no cell is selected")
    with store.in_use():
        logs = store.area("logs", "images")
        yield Runner(options.hosts_from(args), store, logs, show_progress), plan


def execute(args: argparse.Namespace) -> int:
    with image_runner(args) as (runner, plan):
        updated = update(runner.with_options(refresh=args.refresh, list_packages=True), plan)
    for warning in updated.warnings:
        print(plain(f"warning: {warning}"), file=sys.stderr)
    if args.json:
        print_json({**asdict(updated), "path": str(updated.path)})
        return 0
    state = "written" if updated.changes else "up to date"
    closing = f"{updated.path} is {state} (images: {updated.images}, sources: {updated.sources})."
    print(plain("\n".join([*updated.changes, closing])))
    return 0
