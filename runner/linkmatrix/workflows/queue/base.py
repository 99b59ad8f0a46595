"""Finds the branch that a pull request is for, and the commit of it to compare with."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial

from linkmatrix import git
from linkmatrix.errors import InputError
from linkmatrix.sources.forge import Details, Kind
from linkmatrix.text import first_few
from linkmatrix.workflows.queue import landing
from linkmatrix.workflows.queue.forge import Forge, branch_named, commit_named
from linkmatrix.workflows.queue.landing import Landing

_Tips = Mapping[str, str]  # by the branch's name
_MOST_NAMED = 6


@dataclass(frozen=True, slots=True)
class Base:
    branch: str
    commit: str  # its tip; or where the request is merged, the commit before
    merged_as: str | None = None


def find_base(forge: Forge, number: int, given: str | None, details: Details | None) -> Base:
    """`given` is the user's choice, which outranks the forge's."""
    search = _Search(forge, number, details)
    if given is not None:
        return search.in_branch(branch_named(forge, given), commit_named(forge, given))
    if details is None:
        return search.in_any_branch()
    if details.base not in forge.listing.branches:
        raise InputError(f"#{number} is for '{details.base}', which is gone: give --base")
    return search.in_branch(details.base, forge.listing.branches[details.base])


class _Search:
    def __init__(self, forge: Forge, number: int, details: Details | None) -> None:
        self._repository, self._listing = forge.repository, forge.listing
        self._number, self._details = number, details
        self._head = forge.listing.heads[number]
        self._is_ancestor = partial(git.is_ancestor, forge.repository)
        self._tried_on = self._base_of_trial_merge()

    def _base_of_trial_merge(self) -> str | None:
        """One that was made before the last push may be for another branch."""
        trial = self._listing.merges.get(self._number)
        parents = git.commit(self._repository, trial).parents if trial else ()
        return parents[0] if parents[1:] == (self._head,) else None

    def in_branch(self, name: str, tip: str) -> Base:
        if merged := self._by_merge_commit({name: tip}):
            return merged
        if self._is_ancestor(self._head, tip):
            raise self._fast_forwarded(name)
        return self._rewritten_or_open(name, tip)

    def in_any_branch(self) -> Base:
        tips = dict(self._listing.branches)
        if tried_on := self._tried_on:
            tips = {name: tip for name, tip in tips.items() if self._is_ancestor(tried_on, tip)}
        if merged := self._by_merge_commit(tips):
            return merged
        own = {name: git.count(self._repository, f"{tips[name]}..{self._head}") for name in tips}
        holders = [name for name in tips if own[name] == 0]
        fewest = min(filter(None, own.values()), default=None)
        nearest = {name: tips[name] for name in tips if own[name] == fewest}
        for name in holders:
            if not nearest or not self._is_topic(name, nearest):
                raise self._fast_forwarded(name)
        if not nearest:
            raise InputError(f"git cannot tell which branch #{self._number} is for: give --base")
        return self._one_of(self._likeliest(nearest))

    def _by_merge_commit(self, tips: _Tips) -> Base | None:
        merges = landing.merge_commits(self._repository, self._number, self._head, tips.values())
        if not merges:
            return None
        if len(merges) > 1:
            hashes = first_few([each.sha[:12] for each in merges], _MOST_NAMED)
            raise InputError(f"#{self._number} was merged several times ({hashes}): give --base")
        (merge,) = merges
        holders = [name for name in tips if landing.is_on_line(self._repository, merge, tips[name])]
        lasting = [name for name in holders if not self._is_of_a_request(name)]
        # Anyone may merge an open request into a branch of their own.
        is_elsewhere = not lasting or self._tried_on not in (None, merge.parents[0])
        if is_elsewhere and len(tips) > 1 and not landing.names_request(merge, self._number):
            return None
        return Base(self._oldest(lasting or holders), merge.parents[0], merge.sha)

    def _oldest(self, names: Iterable[str]) -> str:
        """A name for branches that all have one history. The others mostly came from this one."""
        return min(names, key=lambda name: (name != self._listing.default_branch, len(name)))

    def _is_of_a_request(self, name: str) -> bool:
        """GitLab may merge by a fast-forward, which leaves any branch at a request's head."""
        listing = self._listing
        if listing.kind == Kind.GITLAB or name == listing.default_branch:
            return False
        return listing.branches.get(name) in listing.heads.values()

    def _is_topic(self, name: str, others: _Tips) -> bool:
        """Whether a branch that has head is the request's own, or other work on top of it."""
        if self._tried_on in others.values():
            return True
        if name == self._listing.default_branch:
            return False
        if self._listing.branches[name] != self._head:
            return self._is_of_a_request(name)
        # A release branch that was moved to head has earlier requests as well.
        own = git.lines(self._repository, "rev-list", self._head, "--not", *others.values())
        return set(own[1:]).isdisjoint(self._listing.heads.values())

    def _likeliest(self, tips: _Tips) -> _Tips:
        """Of branches that are equally near."""
        tried = {name: tip for name, tip in tips.items() if tip == self._tried_on}
        lasting = {name: tip for name, tip in tips.items() if not self._is_of_a_request(name)}
        return {name: tip for name, tip in tried.items() if name in lasting} or lasting or tips

    def _one_of(self, tips: _Tips) -> Base:
        """Branches that lead to the same two commits are one reading."""
        bases = [self._rewritten_or_open(name, tips[name]) for name in sorted(tips, key=len)]
        if len({(base.commit, base.merged_as) for base in bases}) > 1:
            names = first_few(sorted(tips), _MOST_NAMED)
            raise InputError(f"#{self._number} may be for any of {names}: give --base")
        return bases[0]

    def _rewritten_or_open(self, name: str, tip: str) -> Base:
        found = self._rewritten(tip)
        return Base(name, found.before, found.after) if found else Base(name, tip)

    def _rewritten(self, tip: str) -> Landing | None:
        details = self._details
        if details and not details.is_merged:
            return None
        if details and details.merged_as and self._is_ancestor(details.merged_as, tip):
            return landing.ending_at(self._repository, details.merged_as, self._head)
        found = landing.rewritten(self._repository, self._number, self._head, tip)
        # If the forge still tried to merge it afterwards, another request brought that change.
        if found and self._tried_on and self._is_ancestor(found.after, self._tried_on):
            return None
        return found

    def _fast_forwarded(self, name: str) -> InputError:
        return InputError(
            f"'{name}' has the commits of #{self._number} with no merge of its own, so git cannot "
            "tell where they begin: give --base its branch, or the commit before them"
        )
