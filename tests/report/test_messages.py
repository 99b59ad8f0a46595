"""Failures that share a message, flaky tests and hosts, in each report."""

from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest
from sample_runs import LINK_ERROR, job, run_of

from linkmatrix.report.html.page import index_html
from linkmatrix.report.junit import junit_xml
from linkmatrix.report.summary import summary_markdown
from linkmatrix.report.suspects import distinct_first, shared_messages
from linkmatrix.report.terminal import closing_lines
from linkmatrix.results.model import Case, Status
from linkmatrix.results.status import headline


def failed(name, *excerpt, **fields):
    return job(name, Status.FAILED, reason="exit status 1", excerpt=excerpt, **fields)


def for_people(run):
    return summary_markdown(run), index_html(run, Path()), "\n".join(closing_lines(run, Path()))


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("[node:4021] fault at 0x7f01 after 1.5 s", "[node:77] fault at 0x55 after 12.25 s", True),
        ("ld: /tmp/ccAb3dEf.o: bad", "ld: /tmp/ccZ9yXw1.o: bad", True),
        ("CUDA error 35", "CUDA error 700", False),
        ("needs libcudart.so.12", "needs libcudart.so.13", False),
        ("needs GLIBC 2.34", "needs GLIBC 2.38", False),
    ],
)
def test_only_what_is_incidental_may_differ_in_a_shared_message(one, other, same):
    assert bool(shared_messages(run_of(failed("a", one), failed("b", other)))) == same


def test_a_message_is_the_cause_and_not_what_every_failure_ends_with():
    end = ("make: *** [all] Error 1", "linkmatrix: failed: exit status 1")
    jobs = [failed("a", "cc a.c", LINK_ERROR, *end), failed("b", LINK_ERROR, *end)]
    jobs += [failed("c", "c.c:1:1: error: no", *end), failed("d", end[1]), failed("e", end[1])]
    run = run_of(*jobs)
    assert [(m.message, m.jobs) for m in shared_messages(run)] == [
        (LINK_ERROR, ("test:a", "test:b"))
    ]
    assert "".join(each.name for each, _ in distinct_first(run)) == "acdeb"
    summary, page, terminal = for_people(run)
    assert "**2 jobs** (`test:a`, `test:b`) say: `` ucp.c" in summary
    assert "2 jobs say" in page
    assert f"Same message in 2 jobs: {LINK_ERROR}" in terminal


@pytest.mark.parametrize("cases", [(), (Case("c", "ring", "passed"),)])
def test_no_report_hides_a_flaky_test(cases):
    reason = "flaky: passed at try 2, after exit status 9"
    flaky = job(flaky=True, reason=reason, cases=cases, excerpt=("rank 1 hung",))
    run = run_of(cells=[({"a": "1"}, [flaky])])
    assert "| ✅ passed | 1 | unit (flaky) |" in summary_markdown(run)
    assert headline(run) == "Passed, with flaky tests"
    assert all("passed at try 2, after exit status 9" in text for text in for_people(run))
    suite = ElementTree.fromstring(junit_xml(run))[0]
    assert suite.find("properties/property[@name='flaky']").get("value") == "true"
    assert suite.findtext("testcase/system-out") == f"{reason}\nrank 1 hung"


@pytest.mark.parametrize(
    ("other", "place"),
    [
        ({"host": "node1"}, None),
        ({"host": "node2"}, "node2"),
        ({"host": "node1", "gpu": "H100", "driver": "580"}, "node1, H100, driver 580"),
    ],
)
def test_reports_say_where_jobs_ran_if_there_were_several_hosts_or_a_gpu(other, place):
    run = run_of(job("a", host="node1"), job("b", **other))
    for text in for_people(run):
        assert place in text if place else "node1" not in text
    assert all(f'name="{key}" value="{value}"' in junit_xml(run) for key, value in other.items())


def test_the_terminal_says_why_a_job_that_never_started_erred():
    erred = job(status=Status.ERROR, reason="the disk is full", started=False)
    run = run_of(cells=[({"a": "1"}, [erred])])
    assert "Error: test:unit: the disk is full" in closing_lines(run, Path())


@pytest.mark.parametrize("launcher", ["", "'/my linkmatrix run/launch' "])
def test_the_shell_command_keeps_the_launcher_and_the_options(launcher):
    run = run_of(cells=[({"a": "1"}, [failed("a")])])
    cell = replace(run.cells[0], rerun=f"{launcher}linkmatrix run --profile run")
    lines = closing_lines(replace(run, cells=(cell,)), Path())
    assert f"  shell: {launcher}linkmatrix shell test:a --profile run" in lines
