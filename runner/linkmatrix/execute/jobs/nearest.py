"""Remembers the recent builds of each configuration, and finds those nearest to a new source.

A build can leave anything in its work tree. So that of a branch under review serves no other
commit until the branch is merged: until a trusted run asks for that very build, or its commit's
files are in the history of the commit that is built.
"""

from dataclasses import asdict, dataclass

from linkmatrix.execute import records
from linkmatrix.execute.context import JobContext
from linkmatrix.execute.incremental.changes import Changes, Listing
from linkmatrix.execute.jobs import stored_build
from linkmatrix.sources.snapshot import Snapshot
from linkmatrix.store.store import key_of

MOST_REMEMBERED = 100
MOST_COMPARED = 6


@dataclass(frozen=True)
class _Entry:
    key: str
    source: str
    needs: str
    git_tree: str | None
    trusted: bool


@dataclass(frozen=True)
class Neighbour:
    key: str
    changes: Changes
    trusted: bool


def remember(context: JobContext, family: str, key: str) -> None:
    """Of a build that the job has just made or found."""
    assert context.source
    git_tree = next(iter(context.source.history), None)
    with context.store.lock(family):
        known = _entries(context, family)
        trusted = not context.options.untrusted or any(e.trusted for e in known if e.key == key)
        entry = _Entry(key, context.source.digest, _needs(context), git_tree, trusted)
        if entry not in known:
            kept = [entry, *(each for each in known if each.key != key)][:MOST_REMEMBERED]
            records.put(context, family, {"builds": [asdict(each) for each in kept]})


def neighbours(
    context: JobContext, family: str, given: Listing, base: Snapshot | None, *, only_base: bool
) -> list[Neighbour]:
    """The build of `base` first, and then those from which the fewest files differ."""
    assert context.source
    history = {tree: age for age, tree in reversed(list(enumerate(context.source.history)))}

    needs, base_source = _needs(context), base.digest if base else None

    def is_allowed(entry: _Entry) -> bool:
        is_own = entry.git_tree in history or entry.source == base_source
        return entry.trusted or (is_own and entry.needs == needs)

    allowed = list(filter(is_allowed, _entries(context, family)))
    entries = [entry for entry in allowed if entry.source == base_source]
    if not entries and not only_base:
        entries = sorted(allowed, key=lambda entry: history.get(entry.git_tree or "", len(history)))
    found = []
    for entry in entries[:MOST_COMPARED]:
        if (before := stored_build.given_files(context, entry.key)) is not None:
            found.append(Neighbour(entry.key, Changes.between(before, given), entry.trusted))
    return sorted(found, key=lambda each: len(each.changes.paths))


def _entries(context: JobContext, family: str) -> list[_Entry]:
    """The newest first."""
    versions = records.get_all(context, family)
    entries = (_Entry(**fields) for record in versions for fields in record["builds"])
    return list(dict.fromkeys(entries))


def _needs(context: JobContext) -> str:
    return key_of({need.name: need.digest for need in context.outputs.values()})
