"""Show what a matrix expands to."""

import argparse
from collections import Counter
from collections.abc import Iterator

from linkmatrix.cli.options import add_matrix_options, cells_from
from linkmatrix.cli.output import print_json
from linkmatrix.plan.model import Plan
from linkmatrix.report.verdict import counted
from linkmatrix.results.log import plain


def configure(parser: argparse.ArgumentParser) -> None:
    add_matrix_options(parser)


def execute(args: argparse.Namespace) -> int:
    plan = cells_from(args)
    if args.json:
        print_json(_document(plan))
    else:
        print(plain("\n".join(_lines(plan))))
    return 0


def _document(plan: Plan) -> dict[str, object]:
    return {
        "cells": [{"id": c.id, "values": dict(c.values), "jobs": c.jobs} for c in plan.cells],
        "excluded": [{"values": dict(e.values), "reason": e.reason} for e in plan.excluded],
        "jobs": [
            {
                "id": job.id,
                "kind": job.kind,
                "name": job.name,
                "values": dict(job.values),
                "image": job.image,
                "needs": job.needs,
                "requires": job.requires,
            }
            for job in plan.jobs
        ],
        "warnings": plan.warnings,
    }


def _lines(plan: Plan) -> Iterator[str]:
    yield counted(len(plan.cells), "cell")
    yield from (f"  {cell.id}" for cell in plan.cells)
    if plan.excluded:
        yield f"{len(plan.excluded):,} left out"
        for reason, count in Counter(left.reason for left in plan.excluded).items():
            yield f"  {count:4}  {reason}"
    yield counted(len(plan.jobs), "job")
    for (kind, name), count in Counter((job.kind, job.name) for job in plan.jobs).items():
        yield f"  {count:4}  {kind} {name}"
    yield from (f"Warning: {warning}" for warning in plan.warnings)
