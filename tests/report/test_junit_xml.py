import random
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from lxml import etree
from sample_runs import MARKUP, job, marked_up, report_document, run_of, two_matrices

from linkmatrix.report.junit import junit_xml
from linkmatrix.results.model import Case, Status
from linkmatrix.results.status import exit_status

SCHEMA = Path(__file__).parents[3] / "shared" / "junit" / "junit-10.xsd"
PASS, FAIL = Case("c", "good", "passed"), Case("c", "bad", "failed", "1 != 2")
OUTCOMES = {"failure": "failed", "error": "error", "skipped": "skipped"}


def parsed(run):
    return etree.fromstring(junit_xml(run).encode())


def results(element):
    return [
        (OUTCOMES[case[0].tag], case[0].get("message")) if len(case) else ("passed", None)
        for case in element.iter("testcase")
    ]


def random_runs():
    generator = random.Random(2)
    for _ in range(300):
        jobs = [
            job(
                f"j{number}",
                generator.choice([*Status, Status.PASSED, Status.PASSED]),
                generator.choice(["image", "build", "check", "test"]),
                seconds=generator.choice([0, 1e-7, 12345.678901]),
                cases=tuple(
                    Case("c", "n", generator.choice(["passed", *OUTCOMES.values()]))
                    for _ in range(generator.randrange(3))
                ),
            )
            for number in range(generator.randrange(4))
        ]
        errors = ("unmet",) * (generator.random() < 0.1)
        yield run_of(*jobs, errors=errors, interrupted=generator.random() < 0.1)


@pytest.mark.skipif(not SCHEMA.exists(), reason="Jenkins' junit-10.xsd is absent")
def test_it_is_valid_against_the_jenkins_schema():
    schema = etree.XMLSchema(file=str(SCHEMA))
    for run in [two_matrices(), marked_up(), *random_runs()]:
        schema.assertValid(parsed(run))


def test_totals_and_headers_equal_the_cases():
    for run in random_runs():
        root = parsed(run)
        assert Counter(report_document(run)["totals"]) == Counter(o for o, _ in results(root))
        for element in [root, *root]:
            found = Counter(outcome for outcome, _ in results(element))
            header = [int(element.get(name)) for name in ("tests", "failures", "errors")]
            assert header == [found.total(), found["failed"], found["error"]]


def test_it_is_never_greener_than_the_run():
    for run in random_runs():
        root = parsed(run)
        found = {outcome for outcome, _ in results(root)}
        assert exit_status(run) == 0 or found & {"failed", "error"} or "passed" not in found
        suites = [suite for suite in root if suite.get("name") != "linkmatrix"]
        for each, suite in zip(run.jobs, suites, strict=True):
            assert suite.get("name") == each.id
            found = {outcome for outcome, _ in results(suite)}
            assert each.status == Status.PASSED or found - {"passed"}
            assert each.status not in ("failed", "error") or found & {"failed", "error"}


@pytest.mark.parametrize(
    ("status", "cases", "expected"),
    [
        ("passed", (), [("passed", None)]),
        ("failed", (), [("failed", "why")]),
        ("failed", (PASS,), [("passed", None), ("failed", "why")]),
        ("failed", (FAIL,), [("failed", "1 != 2")]),
        ("error", (FAIL,), [("failed", "1 != 2"), ("error", "why")]),
        ("blocked", (), [("skipped", "blocked: why")]),
        ("skipped", (), [("skipped", "why")]),
        ("known", (), [("skipped", "known failure: why")]),
        ("known", (PASS, FAIL), [("passed", None), ("skipped", "known failure: why")]),
    ],
)
def test_a_job_gets_a_case_unless_its_own_show_how_it_ended(status, cases, expected):
    run = run_of(job(status=Status(status), reason="why", cases=cases))
    assert results(parsed(run)[0]) == expected


def test_faults_of_the_run_are_errors():
    run = run_of(job(), errors=("no gpu test ran",), interrupted=True)
    assert results(parsed(run)[0]) == [
        ("error", "no gpu test ran"),
        ("error", "the run was interrupted"),
    ]


def test_markup_stays_text_and_forbidden_characters_go():
    odd = f"{MARKUP}\x1b[31m\x00\udc80\uffff"
    run = run_of(job(odd, values={odd: odd}, cases=(Case(odd, odd, "failed", odd, odd),)))
    (case,) = parsed(run).iter("testcase")
    texts = {case.get("name"), case.get("classname"), case[0].get("message"), case[0].text}
    assert texts == {f"{MARKUP}\ufffd\ufffd"}


def test_it_is_the_same_where_lxml_is_not_installed():
    script = (
        "import sys; sys.modules['lxml'] = None; import sample_runs\n"
        "from linkmatrix.report.junit import junit_xml\n"
        "sys.stdout.buffer.write(junit_xml(sample_runs.marked_up()).encode())"
    )
    xml = subprocess.check_output(
        [sys.executable, "-c", script], cwd=Path(__file__).parents[1] / "support"
    )
    assert etree.canonicalize(etree.fromstring(xml)) == etree.canonicalize(parsed(marked_up()))
