"""The page to paste into a pull request: the verdict, the diff's fate, then the details."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from linkmatrix.compare.jobs import Change
from linkmatrix.compare.metrics import GRAVEST_FIRST, MetricChange
from linkmatrix.compare.runs import Comparison
from linkmatrix.reach.model import Reach
from linkmatrix.report.markdown import COMMENT_LENGTH
from linkmatrix.text import counted, first_few
from linkmatrix.workflows.backport import diff_items
from linkmatrix.workflows.backport.abi_items import abi_doubts, abi_items
from linkmatrix.workflows.backport.commit_rules import AuditedCommit
from linkmatrix.workflows.backport.markup import FEW, block, code, codes, nested, text
from linkmatrix.workflows.backport.room import Gravity, Item, Section, fitted, items
from linkmatrix.workflows.backport.verdict import Evidence, Release, is_unmatched, judge, title
from linkmatrix.workflows.backport.version_items import version_item
from linkmatrix.workflows.project import SourceUse

SIGNS = {"unsafe": "❌", "not-validated": "⚠️", "review": "🔶", "audited": "☑️", "safe": "✅"}
_UNBUILT_RELEASE = "So neither the ABI nor the libraries' versions were checked."
_MOST_REASONS = 20
_MOST_FACTS = 16


def page(evidence: Evidence, length: int = COMMENT_LENGTH, label: str = "") -> str:
    """`label` is Markdown, and comes before the title."""
    opening, closing = _opening(evidence, label), _closing(evidence)
    room = length - sum(len(part) + 2 for part in (*opening, *closing))
    return (
        "\n\n".join(filter(None, [*opening, *fitted(_sections(evidence), room), *closing])) + "\n"
    )


def _sections(evidence: Evidence) -> list[Section]:
    found, reach = evidence.comparison or Comparison(), evidence.reach or Reach()
    libraries = Gravity.DOUBT if abi_doubts(found) or found.regressions else Gravity.FACT
    failing = [
        _change(Gravity.DOUBT if is_unmatched(each) else Gravity.FACT, each)
        for each in found.still_failing
    ]
    release = evidence.release or Release()
    metrics = sorted(found.metrics, key=lambda each: GRAVEST_FIRST.index(each.verdict))
    return [
        Section("Regressions", [_change(Gravity.FAULT, each) for each in found.regressions]),
        Section("Not validated", _not_validated(found)),
        *diff_items.doubtful_sections(reach, evidence.warnings),
        Section("Not run on either side", items(Gravity.FACT, _not_run(found))),
        Section(
            "Ran on base, missing or skipped on head",
            [_change(Gravity.DOUBT, each) for each in found.missing],
        ),
        Section("Doubtful", [_change(Gravity.DOUBT, each) for each in found.doubtful]),
        Section("Library versions", [version_item(each) for each in release.versions]),
        Section("Commits", [_commit(each) for each in evidence.commits]),
        Section(
            "Picked before the last release", [_commit(each) for each in release.earlier_picks]
        ),
        Section("Libraries", items(libraries, abi_items(found))),
        Section("Fixes", [_change(Gravity.PASS, each) for each in found.fixes]),
        Section("Failing on both sides", failing),
        *diff_items.informative_sections(reach),
        Section("Sources", items(Gravity.FACT, _sources(evidence.sources))),
        Section("Builds", items(Gravity.FACT, _builds(found))),
        Section("Measurements", [_metric(each) for each in metrics]),
    ]


def _opening(evidence: Evidence, label: str) -> list[str]:
    verdict, reasons = judge(evidence)
    said = [text(reason, 300) for reason in reasons[:_MOST_REASONS]]
    if len(reasons) > _MOST_REASONS:
        said.append(f"and {len(reasons) - _MOST_REASONS:,} more, which `--json` lists")
    return [
        f"## {SIGNS[verdict]} {label}{title(evidence)}",
        f"**{'; '.join(said)}.**" if said else "",
        diff_items.fate_sentence(evidence.reach) if evidence.reach else "",
        _scope(evidence.comparison),
        _UNBUILT_RELEASE if evidence.release and not evidence.comparison else "",
    ]


def _scope(found: Comparison | None) -> str:
    if found is None:
        return "Nothing was built or tested."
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
    return scope


def _closing(evidence: Evidence) -> list[str]:
    notes = [text(note, 400) for note in evidence.notes[:FEW]]
    if len(evidence.notes) > FEW:
        notes.append(f"`--json` has {counted(len(evidence.notes) - FEW, 'more note')}.")
    context = list(evidence.context.items())[:_MOST_FACTS]
    return [*notes, " · ".join(f"{text(name, 40)} {code(value)}" for name, value in context)]


def _not_validated(found: Comparison) -> list[Item]:
    cells: dict[str, list[str]] = {}
    for cell in found.not_validated:
        cells.setdefault(cell.reason, []).append(cell.id or "the report")
    reasons = [f"{codes(ids)}: {text(reason)}" for reason, ids in cells.items()]
    return [
        *items(Gravity.GAP, (f"**Error** on {text(error)}" for error in found.errors)),
        *items(Gravity.DOUBT if found.validated else Gravity.GAP, reasons),
    ]


def _not_run(found: Comparison) -> list[str]:
    counts = Counter((note.name, note.reason) for note in found.not_run)
    return [
        f"{code(name)} ({counted(count, 'job')}): {text(reason)}"
        for (name, reason), count in counts.items()
    ]


def _change(gravity: Gravity, change: Change) -> Item:
    how = f"{change.base} on base, {change.head} on head"
    how = "breaks programs linked against base" if change.kind == "abi" else how
    how += ", built incrementally: `--no-incremental` tries it clean" if change.incremental else ""

    def head(cells: int) -> str:
        where = f" in {codes(change.cells, cells)}" if change.cells else ""
        return f"{code(change.name)}{where}: {how}"

    log = [block("\n".join(change.excerpt), 1_200)] if change.excerpt else []
    return Item(gravity, nested(head(FEW), list(map(text, change.details)), log), head(1))


def _commit(commit: AuditedCommit) -> Item:
    findings = sorted(commit.findings, key=lambda each: each.severity != "error")
    mark, gravity = "✅", Gravity.PASS
    if findings and findings[0].severity == "error":
        mark, gravity = "❌", Gravity.FAULT
    elif findings:
        mark, gravity = "🔶", Gravity.DOUBT
    lines = [f"{code(each.rule)} {text(each.message)}" for each in findings]
    if commit.exemption:
        lines.append(f"names no upstream commit, as {text(commit.exemption)}")
    lines += [f"related upstream: {each.sha[:12]} {text(each.subject)}" for each in commit.related]
    blocks = [block(each.difference, 4_000, "diff") for each in findings[:FEW] if each.difference]
    name = f"{mark} {commit.sha[:12]}"
    brief = f"{name} {text(commit.subject, 72)}"
    if findings:
        brief += f": {codes(list(dict.fromkeys(each.rule for each in findings)))}"
    if follow_ups := [each.follow_up[:12] for each in findings if each.follow_up]:
        brief += f" ({first_few(follow_ups, FEW)})"
    return Item(gravity, nested(f"{name} {text(commit.subject)}", lines, blocks), brief)


def _sources(uses: Iterable[SourceUse]) -> list[str]:
    jobs: dict[SourceUse, list[str]] = {}
    for use in sorted(uses, key=lambda use: not use.replaced):
        jobs.setdefault(replace(use, job=""), []).append(use.job)
    lines = []
    for use, names in jobs.items():
        if not use.replaced:
            fate = "the same on both sides"
        elif use.subdir:
            fate = f"**replaced** by the repository's folder {code(use.subdir)}"
        else:
            fate = "**replaced** by the repository"
        lines.append(f"{code(use.source)}, of {codes(names)}: {fate}")
    return lines


def _builds(found: Comparison) -> list[str]:
    headings = {
        "reused": "Not rebuilt, as the change does not reach them",
        "rebuilt": "Built for head",
        "cached": "Changed, and built for head by an earlier run",
    }
    groups = {
        heading: [b for b in found.builds if b.state == state]
        for state, heading in headings.items()
    }
    groups["Of all these, built incrementally"] = [
        build for build in found.builds if build.incremental
    ]
    lines = []
    for heading, builds in groups.items():
        counts = Counter(build.name for build in builds)
        names = [f"{code(name)} ({counted(count, 'job')})" for name, count in counts.items()]
        lines += [f"{heading}: {', '.join(names)}"] if names else []
    return lines


def _metric(metric: MetricChange) -> Item:
    values = " ".join(f"{name}={value}" for name, value in metric.values.items())
    ratio = "no ratio to" if metric.ratio is None else f"{metric.ratio:.2f} times"
    better = f", and {metric.better} is better" if metric.better else ""
    what = f"{code(metric.name)} of {code(f'{metric.job} {values}')}"
    brief = f"{what}: {ratio} base{better}: **{metric.verdict}**"
    gravity = {"worse": Gravity.FAULT, "unsure": Gravity.FACT}.get(metric.verdict, Gravity.PASS)
    return Item(gravity, f"{brief} ({text(metric.reason, 2_000)})", brief)
