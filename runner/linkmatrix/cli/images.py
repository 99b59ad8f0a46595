"""Carry images and fetched sources to a machine with no network."""

import argparse
import sys
import tarfile
from pathlib import Path

from linkmatrix.cli.lock import add_image_options, image_runner
from linkmatrix.cli.options import store_from
from linkmatrix.cli.output import print_json
from linkmatrix.errors import InputError
from linkmatrix.lock.file import lock_path
from linkmatrix.lock.verify import locked_inputs
from linkmatrix.text import plain
from linkmatrix.workflows import offline
from linkmatrix.workflows.lock import make_images


def configure(parser: argparse.ArgumentParser) -> None:
    meaning = "save what the chosen cells would fetch, or load all of a file into the store"
    parser.add_argument("action", choices=("save", "load"), help=meaning)
    parser.add_argument("path", metavar="FILE", type=Path, help="a tar file")
    add_image_options(parser)


def execute(args: argparse.Namespace) -> int:
    index = _save(args) if args.action == "save" else _load(args)
    images, sources = len({image.id for image in index.images}), len(index.sources)
    if args.json:
        print_json({"path": str(args.path), "images": images, "sources": sources})
    else:
        done = "Saved to" if args.action == "save" else "Loaded from"
        print(f"{done} {args.path} (images: {images}, sources: {sources}).")
    return 0


def _save(args: argparse.Namespace) -> offline.Index:
    path = args.path.resolve()
    if not path.parent.is_dir() or (path.exists() and not path.is_file()):
        raise InputError(f"cannot save to {args.path}: name a file in a folder that exists")
    if path.is_file() and path.stat().st_size and not tarfile.is_tarfile(path):
        raise InputError(f"cannot save to {args.path}: it is there already, and is no tar file")
    with image_runner(args) as (runner, plan):
        is_locked = plan.profile.locked or lock_path(plan.file).exists()
        locked = locked_inputs(plan) if is_locked else None
        made = make_images(runner.with_options(locked=is_locked, keep_images=True), plan)
        if not is_locked:
            for name in offline.moving_sources(plan):
                print(plain(f"warning: `{name}` is not saved: lock it first"), file=sys.stderr)
        return offline.save(path, made, plan, locked, runner.store)


def _load(args: argparse.Namespace) -> offline.Index:
    if args.profile or args.where or args.cover or args.hosts:
        raise InputError("`images load` takes all of the file into the store, and no choice of it")
    store = store_from(args)
    with store.in_use():
        return offline.load(args.path, store)
