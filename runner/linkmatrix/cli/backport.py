"""Audit a branch's commits, run both of its sides, and say whether it is safe to merge."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from linkmatrix import git
from linkmatrix.cli.compare import add_verdict_options, show
from linkmatrix.cli.options import (
    add_matrix_options,
    add_run_options,
    plan_from,
    runner_from,
    store_from,
)
from linkmatrix.cli.output import print_json, say
from linkmatrix.errors import InputError
from linkmatrix.sources.forge import request_name
from linkmatrix.user_input import words
from linkmatrix.workflows.backport.branch import find_branch
from linkmatrix.workflows.backport.commit_rules import RULES
from linkmatrix.workflows.backport.release import as_candidate, audit_release, is_tag
from linkmatrix.workflows.backport.validate import Builder, audit_branch
from linkmatrix.workflows.queue import model
from linkmatrix.workflows.queue.forge import commit_named, open_forge
from linkmatrix.workflows.queue.page import publish_queue, queue_page
from linkmatrix.workflows.queue.request import Choices
from linkmatrix.workflows.queue.validate import Validator

LONGEST_DESCRIPTION = 1_000_000  # characters


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add_project_options(parser, needs_repo=False)
    add("--base", metavar="REF", help="the branch to merge into, or the last release's tag")
    either = parser.add_mutually_exclusive_group(required=True).add_argument
    either("--head", metavar="REF", help="the branch to merge, or to release")
    request = "a pull request, by number or URL; may be repeated"
    either("--pr", metavar="N", action="append", help=request)
    add("--upstream", metavar="REF", help="the branch that the commits were picked from")
    release = "judge head as a release candidate (default: if base is a tag)"
    add("--release", action=argparse.BooleanOptionalAction, help=release)
    text = "the pull request's text, which may say bot:notacherrypick"
    add("--description", metavar="FILE", type=Path, help=text)
    add("--commits-only", action="store_true", help="audit the commits, and build nothing")
    rules = f"switch off a commit rule: {', '.join(RULES)}"
    add("--skip-rule", metavar="RULE", choices=RULES, action="append", default=[], help=rules)
    add_verdict_options(parser)
    add_matrix_options(parser)
    add_run_options(parser)


def add_project_options(parser: argparse.ArgumentParser, *, needs_repo: bool = True) -> None:
    add = parser.add_argument
    checkout = "a git checkout; it is only read"
    add("--repo", metavar="DIR", type=Path, required=needs_repo, help=checkout)
    meaning = "a job whose source it is, where that is in doubt; may be repeated"
    add("--build", metavar="NAME", action="append", default=[], help=meaning)
    add(
        "--no-incremental",
        dest="incremental",
        action="store_false",
        help="build every commit clean",
    )


def execute(args: argparse.Namespace) -> int:
    description = _read_description(args.description) if args.description else None
    if args.pr:
        return _pull_requests(args, description)
    return _branch(args, description)


def _branch(args: argparse.Namespace, description: str | None) -> int:
    for option, value in (("--repo", args.repo), ("--base", args.base)):
        if value is None:
            raise InputError(f"{option} is required with --head")
    branch = find_branch(args.repo, args.base, args.head, args.upstream)
    is_release = is_tag(branch.repository, args.base) if args.release is None else args.release
    if is_release:
        say(f"head is a release candidate, to follow {args.base}")
        branch = as_candidate(branch)
        evidence = audit_release(branch, args.skip_rule, description, say)
    else:
        evidence = audit_branch(branch, args.skip_rule, lambda commit: description or "", say)
    with _builder(args) as builder:
        if builder:
            evidence = builder.validate(branch, evidence)
    return show(evidence, args)


def _pull_requests(args: argparse.Namespace, description: str | None) -> int:
    names = [request_name(word) for text in args.pr for word in words(text) or [text]]
    numbers = list(dict.fromkeys(name.number for name in names))
    if args.release:
        raise InputError("--release is for a branch: give --head, and not --pr")
    if description is not None and len(numbers) > 1:
        raise InputError("--description is the text of one pull request, and --pr names several")
    clone = git.open_repository(args.repo) if args.repo else None
    store = store_from(args)
    with store.in_use(), _builder(args) as builder:
        forge = open_forge(names, clone, store, say)
        for ref in (args.base, args.upstream):  # a slip in these is no fault of any one request
            if ref is not None:
                commit_named(forge, ref)
        choices = Choices(args.base, args.upstream, description, args.skip_rule)
        validator = Validator(forge, choices, builder, store, say)
        if len(numbers) == 1:
            return show(validator.one(numbers[0]), args)
        queue = validator.several(numbers)
        if builder:
            say(f"The page of all: {publish_queue(queue, builder)}")
    if args.json:
        print_json(model.document(queue))
    else:
        print(queue_page(queue), end="")
    return model.exit_status(queue, allow_review=args.allow_review)


@contextmanager
def _builder(args: argparse.Namespace) -> Iterator[Builder | None]:
    if args.commits_only:
        yield None
        return
    plan = plan_from(args)
    with runner_from(args) as runner:
        yield Builder(plan, args.build, runner.with_options(incremental=args.incremental), say)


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
