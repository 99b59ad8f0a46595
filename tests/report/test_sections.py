"""A section that is registered once shows in every report for people."""

from html import unescape
from pathlib import Path

import pytest
from sample_runs import job, run_of, two_matrices

from linkmatrix.report.html.page import index_html
from linkmatrix.report.sections import SECTIONS, Section
from linkmatrix.report.summary import summary_markdown
from linkmatrix.report.terminal import closing_lines


def slow_jobs(run):
    for each in run.jobs:
        if each.seconds > 9:
            yield f"{each.name} took <b>long"


@pytest.fixture(autouse=True)
def registered():
    SECTIONS.append(Section("Slow jobs", slow_jobs, "job"))
    yield
    SECTIONS.pop()


def test_a_registered_section_shows_as_text_in_all_three_reports():
    run = two_matrices()
    assert "Slow jobs: bandwidth took <b>long" in closing_lines(run, Path())
    assert "## Slow jobs\n\n- bandwidth took \\<b\\>long\n" in summary_markdown(run)
    page = index_html(run, Path())
    assert "<h2>Slow jobs</h2>" in page
    assert "bandwidth took <b>long" in unescape(page)
    assert "<b>long" not in page


def test_a_section_with_nothing_to_say_has_no_heading():
    run = run_of(job())
    assert "Slow jobs" not in summary_markdown(run) + index_html(run, Path())


def test_each_report_cuts_a_long_section_and_counts_the_rest():
    run = run_of(*(job(f"t{number}", seconds=10) for number in range(200)))
    assert "… and 190 more, in the report" in closing_lines(run, Path())
    assert "more jobs, in `index.html`." in summary_markdown(run)
    assert "… and 192 more jobs, in report.json" in index_html(run, Path())
