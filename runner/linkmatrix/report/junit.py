"""junit.xml: a suite for each job, valid against Jenkins' junit-10.xsd."""
# mypy: allow-untyped-calls

import re
from collections.abc import Mapping, Sequence

from junitparser import Error, Failure, Properties, Property, Skipped
from junitparser.xunit2 import TestCase, TestSuite

from linkmatrix.report.cases import count_outcomes, job_cases, run_cases, totals
from linkmatrix.results.log import plain
from linkmatrix.results.model import Case, JobResult, Run

_RESULTS = {"failed": Failure, "error": Error, "skipped": Skipped}
_NOT_XML = re.compile("[\ud800-\udfff\ufffe\uffff]")


def junit_xml(run: Run) -> str:
    suites = [_suite(job.id, job_cases(job), job.seconds, _properties(job)) for job in run.jobs]
    if faults := run_cases(run):
        suites.insert(0, _suite("linkmatrix", faults, 0.0, {}))
    counts = totals(run)
    # junitparser's own root has a `skipped` attribute, which the schema does not allow.
    root = (
        f'<testsuites name="linkmatrix" tests="{sum(counts.values())}" '
        f'failures="{counts["failed"]}" errors="{counts["error"]}" time="{run.seconds:.3f}">'
    )
    return "\n".join(['<?xml version="1.0" encoding="UTF-8"?>', root, *suites, "</testsuites>\n"])


def _properties(job: JobResult) -> dict[str, str]:
    facts = {"kind": job.kind, "status": job.status.value, "reason": job.reason, "log": job.log}
    facts |= {"host": job.host, "cpu": job.cpu, "gpu": job.gpu, "driver": job.driver}
    facts |= {"commit": job.commit, "flaky": "true" if job.flaky else None}
    facts["incremental"] = "true" if job.incremental else None
    values = {f"values.{name}": value for name, value in job.values.items()}
    return {name: fact for name, fact in facts.items() if fact} | values


def _suite(name: str, cases: Sequence[Case], seconds: float, facts: Mapping[str, str]) -> str:
    suite = TestSuite(_text(name))
    properties = Properties()
    for key, value in facts.items():
        properties.append(Property(_text(key), _text(value)))
    suite.append(properties)
    for case in cases:
        suite.append(_case(case))  # add_testcase would count all the cases again each time
    counts = count_outcomes(cases)
    suite.tests = len(cases)
    suite.failures = counts["failed"]
    suite.errors = counts["error"]
    suite.skipped = counts["skipped"]
    suite.time = round(float(seconds), 3)
    # Without lxml, junitparser puts a declaration before every element that it serializes.
    xml: str = suite.tostring().decode()
    return xml[xml.index("<testsuite") :]


def _case(case: Case) -> TestCase:
    element = TestCase(_text(case.name), _text(case.classname), round(float(case.seconds), 3))
    if case.outcome != "passed":
        result = _RESULTS[case.outcome](_text(case.message))
        result.text = _text(case.detail)
        element.append(result)
    elif case.message.startswith("flaky"):  # few CI systems show a suite's properties
        element.system_out = _text(f"{case.message}\n{case.detail}".strip())
    return element


def _text(text: str) -> str:
    return text if text.isprintable() else _NOT_XML.sub("\ufffd", plain(text))
