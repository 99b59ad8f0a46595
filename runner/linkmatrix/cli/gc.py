"""Free the store of what no run has used lately."""

import argparse
import sys
from dataclasses import asdict
from pathlib import Path

from linkmatrix.cli.options import add_store_option, store_from
from linkmatrix.cli.output import print_json
from linkmatrix.store import IN_USE
from linkmatrix.store.gc import collect


def configure(parser: argparse.ArgumentParser) -> None:
    add_store_option(parser)
    age = parser.add_mutually_exclusive_group()
    meaning = "remove what was last used longer ago (default: 30)"
    age.add_argument("--older-than", metavar="DAYS", type=_days, default=30.0, help=meaning)
    age.add_argument("--all", action="store_true", help="empty the store")
    parser.add_argument("--dry-run", action="store_true", help="only say what would go")
    meaning = "also clear what this store left on these hosts"
    parser.add_argument("--hosts", metavar="FILE", type=Path, help=meaning)


def execute(args: argparse.Namespace) -> int:
    store = store_from(args)
    if store.is_locked(IN_USE):
        print(f"Waiting for the runs that use {store.root}", file=sys.stderr)
    unused_seconds = 0 if args.all else args.older_than * 86400
    cleared = {}
    if args.hosts:
        from linkmatrix.execute.clearing import clear_hosts

        cleared = clear_hosts(args.hosts, store, unused_seconds, dry_run=args.dry_run)
    collected = collect(store, unused_seconds, dry_run=args.dry_run)
    if args.json:
        print_json({"store": str(store.root), **asdict(collected), "hosts": cleared})
    else:
        print(
            f"{'Would remove' if args.dry_run else 'Removed'} {collected.removed:,} entries "
            f"({collected.freed_bytes / 1e6:,.1f} MB) from {store.root}; "
            f"{collected.kept_bytes / 1e6:,.1f} MB stay."
        )
        for host, count in cleared.items():
            print(f"Host {host}: {count:,} trees, caches and images.")
    return 0


def _days(text: str) -> float:
    number = text.removesuffix("d")
    if not number.replace(".", "", 1).isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of days")
    return float(number)
