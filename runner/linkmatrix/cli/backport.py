"""Audit a branch's commits, run both of its sides, and say whether it is safe to merge."""

import argparse
from contextlib import ExitStack
from pathlib import Path

from linkmatrix.cli.compare import add_verdict_options, show
from linkmatrix.cli.options import add_matrix_options, add_run_options, plan_from, runner_from
from linkmatrix.cli.output import say
from linkmatrix.errors import InputError
from linkmatrix.sources.merge import Conflict
from linkmatrix.workflows.backport.branch import Branch, as_merged, find_branch
from linkmatrix.workflows.backport.commit_rules import RULES
from linkmatrix.workflows.backport.validate import audit_branch, conflicting, validate
from linkmatrix.workflows.backport.verdict import Evidence
from linkmatrix.workflows.project import open_project

LONGEST_DESCRIPTION = 1_000_000  # characters


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_project_options(parser)
    add("--base", metavar="REF", required=True, help="the branch to merge into")
    add("--head", metavar="REF", required=True, help="the branch to merge")
    add("--upstream", metavar="REF", help="the branch that the commits were picked from")
    text = "the pull request's text, which may say bot:notacherrypick"
    add("--description", metavar="FILE", type=Path, help=text)
    add("--commits-only", action="store_true", help="audit the commits, and build nothing")
    rules = f"switch off a commit rule: {', '.join(RULES)}"
    add("--skip-rule", metavar="RULE", choices=RULES, action="append", default=[], help=rules)
    add_verdict_options(parser)
    add_matrix_options(parser)
    add_run_options(parser)


def add_project_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--repo", metavar="DIR", type=Path, required=True, help="a git checkout; it is only read")
    meaning = "a job whose source it is, where that is in doubt; may be repeated"
    add("--build", metavar="NAME", action="append", default=[], help=meaning)
    add(
        "--no-incremental",
        dest="incremental",
        action="store_false",
        help="build every commit clean",
    )


def execute(args: argparse.Namespace) -> int:
    branch = find_branch(args.repo, args.base, args.head, args.upstream)
    description = _read_description(args.description) if args.description else ""
    evidence = audit_branch(branch, args.skip_rule, description)
    if not args.commits_only:
        evidence = _run_both_sides(branch, evidence, args)
    return show(evidence, args)


def _run_both_sides(branch: Branch, audited: Evidence, args: argparse.Namespace) -> Evidence:
    plan = plan_from(args)
    with runner_from(args) as runner, ExitStack() as stack:
        try:
            branch = stack.enter_context(as_merged(branch, runner.store))
        except Conflict as conflict:
            return conflicting(audited, conflict)
        tested = branch.tested
        ends = (tested.base, tested.head)
        project = open_project(
            branch.repository, plan, ends, args.build, runner.store, tested.repository
        )
        runner = runner.with_options(incremental=args.incremental)
        return validate(branch, audited, project, runner, say)


def _read_description(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(LONGEST_DESCRIPTION + 1)
    except OSError as error:
        raise InputError(f"--description: cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"--description: {path} is not UTF-8; save it as that") from error
    if len(text) > LONGEST_DESCRIPTION:
        raise InputError(f"--description: {path} has over {LONGEST_DESCRIPTION:,} characters")
    return text
