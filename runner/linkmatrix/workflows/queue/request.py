"""A pull request, as a branch to validate."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

from linkmatrix import git
from linkmatrix.errors import InputError
from linkmatrix.text import listed
from linkmatrix.workflows.backport.branch import Branch, Sides, between
from linkmatrix.workflows.backport.validate import audit_branch
from linkmatrix.workflows.backport.verdict import Evidence
from linkmatrix.workflows.queue.base import Base, find_base
from linkmatrix.workflows.queue.forge import Forge, commit_named


@dataclass(frozen=True, slots=True)
class Choices:
    """What the user said of all the requests."""

    base: str | None
    upstream: str | None
    description: str | None
    skipped: Collection[str]


@dataclass(frozen=True, slots=True)
class Request:
    number: int
    base: Base
    branch: Branch
    description: str | None  # None where it is not known


def find_request(forge: Forge, number: int, choices: Choices) -> Request:
    if number not in forge.listing.heads:
        raise InputError(f"there is no pull request #{number} in {forge.place}")
    details = forge.api.details(number) if forge.api else None
    base = find_base(forge, number, choices.base, details)
    upstream = None if choices.upstream is None else commit_named(forge, choices.upstream)
    branch = between(forge.repository, base.commit, forge.listing.heads[number], upstream)
    branch = replace(branch, clone=forge.clone or forge.repository)
    if base.merged_as:
        merged = Sides(forge.repository, base.commit, base.merged_as, base.merged_as)
        branch = replace(branch, tested=merged)
    description = choices.description
    if description is None and details:
        description = details.description
    return Request(number, base, branch, description)


def audit_request(
    forge: Forge,
    request: Request,
    skipped: Collection[str],
    say: Callable[[str], None],
    beside: Sequence[str] = (),
) -> Evidence:
    """`beside` are the heads of the requests that are merged with it."""
    base = request.base
    evidence = audit_branch(
        request.branch, skipped, lambda commit: request.description or "", say, beside
    )
    notes, cautions = [], []
    context = {"pull_request": str(request.number), "branch": base.branch, **evidence.context}
    if base.merged_as:
        notes.append("It is merged, so base is the branch as it was just before.")
        context["merge"] = base.merged_as
    rules = {finding.rule for commit in evidence.commits for finding in commit.findings}
    if request.description is None and "no-cherry-pick-line" in rules:
        notes.append(
            "The forge's API gave no description. "
            "If that says bot:notacherrypick, give it with --description."
        )
    if forge.may_be_stale and not base.merged_as:
        cautions.append(f"{listed(forge.unasked)} could not be reached, so head may be out of date")
    elif forge.unasked:
        notes.append(f"These remotes could not be reached: {listed(forge.unasked)}.")
    return replace(
        evidence, notes=(*notes, *evidence.notes), cautions=tuple(cautions), context=context
    )


def title_of(request: Request) -> str:
    """git does not hold a request's title, so its first commit's subject stands for it."""
    branch = request.branch
    commits = git.commits(branch.repository, f"{branch.base}..{branch.head}")
    return commits[0].subject
