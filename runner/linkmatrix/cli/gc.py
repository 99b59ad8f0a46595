"""Free the store of what no run has used lately."""

import argparse
import re
import sys
from dataclasses import asdict
from pathlib import Path

from linkmatrix.cli.options import add_store_option, store_from
from linkmatrix.cli.output import print_json
from linkmatrix.errors import InfrastructureError
from linkmatrix.spec.amounts import DAY, parse_bytes, parse_seconds
from linkmatrix.spec.hosts import HostEntry, load_hosts
from linkmatrix.store.gc import collect
from linkmatrix.store.store import IN_USE
from linkmatrix.workflows.gc_hosts import clear_hosts
from linkmatrix.workflows.gc_images import FreedImages, free_images

DEFAULT_DAYS = 30


def configure(parser: argparse.ArgumentParser) -> None:
    add_store_option(parser)
    age = parser.add_mutually_exclusive_group()
    meaning = f"remove what was last used longer ago (without --max-size: {DEFAULT_DAYS})"
    age.add_argument("--older-than", metavar="DAYS", type=_days, help=meaning)
    age.add_argument("--all", action="store_true", help="empty the store, and free its images")
    meaning = "remove the least recently used until the store is this small, such as 20g"
    parser.add_argument("--max-size", metavar="SIZE", type=_bytes, help=meaning)
    parser.add_argument("--dry-run", action="store_true", help="only say what would go")
    meaning = "also clear what this store left on these hosts"
    parser.add_argument("--hosts", metavar="FILE", type=Path, help=meaning)


def execute(args: argparse.Namespace) -> int:
    store = store_from(args)
    days = 0 if args.all else args.older_than
    unused_seconds = (DEFAULT_DAYS if days is None else days) * DAY
    hosts = load_hosts(args.hosts) if args.hosts else {}
    cleared = {}
    if hosts:
        if store.is_locked(IN_USE):
            print(f"Waiting for the runs that use {store.root}", file=sys.stderr)
        cleared = clear_hosts(hosts, store, unused_seconds, dry_run=args.dry_run)
    age = None if days is None and args.max_size is not None else unused_seconds
    images = FreedImages()
    try:
        if age is not None:
            engines = [HostEntry(engine="docker"), *hosts.values()]
            images = free_images(engines, store, age, dry_run=args.dry_run)
        collected = collect(
            store, unused_seconds=age, max_bytes=args.max_size, dry_run=args.dry_run
        )
    except OSError as error:
        raise InfrastructureError(f"cannot free the store: {error}") from error
    for fault in images.faults:
        print(f"warning: no image was freed: {fault}", file=sys.stderr)
    if args.json:
        facts = {**asdict(collected), "images": images.tags, "hosts": cleared}
        print_json({"store": str(store.root), **facts})
    else:
        removed = "Would remove" if args.dry_run else "Removed"
        print(
            f"{removed} {collected.removed:,} entries "
            f"({collected.freed_bytes / 1e6:,.1f} MB) from {store.root}; "
            f"{collected.kept_bytes / 1e6:,.1f} MB stay."
        )
        if collected.in_use_bytes:
            print(f"{collected.in_use_bytes / 1e6:,.1f} MB stay only because runs are using them.")
        for tag in images.tags:
            print(f"{removed} the image {tag}.")
        for host, count in cleared.items():
            print(f"Host {host}: {count:,} trees, caches and images.")
    return 0


def _bytes(text: str) -> int:
    try:
        return parse_bytes(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _days(text: str) -> float:
    if re.fullmatch(r"\s*[0-9.]+\s*m\s*", text, re.IGNORECASE):
        raise argparse.ArgumentTypeError(
            f"{text!r} may mean minutes or months; write min, or a number of days"
        )
    try:
        return parse_seconds(text, bare_unit=DAY) / DAY
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
