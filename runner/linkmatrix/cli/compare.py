"""Tell regressions from fixes between two runs."""

import argparse
from pathlib import Path

from linkmatrix.cli.options import add_store_option, store_from
from linkmatrix.cli.output import print_json, say
from linkmatrix.compare.runs import compare
from linkmatrix.report.json import load_run
from linkmatrix.workflows.backport.markdown import page
from linkmatrix.workflows.backport.untried import untried
from linkmatrix.workflows.backport.verdict import Evidence, document, exit_status
from linkmatrix.workflows.backport.warnings import compare_warnings
from linkmatrix.workflows.output_diffs import lacks_diffs, with_diffs


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("base", type=Path, metavar="BASE", help="the earlier run's report folder")
    parser.add_argument("head", type=Path, metavar="HEAD", help="the later run's report folder")
    add_store_option(parser)
    add_verdict_options(parser)


def add_verdict_options(parser: argparse.ArgumentParser) -> None:
    meaning = "exit 0, not 4, where the verdict is `review`"
    parser.add_argument("--allow-review", action="store_true", help=meaning)


def execute(args: argparse.Namespace) -> int:
    base, head = load_run(args.base), load_run(args.head)
    if lacks_diffs(base, head):
        store = store_from(args)
        with store.in_use():
            head = with_diffs(base, head, store, say)
    context = {"base_report": str(args.base), "head_report": str(args.head)}
    notes = tuple(dict.fromkeys((*base.notes, *head.notes)))
    cautions = tuple(untried(base, head))
    warnings = compare_warnings(base, _folder(args.base), head, _folder(args.head))
    evidence = Evidence(
        compare(base, head), cautions=cautions, warnings=warnings, notes=notes, context=context
    )
    return show(evidence, args)


def _folder(report: Path) -> Path:
    return report.parent if report.is_file() else report


def show(evidence: Evidence, args: argparse.Namespace) -> int:
    if args.json:
        print_json(document(evidence))
    else:
        print(page(evidence), end="")
    return exit_status(evidence, allow_review=args.allow_review)
