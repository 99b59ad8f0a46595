"""A backport's verdict and diff in head's index.html, in a real browser."""

import pytest
from playwright.sync_api import expect
from sample_runs import MARKUP, job, run_of

from linkmatrix.compare.runs import compare
from linkmatrix.reach.model import DiffLine, FileDiff, Function, Lines, Reach, Unwatched
from linkmatrix.workflows.backport.publish import publish
from linkmatrix.workflows.backport.verdict import Evidence
from linkmatrix.workflows.backport.warnings import NewWarning, Warnings

RUN = run_of(cells=[({"mode": "dso"}, [job()])])
DEBUG, FAST = "build:lib[mode=debug]", "build:lib[mode=fast]"
HUNK = (
    DiffLine(1, 1, "int twice(int n) {"),
    DiffLine(2, None, "\treturn 2 * n;"),
    DiffLine(None, 2, "\t/* no multiplier here */"),
    DiffLine(None, 3, "\tint spare;"),
    DiffLine(None, 4, "\tif (n > 99)"),
    DiffLine(None, 5, "\t\tabort();"),
    DiffLine(3, 6, "#ifdef OFI"),
    DiffLine(None, 7, "\tfi_close(n);"),
    DiffLine(4, 8, "#endif"),
)
REACH = Reach(
    (
        FileDiff("Makefile", "Makefile", "other", ((DiffLine(None, 1, "all:"),),)),
        FileDiff("new.c", "old.c", "source", (HUNK, (DiffLine(40, 44, "}"),))),
    ),
    (
        Lines("old.c", 2, 2, (FAST,), removed=True),
        Lines("new.c", 3, 4, (DEBUG, FAST), ("test:suite",)),
        Lines("new.c", 5, 5, (DEBUG,), ()),
        Lines("new.c", 7, 7, ()),
    ),
)
WARNINGS = (
    NewWarning("new.c", 3, "unused variable 'spare'", "-Wunused-variable", (DEBUG,)),
    NewWarning("user.c", 9, "'twice' is deprecated", None, ("build:user",)),
)


@pytest.fixture
def show(open_page, tmp_path):
    def show(reach, warnings=(), **options):
        evidence = Evidence(compare(RUN, RUN), reach=reach, warnings=Warnings(warnings))
        return open_page(publish(evidence, RUN, tmp_path).with_name("index.html"), **options)

    return show


def added(name, count, text="x++;"):
    hunk = tuple(DiffLine(None, number + 1, text) for number in range(count))
    return FileDiff(name, name, "source", (hunk,))


def test_each_line_says_its_fate_in_words_even_with_no_scripts(show):
    page = show(REACH, WARNINGS, java_script_enabled=False)
    expect(page.locator("h1").first).to_have_text("Needs a review")
    expect(page.locator("#backport")).to_contain_text("4 of 5 changed lines compiled, 2 run.")
    fates = page.locator("#diff details").first.locator("td.fate").all_inner_texts()
    assert ",".join(fates) == ",compiled,needs no compiler,run,run,not run,,not compiled,,"
    expect(page.locator("tr", has_text="2 * n")).to_contain_text(f"compiled on base by {FAST}")
    expect(page.locator("tr", has_text="int spare")).to_contain_text("run by test:suite")
    expect(page.locator("tr:has-text('int spare') + tr")).to_contain_text("-Wunused-variable")
    expect(page.locator("#elsewhere li")).to_contain_text(["user.c:9"])
    expect(page.locator("#diff details").last).to_contain_text("other file")


def test_an_uncompiled_line_that_the_diff_does_not_edit_is_shown(show):
    lines = (Lines("new.c", 7, 8, ()), Lines("ofi.c", 2, 4, ()))
    page = show(Reach(REACH.diff, lines))
    expect(page.locator("tr.remark")).to_have_count(1)
    expect(page.locator("tr:has-text('#endif') + tr")).to_contain_text(
        "1 line that the change affects"
    )
    expect(page.locator("#elsewhere li")).to_contain_text(["ofi.c:2 3 lines that the change"])


def test_the_diff_follows_the_colour_scheme_and_the_run_stays_usable(show):
    colours = set()
    for scheme in ("light", "dark"):
        page = show(REACH, color_scheme=scheme)
        colours.add(
            page.locator("tbody.uncompiled").evaluate("e => getComputedStyle(e).background")
        )
        expect(page.locator(".cell")).to_have_count(1)
    assert len(colours) == 2


def test_the_diffs_text_stays_text(show):
    reach = Reach(
        (added(MARKUP, 2, f"{MARKUP}\u202e\x1b\udcff"),),
        (Lines(MARKUP, 1, 1, (MARKUP,), (MARKUP,)), Lines(MARKUP, 2, 2, ())),
        (Unwatched(MARKUP, MARKUP),),
        (Function(MARKUP, 1, MARKUP),),
    )
    page = show(reach, tuple(NewWarning(MARKUP, n, MARKUP, MARKUP, (MARKUP,)) for n in (1, 9)))
    assert page.locator("td.text").first.text_content() == MARKUP + r"\u202e\x1b\udcff"
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 2)
    expect(page.locator("td.fate").last).to_contain_text("not seen compiled")


def test_a_huge_diff_keeps_its_uncompiled_lines_and_says_what_was_cut(show, tmp_path):
    files = (added("huge.c", 99_000, "x" * 60), *(added(f"f{n}.c", 1) for n in range(1_000)))
    lines = [Lines("huge.c", 1, 98_990, (DEBUG,)), Lines("huge.c", 98_991, 99_000, ())]
    lines += [Lines(f"f{n}.c", 1, 1, (DEBUG,) * (n < 999)) for n in range(1_000)]
    warning = NewWarning("huge.c", 50_000, "midway", None, (DEBUG,))
    page = show(Reach(files, tuple(lines)), (warning,))
    assert (tmp_path / "index.html").stat().st_size < 2_000_000
    expect(page.locator("tbody.uncompiled tr")).to_have_count(11)
    page.get_by_role("link", name="huge.c:98991").click()
    expect(page.locator("tbody.uncompiled").first).to_be_in_viewport()
    expect(page.locator("tr.remark")).to_contain_text("midway")
    expect(page.locator(".cut")).to_contain_text(
        "Left out: 96,000 lines (96,000 compiled), and the names of 701 files."
    )
