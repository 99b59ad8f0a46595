"""The page to paste into a pull request: the verdict, what was not validated, then the details."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from linkmatrix.compare.jobs import Change
from linkmatrix.compare.metrics import GRAVEST_FIRST
from linkmatrix.compare.runs import Comparison
from linkmatrix.report import markdown
from linkmatrix.text import counted, shorten
from linkmatrix.workflows.backport.abi_items import abi_items
from linkmatrix.workflows.backport.commit_rules import AuditedCommit
from linkmatrix.workflows.backport.markup import (
    FEW,
    LARGE,
    SMALL,
    code,
    codes,
    nested,
    section,
    text,
)
from linkmatrix.workflows.backport.verdict import Evidence, judge
from linkmatrix.workflows.project import SourceUse

_TITLES = {
    "unsafe": "❌ Not safe to merge",
    "not-validated": "⚠️ Not validated",
    "review": "🔶 Needs a review",
    "audited": "☑️ The commits keep the rules",
    "safe": "✅ Safe to merge",
}


def page(evidence: Evidence) -> str:
    found = evidence.comparison or Comparison()
    sections = [
        section("Not validated", _not_validated(found)),
        section("Not run on either side", _not_run(found)),
        section("Regressions", map(_change, found.regressions), LARGE),
        section("Ran on base, missing or skipped on head", map(_change, found.missing)),
        section("Doubtful", map(_change, found.doubtful)),
        section("Commits", map(_commit, evidence.commits), LARGE),
        section("Libraries", abi_items(found), 2 * SMALL),
        section("Fixes", map(_change, found.fixes)),
        section("Failing on both sides", map(_change, found.still_failing)),
        section("Sources", _sources(evidence.sources)),
        section("Builds", _builds(found)),
        section("Measurements", _metrics(found)),
    ]
    facts = " · ".join(f"{text(name)} {code(value)}" for name, value in evidence.context.items())
    closing = [*map(text, evidence.notes[:FEW]), facts]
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
    because = f"**{text('; '.join(reasons))}.**" if reasons else ""
    return [f"## {title}", because, scope]


def _not_validated(found: Comparison) -> list[str]:
    cells: dict[str, list[str]] = {}
    for cell in found.not_validated:
        cells.setdefault(cell.reason, []).append(cell.id or "the report")
    errors = [f"**Error** on {text(error)}" for error in found.errors]
    return [f"{codes(ids)}: {text(reason)}" for reason, ids in cells.items()] + errors


def _not_run(found: Comparison) -> list[str]:
    counts = Counter((note.name, note.reason) for note in found.not_run)
    return [
        f"{code(name)} ({counted(count, 'job')}): {text(reason)}"
        for (name, reason), count in counts.items()
    ]


def _change(change: Change) -> str:
    where = f" in {codes(change.cells)}" if change.cells else ""
    how = f"{change.base} on base, {change.head} on head"
    how = "breaks programs linked against base" if change.kind == "abi" else how
    how += ", built incrementally: `--no-incremental` tries it clean" if change.incremental else ""
    log = [markdown.block(shorten("\n".join(change.excerpt), 1_200))] if change.excerpt else []
    return nested(f"{code(change.name)}{where}: {how}", list(map(text, change.details)), log)


def _commit(commit: AuditedCommit) -> str:
    severities = {finding.severity for finding in commit.findings}
    mark = "❌" if "error" in severities else "🔶" if severities else "✅"
    lines = [f"{code(each.rule)} {text(each.message)}" for each in commit.findings]
    if commit.exemption:
        lines.append(f"names no upstream commit, as {text(commit.exemption)}")
    differences = (shorten(each.difference, 4_000) for each in commit.findings if each.difference)
    blocks = [markdown.block(each, "diff") for each in differences]
    return nested(f"{mark} {commit.sha[:12]} {text(commit.subject)}", lines, blocks)


def _sources(uses: Iterable[SourceUse]) -> list[str]:
    jobs: dict[SourceUse, list[str]] = {}
    for use in sorted(uses, key=lambda use: not use.replaced):
        jobs.setdefault(replace(use, job=""), []).append(use.job)
    items = []
    for use, names in jobs.items():
        if not use.replaced:
            fate = "the same on both sides"
        elif use.subdir:
            fate = f"**replaced** by the repository's folder {code(use.subdir)}"
        else:
            fate = "**replaced** by the repository"
        items.append(f"{code(use.source)}, of {codes(names)}: {fate}")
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
        names = [f"{code(name)} ({counted(count, 'job')})" for name, count in counts.items()]
        items += [f"{title}: {', '.join(names)}"] if names else []
    return items


def _metrics(found: Comparison) -> list[str]:
    items = []
    for metric in sorted(found.metrics, key=lambda each: GRAVEST_FIRST.index(each.verdict)):
        values = " ".join(f"{name}={value}" for name, value in metric.values.items())
        ratio = "no ratio to" if metric.ratio is None else f"{metric.ratio:.2f} times"
        better = f", and {metric.better} is better" if metric.better else ""
        where = code(f"{metric.job} {values}")
        verdict = f"**{metric.verdict}** ({markdown.text(metric.reason)})"
        items.append(f"{code(metric.name)} of {where}: {ratio} base{better}: {verdict}")
    return items
