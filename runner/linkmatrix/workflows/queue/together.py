"""Validates the merge of several pull requests into their branch."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from linkmatrix import git
from linkmatrix.sources.merge import Conflict
from linkmatrix.store.store import Store
from linkmatrix.text import counted, first_few, listed, visible
from linkmatrix.workflows.backport.branch import Branch, as_merged, between
from linkmatrix.workflows.backport.validate import MOST_NAMED, Builder
from linkmatrix.workflows.backport.verdict import Evidence
from linkmatrix.workflows.queue import clashes
from linkmatrix.workflows.queue.clashes import Fault, Members, faults_in, numbers_of
from linkmatrix.workflows.queue.forge import Forge
from linkmatrix.workflows.queue.model import Clash, Row, labels
from linkmatrix.workflows.queue.request import audit_request


@dataclass
class Together:
    forge: Forge
    requests: Members  # all for one branch, in the order in which they are merged
    skipped: Collection[str]
    builder: Builder | None
    store: Store
    say: Callable[[str], None]
    _faults: dict[tuple[int, ...], set[Fault]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._repository = self.forge.repository
        self._base = self._common_base()

    def row(self, alone: Mapping[int, Evidence]) -> Row:
        """`alone` has what is known of each request by itself."""
        members = tuple(each for each in self.requests if not self._conflicts((each,)))
        evidence = self._audited(members)
        if behind := [each.number for each in self.requests if each not in members]:
            gap = f"left out for a conflict with base: {listed(labels(behind))}"
            evidence = replace(evidence, gaps=(gap,))
        found: Sequence[Clash] = ()
        if self._conflicts(members):
            found = clashes.conflicting(members, self._conflicts)
            evidence = replace(evidence, gaps=(*map(_conflict_gap, found), *evidence.gaps))
        elif self.builder and len(members) > 1:
            evidence = self.builder.validate(self._branch(members), evidence)
            self._faults[numbers_of(members)] = faults_in(evidence)
            new = faults_in(evidence).difference(*map(faults_in, alone.values()))
            found = list(clashes.failing(members, new, self._faults_of))
            evidence = replace(evidence, faults=tuple(map(_fault, found)))
        branch = self.requests[0].base.branch
        return Row(numbers_of(self.requests), branch, evidence, clashes=tuple(found))

    def _common_base(self) -> str:
        """The branch's tip, unless all are merged: then the branch before the first of them."""
        for request in self.requests:
            if not request.base.merged_as:
                return request.base.commit
        bases = [request.base.commit for request in self.requests]
        return git.line(self._repository, "merge-base", "--octopus", *bases)

    def _heads(self, members: Members) -> list[str]:
        """Those that base lacks. A squash or a rebase has taken the place of a request's head."""
        heads = []
        for member in members:
            head, merged = member.branch.head, member.base.merged_as
            if merged and not git.is_ancestor(self._repository, head, merged):
                head = merged
            if not git.is_ancestor(self._repository, head, self._base):
                heads.append(head)
        return heads

    def _branch(self, members: Members) -> Branch:
        *earlier, last = self._heads(members)
        own = members[0].branch
        branch = between(self._repository, self._base, last, own.upstream)
        return replace(branch, clone=own.clone, earlier_heads=tuple(earlier))

    def _conflicts(self, members: Members) -> tuple[str, ...]:
        if not self._heads(members):
            return ()
        try:
            with as_merged(self._branch(members), self.store):
                return ()
        except Conflict as conflict:
            return conflict.paths

    def _audited(self, members: Members) -> Evidence:
        """Again, since one request may bring the follow-up that another lacks."""
        heads = [each.branch.head for each in members]
        audits = [audit_request(self.forge, it, self.skipped, self.say, heads) for it in members]
        commits = {commit.sha: commit for audit in audits for commit in audit.commits}
        cautions = dict.fromkeys(caution for audit in audits for caution in audit.cautions)
        brought = git.lines(
            self._repository, "rev-list", "--no-merges", *self._heads(members), f"^{self._base}"
        )
        notes = []
        if others := len(set(brought) - commits.keys()):
            notes.append(
                f"The merge also has {counted(others, 'commit')} that the branch took since."
            )
        return Evidence(
            None,
            tuple(commits.values()),
            cautions=tuple(cautions),
            notes=tuple(notes),
            context={"base": self._base},
        )

    def _faults_of(self, members: Members) -> set[Fault]:
        assert self.builder
        numbers = numbers_of(members)
        if not self._heads(members):
            return set()
        if numbers not in self._faults:
            self.say(f"looking for the clash in {listed(labels(numbers))}")
            evidence = self.builder.validate(self._branch(members), Evidence(None))
            self._faults[numbers] = faults_in(evidence)
        return self._faults[numbers]


def _conflict_gap(clash: Clash) -> str:
    paths = first_few([visible(path) for path in clash.conflicts], MOST_NAMED)
    return f"{listed(labels(clash.numbers))} conflict in {paths}"


def _fault(clash: Clash) -> str:
    names = first_few(clash.faults, MOST_NAMED)
    return f"{listed(labels(clash.numbers))} together break {names}"
