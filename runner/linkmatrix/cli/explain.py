"""`plan --explain`: for each job, whether it is cached, and if not, which input changed."""

import argparse

from linkmatrix.cli.options import plan_from, runner_from
from linkmatrix.execute.explain import Explanation, explain
from linkmatrix.plan.model import Plan


def explained_plan(args: argparse.Namespace) -> tuple[Plan, dict[str, Explanation]]:
    plan = plan_from(args)
    with runner_from(args) as runner:
        record = runner.record(plan)
        with runner.prepared(record) as (jobs,):
            return record.plan, explain(jobs)
