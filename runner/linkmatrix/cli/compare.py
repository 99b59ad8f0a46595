"""Tell regressions from fixes between two runs."""

import argparse
from pathlib import Path

from linkmatrix.backport.comparison import compare
from linkmatrix.backport.page import page
from linkmatrix.backport.verdict import Evidence, document, exit_status
from linkmatrix.cli.output import print_json
from linkmatrix.report import load_run


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("base", type=Path, metavar="BASE", help="the earlier run's report folder")
    parser.add_argument("head", type=Path, metavar="HEAD", help="the later run's report folder")


def execute(args: argparse.Namespace) -> int:
    base, head = load_run(args.base), load_run(args.head)
    context = {"base_report": str(args.base), "head_report": str(args.head)}
    notes = tuple(dict.fromkeys((*base.notes, *head.notes)))
    cautions = tuple(
        f"{side} is only shard {run.shard.index}/{run.shard.count} of its run"
        for side, run in (("base", base), ("head", head))
        if run.shard and run.shard.count > 1
    )
    evidence = Evidence(compare(base, head), cautions=cautions, notes=notes, context=context)
    return show(evidence, as_json=args.json)


def show(evidence: Evidence, *, as_json: bool) -> int:
    if as_json:
        print_json(document(evidence))
    else:
        print(page(evidence), end="")
    return exit_status(evidence)
