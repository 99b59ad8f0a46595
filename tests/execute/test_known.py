"""A known failure excuses itself, and no other failure beside it."""

import json

import pytest

KNOWN = "known_failures: [{job: it, match: no transport, reason: tracked}%s]"


def run_tries(project, first, second, keys):
    script = f"if mkdir {project.folder}/tried; then {first}; else {second}; fi"
    project.matrix(f"tests: {{it: {{run: {json.dumps(script)}, {keys}}}}}\n{KNOWN % ''}")
    return project.run().job("it")["status"]


@pytest.mark.parametrize(
    ("first", "second", "status"),
    [
        ("no transport", "no transport", "known"),
        ("no transport", "wrong sum", "failed"),
        ("wrong sum", "no transport", "failed"),
    ],
)
def test_every_try_must_be_the_known_failure(project, first, second, status):
    assert (
        run_tries(project, f"echo {first}; false", f"echo {second}; false", "retries: 1") == status
    )


def test_what_a_passed_repetition_said_excuses_no_later_one(project):
    assert run_tries(project, "echo no transport", "false", "repeat: 2") == "failed"


@pytest.mark.parametrize(
    ("messages", "more", "status"),
    [
        (["no transport", "no transport either"], "", "known"),
        (["no transport", "wrong sum"], "", "failed"),
        (["no transport", "wrong sum"], ", {job: it, match: wrong sum, reason: too}", "known"),
        (["aborted", "not reached"], "", "known"),  # the log alone names the cause of both
    ],
)
def test_a_known_case_does_not_excuse_a_new_one(project, messages, more, status):
    cases = "".join(
        f'<testcase name="t{number}"><failure message="{message}"/></testcase>'
        for number, message in enumerate(messages)
    )
    script = f"echo no transport; echo '<testsuite>{cases}</testsuite>' > $RESULTS/a.xml"
    project.matrix(f"tests: {{it: {{junit: a.xml, run: {json.dumps(script)}}}}}\n{KNOWN % more}")
    it = project.run().job("it")
    assert it["status"] == status
    assert ("t1: wrong sum" in it["reason"]) == (status == "failed")


@pytest.mark.parametrize(
    ("required", "status"), [("libold.so", "known"), ("libold.so, libnew.so", "failed")]
)
def test_a_known_finding_does_not_excuse_a_new_one(project, required, status):
    project.matrix(f"""
        builds: {{app: {{run: cp /bin/true $OUT}}}}
        checks: {{it: {{build: app, require_needed: [{required}]}}}}
        known_failures: [{{job: it, match: libold.so, reason: tracked}}]
        """)
    assert project.run().job("it")["status"] == status
