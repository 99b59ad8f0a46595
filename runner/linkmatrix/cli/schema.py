"""Print the JSON Schema of one of the YAML files."""

import argparse

from linkmatrix.cli.output import print_json
from linkmatrix.spec.json_schema import FILES, schema_of


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "kind",
        nargs="?",
        choices=FILES,
        default="matrix",
        help="the kind of file (default: matrix)",
    )


def execute(args: argparse.Namespace) -> int:
    print_json(schema_of(args.kind))
    return 0
