"""The page to paste into a pull request: the verdict, what was not validated, then the details."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from linkmatrix.compare.abi import AbiChange
from linkmatrix.compare.jobs import Change
from linkmatrix.compare.metrics import GRAVEST_FIRST
from linkmatrix.compare.runs import Comparison
from linkmatrix.report import markdown
from linkmatrix.text import counted, first_few, shorten
from linkmatrix.workflows.backport.commit_rules import AuditedCommit
from linkmatrix.workflows.backport.verdict import Evidence, judge
from linkmatrix.workflows.project import SourceUse

_TITLES = {
    "unsafe": "❌ Not safe to merge",
    "not-validated": "⚠️ Not validated",
    "review": "🔶 Needs a review",
    "audited": "☑️ The commits keep the rules",
    "safe": "✅ Safe to merge",
}
# The characters that each section may take. Together they stay under markdown.COMMENT_LENGTH.
_LARGE, _SMALL = 12_000, 3_000
_FEW = 8


def page(evidence: Evidence) -> str:
    found = evidence.comparison or Comparison()
    sections = [
        _section("Not validated", _not_validated(found)),
        _section("Not run on either side", _not_run(found)),
        _section("Regressions", map(_change, found.regressions), _LARGE),
        _section("Ran on base, missing or skipped on head", map(_change, found.missing)),
        _section("Doubtful", map(_change, found.doubtful)),
        _section("Commits", map(_commit, evidence.commits), _LARGE),
        _section("Libraries", map(_library, _once_each(found.abi)), 2 * _SMALL),
        _section("Fixes", map(_change, found.fixes)),
        _section("Failing on both sides", map(_change, found.still_failing)),
        _section("Sources", _sources(evidence.sources)),
        _section("Builds", _builds(found)),
        _section("Measurements", _metrics(found)),
    ]
    facts = " · ".join(f"{_text(name)} {_code(value)}" for name, value in evidence.context.items())
    closing = [*map(_text, evidence.notes[:_FEW]), facts]
    return "\n\n".join(filter(None, [*_opening(evidence), *sections, *closing])) + "\n"


def _opening(evidence: Evidence) -> list[str]:
    verdict, reasons = judge(evidence)
    title, found = _TITLES[verdict], evidence.comparison
    if found is None:
        scope = "Nothing was built or tested."
    else:
        title += ", as far as it was tested" if verdict == "safe" and found.not_run else ""
        cells = counted(len(found.validated) + len(found.not_validated), "cell")
        scope = f"Validated {len(found.validated):,} of {cells}."
        worse = any(metric.verdict == "worse" for metric in found.metrics)
        if not found.regressions and not worse and found.validated:
            scope += " No regression was found."
        if found.still_failing:
            scope += f" Failing on both sides: {len(found.still_failing):,}."
        states = {build.state for build in found.builds if build.libraries}
        if states == {"reused"} and not found.regressions and not found.errors:
            scope += " No shared library was rebuilt."
    because = f"**{_text('; '.join(reasons))}.**" if reasons else ""
    return [f"## {title}", because, scope]


def _section(title: str, items: Iterable[str], room: int = _SMALL) -> str:
    everything = list(items)
    kept: list[str] = []
    for item in everything:
        if (room := room - len(item) - 3) < 0:
            kept.append(f"… and {len(everything) - len(kept):,} more, which `--json` lists.")
            break
        kept.append(item)
    return f"### {title}\n\n" + "\n".join(f"- {item}" for item in kept) if kept else ""


def _text(words: str) -> str:
    return markdown.text(shorten(words, 600))


def _code(words: str) -> str:
    return markdown.code(shorten(words, 200))


def _codes(words: Sequence[str]) -> str:
    return first_few([_code(word) for word in words], _FEW)


def _nested(head: str, lines: Sequence[str], blocks: Iterable[str] = ()) -> str:
    """A list item with items and fenced blocks of its own."""
    more = [f"… and {len(lines) - _FEW:,} more"] if len(lines) > _FEW else []
    body = [*(f"- {line}" for line in [*lines[:_FEW], *more]), *blocks]
    return "\n".join([head, *body]).replace("\n", "\n  ")


def _not_validated(found: Comparison) -> list[str]:
    cells: dict[str, list[str]] = {}
    for cell in found.not_validated:
        cells.setdefault(cell.reason, []).append(cell.id or "the report")
    errors = [f"**Error** on {_text(error)}" for error in found.errors]
    return [f"{_codes(ids)}: {_text(reason)}" for reason, ids in cells.items()] + errors


def _not_run(found: Comparison) -> list[str]:
    counts = Counter((note.name, note.reason) for note in found.not_run)
    return [
        f"{_code(name)} ({counted(count, 'job')}): {_text(reason)}"
        for (name, reason), count in counts.items()
    ]


def _change(change: Change) -> str:
    where = f" in {_codes(change.cells)}" if change.cells else ""
    how = f"{change.base} on base, {change.head} on head"
    how = "breaks programs linked against base" if change.kind == "abi" else how
    how += ", built incrementally: `--no-incremental` tries it clean" if change.incremental else ""
    log = [markdown.block(shorten("\n".join(change.excerpt), 1_200))] if change.excerpt else []
    return _nested(f"{_code(change.name)}{where}: {how}", list(map(_text, change.details)), log)


def _commit(commit: AuditedCommit) -> str:
    severities = {finding.severity for finding in commit.findings}
    mark = "❌" if "error" in severities else "🔶" if severities else "✅"
    lines = [f"{_code(each.rule)} {_text(each.message)}" for each in commit.findings]
    if commit.exemption:
        lines.append(f"names no upstream commit, as {_text(commit.exemption)}")
    differences = (shorten(each.difference, 4_000) for each in commit.findings if each.difference)
    blocks = [markdown.block(each, "diff") for each in differences]
    return _nested(f"{mark} {commit.sha[:12]} {_text(commit.subject)}", lines, blocks)


def _once_each(changes: Iterable[AbiChange]) -> list[AbiChange]:
    """One entry for a change that several builds share, with those that matter first."""
    merged: dict[str, AbiChange] = {}
    for change in changes:
        key = repr(replace(change, values={}, cells=()))
        earlier = merged[key].cells if key in merged else ()
        merged[key] = replace(change, cells=(*earlier, *change.cells))
    return sorted(merged.values(), key=lambda change: (not change.regression, not change.concerns))


def _library(change: AbiChange) -> str:
    head = f"{_code(change.file)} of {_code(change.build)} in {_codes(change.cells)}"
    if change.gone or change.base_file is None:
        return f"{head}: {'no longer installed' if change.gone else 'a new library'}"
    lists = {
        "exports removed": change.removed,
        "new dependencies": change.new_needed,
        "needs newer symbol versions": change.higher_versions,
        "architectures lost": change.lost_architectures,
        "private exports removed": change.ignored,
        "exports added": change.added,
    }
    lines = [f"{title}: {_codes(words)}" for title, words in lists.items() if words]
    if change.soname_changed:
        old, new = (_code(name or "none") for name in (change.base_soname, change.soname))
        lines.insert(0, f"soname changed from {old} to {new}")
    return _nested(head, lines)


def _sources(uses: Iterable[SourceUse]) -> list[str]:
    jobs: dict[SourceUse, list[str]] = {}
    for use in sorted(uses, key=lambda use: not use.replaced):
        jobs.setdefault(replace(use, job=""), []).append(use.job)
    items = []
    for use, names in jobs.items():
        if not use.replaced:
            fate = "the same on both sides"
        elif use.subdir:
            fate = f"**replaced** by the repository's folder {_code(use.subdir)}"
        else:
            fate = "**replaced** by the repository"
        items.append(f"{_code(use.source)}, of {_codes(names)}: {fate}")
    return items


def _builds(found: Comparison) -> list[str]:
    titles = {
        "reused": "Not rebuilt, as the change does not reach them",
        "rebuilt": "Built for head",
        "cached": "Changed, and built for head by an earlier run",
    }
    groups = {
        title: [b for b in found.builds if b.state == state] for state, title in titles.items()
    }
    groups["Of those, built incrementally from base's work tree"] = [
        build for build in found.builds if build.incremental
    ]
    items = []
    for title, builds in groups.items():
        counts = Counter(build.name for build in builds)
        names = [f"{_code(name)} ({counted(count, 'job')})" for name, count in counts.items()]
        items += [f"{title}: {', '.join(names)}"] if names else []
    return items


def _metrics(found: Comparison) -> list[str]:
    items = []
    for metric in sorted(found.metrics, key=lambda each: GRAVEST_FIRST.index(each.verdict)):
        values = " ".join(f"{name}={value}" for name, value in metric.values.items())
        ratio = "no ratio to" if metric.ratio is None else f"{metric.ratio:.2f} times"
        better = f", and {metric.better} is better" if metric.better else ""
        where = _code(f"{metric.job} {values}")
        verdict = f"**{metric.verdict}** ({markdown.text(metric.reason)})"
        items.append(f"{_code(metric.name)} of {where}: {ratio} base{better}: {verdict}")
    return items
