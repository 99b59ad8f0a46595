"""The page for the pull request: its opening, and how it shares a comment's room."""

import random
from dataclasses import replace

import pytest
from markdown_it import MarkdownIt
from sample_runs import MARKUP

from linkmatrix.compare.jobs import Change
from linkmatrix.compare.outputs import OutputChange
from linkmatrix.compare.pairs import ComparedCell
from linkmatrix.compare.runs import BuildUse, Comparison, Note
from linkmatrix.reach.model import FileDiff, Function, Lines, Reach, Unwatched
from linkmatrix.report.markdown import COMMENT_LENGTH
from linkmatrix.results.output_diff import TypeCheck, TypeOutcome
from linkmatrix.workflows.backport.commit_rules import AuditedCommit, CommitFinding
from linkmatrix.workflows.backport.markdown import page
from linkmatrix.workflows.backport.verdict import Evidence
from linkmatrix.workflows.backport.warnings import NewWarning, Uncompared, Warnings

CLEAN = Comparison(validated=(ComparedCell("mode=dso", {}, ("lib",)),))
MAKEFILE = FileDiff("Makefile", "Makefile", "other", ())
RUN, NOT_RUN = Lines("a.c", 1, 30, ("lib",), ("t",)), Lines("a.c", 40, 50, ("lib",), ())
UNCOMPILED = Lines("ofi.c", 7, 8, ()), Lines("old.c", 3, 3, (), removed=True)
WRITTEN_BY_US = {"h2", "h3", "p", "strong", "ul", "li", "code", "br", ""}


def regression(name, **fields):
    return replace(Change(name, {}, "test", name, None, ("c",), "passed", "failed"), **fields)


def commit(number, *findings, subject="A change"):
    return AuditedCommit(f"{number:012}" + "0" * 28, subject, (), None, findings)


def test_the_page_begins_with_the_verdict_and_the_fate_of_the_diff():
    reach = Reach((MAKEFILE,), (RUN, NOT_RUN, *UNCOMPILED))
    text = page(Evidence(CLEAN, reach=reach))
    assert text.split("\n\n")[:3] == [
        "## 🔶 Needs a review",
        "**3 changed lines that no build compiled.**",
        "41 of 44 changed lines compiled, 30 run; not compiled: `ofi.c` (lines 7-8), "
        "`old.c` (removed line 3). 1 other file changed.",
    ]
    assert "### Compiled, but not run\n\n- `a.c` (lines 40-50)" in text
    assert "### Other changed files, whose use is not traced\n\n- `Makefile`" in text


@pytest.mark.parametrize(
    ("reach", "sentence"),
    [
        (Reach(lines=(replace(RUN, run=None),)), "30 of 30 changed lines compiled."),
        (Reach((MAKEFILE,)), "No source file changed. 1 other file changed."),
        (Reach((replace(MAKEFILE, kind="source"),)), "No changed line needs a compiler."),
        (
            Reach(lines=UNCOMPILED[:1], unwatched=(Unwatched("lib", "why"),)),
            "0 of 2 changed lines compiled; not seen compiled: `ofi.c` (lines 7-8).",
        ),
    ],
)
def test_the_fate_claims_only_what_is_known(reach, sentence):
    assert sentence in page(Evidence(CLEAN, reach=reach)).split("\n\n")


def test_neither_many_passes_nor_one_long_item_push_an_error_off():
    differs = CommitFinding("patch-differs", "warning", "differs", "+line\n" * 9_000)
    unsigned = CommitFinding("no-signoff", "error", "is not signed")
    commits = (*map(commit, range(3_000)), commit(3_000, *[differs] * 20, unsigned))
    long = regression("long", details=("*" * 9_000,) * 20, excerpt=("`" * 9_000,))
    found = replace(CLEAN, regressions=(long, *(regression(f"r{n}") for n in range(300))))
    text = page(Evidence(found, commits))
    assert "❌ 000000003000" in text and "`no-signoff`" in text
    assert all(f"`{each.name}`" in text for each in found.regressions)


def test_a_flood_of_regressions_leaves_room_for_a_commit_error_and_none_for_a_pass():
    many = tuple(regression(f"r{n}", details=("why",)) for n in range(5_000))
    commits = commit(1), commit(2, CommitFinding("no-signoff", "error", "is not signed"))
    text = page(Evidence(replace(CLEAN, regressions=many), commits))
    assert (
        "is not signed" in text and "`r0` in `c`: passed on base, failed on head\n  - why" in text
    )
    assert "✅" not in text


def huge_evidence(seed):
    draw = random.Random(seed)

    def words():
        piece = draw.choice([MARKUP, "`", "@a", "#1", "*", "x\n", "😀", "plain "])
        return "w" + piece * draw.choice([1, 1, 30, 700 // len(piece)])

    def some(make, most=300):
        return tuple(make(n) for n in range(draw.choice([0, 1, 3, most])))

    def few():
        return some(lambda n: words(), 9)

    def changes(prefix, most):
        parts = [{"details": few(), "excerpt": few(), "cells": few()} for _ in range(3)]
        return some(lambda n: regression(f"{prefix}{n}", **draw.choice(parts)), most)

    def finding(n):
        return CommitFinding("rule", draw.choice(["error", "warning"]), words(), words() * 9)

    found = Comparison(
        regressions=changes("regressed", 150),
        fixes=changes("fixed", 40),
        still_failing=changes("failing", 40),
        missing=changes("missing", 40),
        doubtful=changes("doubtful", 40),
        validated=CLEAN.validated,
        not_validated=some(lambda n: ComparedCell(words(), {}, (), f"{n}{words()}"), 60),
        not_run=some(lambda n: Note(f"{n}{words()}", {}, words()), 60),
        errors=some(lambda n: words(), 60),
        builds=some(lambda n: BuildUse(f"{n}{words()}", {}, "rebuilt", 1)),
    )
    reach = Reach(
        some(lambda n: FileDiff(words(), "", "other", ())),
        some(lambda n: Lines(f"{n}{words()}", n, n + 1, draw.choice([(), ("b",)]), ())),
        some(lambda n: Unwatched(words(), words())),
        some(lambda n: Function(words(), n, words()), 60),
    )
    warnings = Warnings(
        some(lambda n: NewWarning(words(), n, words(), words(), few()), 60),
        some(lambda n: Uncompared(words(), "base", "log-absent"), 60),
    )
    return Evidence(
        found,
        some(lambda n: commit(n, *some(finding, 9), subject=words()), 60),
        gaps=some(lambda n: words(), 40),
        cautions=some(lambda n: words(), 40),
        reach=reach,
        warnings=warnings,
        notes=some(lambda n: words(), 40),
        context=dict(some(lambda n: (f"w{n}{words()}", words()), 40)),
    )


@pytest.mark.parametrize("seed", range(40))
def test_any_page_fits_a_comment_puts_errors_first_and_keeps_text_as_text(seed):
    evidence = huge_evidence(seed)
    text = page(evidence)
    assert len(text) <= COMMENT_LENGTH < 65_536
    errors = [f"`{each.name}`" for each in evidence.comparison.regressions]
    errors += [
        f"❌ {each.sha[:12]}"
        for each in evidence.commits
        if any(finding.severity == "error" for finding in each.findings)
    ]
    if not all(each in text for each in errors):
        assert not any(each in text for each in ("- ✅", "- 🔶", "`fixed0`", "`missing0`"))
    tokens = MarkdownIt("commonmark").parse(text)
    tokens += [child for token in tokens for child in token.children or ()]
    assert {token.tag for token in tokens} <= WRITTEN_BY_US
    assert not any(token.type.startswith("html") for token in tokens)
    assert not any("@team" in token.content for token in tokens if token.type == "text")


def test_a_build_with_no_finding_is_named_by_one_cell_and_one_with_a_break_by_all():
    cells = ("layer=sm", "layer=tcp", "layer=ucx")
    types = [TypeCheck("libx.so", TypeOutcome.COMPARED, broken) for broken in ((), ("it grew",))]
    outputs = tuple(OutputChange("lib", {}, cells, types=(each,)) for each in types)
    said = page(Evidence(Comparison(outputs=outputs)))
    assert "`lib` in `layer=sm` and 2 more: libabigail found no break" in said
    assert "`layer=ucx`: types in the installed headers changed" in said
