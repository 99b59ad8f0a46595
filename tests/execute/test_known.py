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
        (["aborted", "not reached"], "", "failed"),  # a line of the log excuses no case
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
    new = [cause["subject"] for cause in it["causes"] if not cause["known"]]
    assert new == [f"t{n}" for n, text in enumerate(messages) if "no t" not in text and not more]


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


OLD_CASE = (
    """<testsuite><testcase name="old"><failure message="no transport"/></testcase></testsuite>"""
)
HEALTHY = {
    "junit": "echo '<testsuite><testcase name=\"ok\"/></testsuite>' > $RESULTS/b.xml",
    "metric": "echo latency 1",
    "ending": "exit 1",
}
MAKE = "cat > Makefile <<'END'\nstress:\n\t@%s\nEND\nmake"
FAULTS = [
    ({"ending": "kill -SEGV $$"}, "crash", "exit status 139"),
    ({"ending": "timeout 0.01 sleep 9"}, "crash", "exit status 124"),
    ({"ending": "no-such-program"}, "crash", "exit status 127"),
    ({"junit": "true"}, "junit-missing", "no JUnit file b.xml"),
    ({"junit": "echo '<testsuite/>' > $RESULTS/b.xml"}, "junit-missing", "no test case"),
    ({"junit": "echo '<testsuite><test' > $RESULTS/b.xml"}, "junit-unreadable", "not valid XML"),
    ({"ending": MAKE % "exec sh -c 'kill -SEGV $$$$'"}, "crash", "Segmentation fault"),
    ({"ending": "echo ==7==ERROR: LeakSanitizer: leaks; exit 23"}, "crash", "LeakSanitizer"),
    ({"metric": "echo latency 5000"}, "metric-bound", "above its max"),
    ({"metric": "echo latency nan"}, "metric-unreadable", "not a finite number"),
    ({"metric": "true", "ending": "true"}, "metric-missing", "the metric latency"),
]


def beside_a_known_case(project, steps, match=None, case=OLD_CASE, **keys):
    script = "; ".join([f"echo '{case}' | tee $RESULTS/a.xml", *(HEALTHY | steps).values()])
    metrics = {"latency": {"pattern": r"^latency (?P<value>\S+)", "max": 50}}
    test = {"image": "base", "run": script, "junit": ["a.xml", "b.xml"], "metrics": metrics}
    more = f", {{job: it, match: '{match}', reason: too}}" if match else ""
    project.matrix(f"tests: {{it: {json.dumps(test | keys)}}}\n{KNOWN % more}")
    return project.run()


def unexcused(ran):
    return [cause["kind"] for cause in ran.job("it")["causes"] if not cause["known"]]


def test_a_known_case_excuses_the_exit_status_of_its_suite(project):
    ran = beside_a_known_case(project, {})
    assert (ran.status, ran.job("it")["status"], ran.job("it")["reason"]) == (0, "known", "tracked")


@pytest.mark.parametrize(("steps", "kind", "words"), FAULTS)
def test_each_fault_beside_a_known_case_needs_its_own_entry(project, steps, kind, words):
    ran = beside_a_known_case(project, steps)
    assert (ran.status, unexcused(ran)) == (1, [kind])
    assert words in (project.folder / "reports/latest/junit.xml").read_text()
    ran = beside_a_known_case(project, steps, words)
    assert (ran.status, ran.job("it")["reason"]) == (0, "tracked; too")


@pytest.mark.parametrize(
    ("steps", "name"), [({"junit": "true"}, "b.xml"), ({"metric": "echo latency 5000"}, "latency")]
)
def test_the_name_of_a_file_or_metric_excuses_no_fault_of_it(project, steps, name):
    assert beside_a_known_case(project, steps, name).status == 1


def test_a_time_out_beside_a_known_case_that_speaks_of_one_is_not_known(project):
    case = OLD_CASE.replace("no transport", "no transport: the connection timed out")
    ran = beside_a_known_case(project, {"ending": "sleep 60"}, "timed out", case, timeout=1)
    assert (ran.status, "timeout" in unexcused(ran)) == (1, True)


def test_a_kill_for_memory_beside_a_known_case_is_not_known(in_docker):
    ran = beside_a_known_case(in_docker, {"ending": "tail /dev/zero || sleep 1"}, memory="32m")
    assert (ran.status, unexcused(ran)) == (1, ["out-of-memory"])


@pytest.mark.parametrize(
    ("ending", "match", "status"),
    [
        ("exit 1", "no transport", "known"),
        ("kill -ABRT $$", "no transport", "known"),
        ("sleep 60", "no transport", "failed"),
        ("sleep 60", "timed out", "known"),
        ("exit 1", "exit status 1", "known"),
        ("kill -SEGV $$", "exit status 1", "failed"),
    ],
)
def test_what_explains_a_script_that_ended_before_its_results(project, ending, match, status):
    project.matrix(f"""
        tests:
          it:
            run: echo no transport; {ending}
            timeout: {1 if "sleep" in ending else 60}
            junit: a.xml
            metrics: {{latency: {{pattern: 'latency (?P<value>.*)'}}}}
        known_failures: [{{job: it, match: {match}, reason: tracked}}]
        """)
    assert project.run().job("it")["status"] == status


def test_a_known_case_ends_neither_the_measuring_nor_the_search_for_faults(project):
    ran = beside_a_known_case(project, {}, repeat=3)
    assert ran.job("it")["metrics"][0]["points"][0]["samples"] == [1, 1, 1]
    later = f"mkdir {project.folder}/tried || kill -SEGV $$"
    assert unexcused(beside_a_known_case(project, {"ending": later}, repeat=3)) == ["crash"]


def test_a_case_that_fails_in_one_repetition_only_is_reported(project):
    red = "<failure/>"
    script = (
        f"if mkdir {project.folder}/tried; then A='{red}' B=; else A= B='{red}'; fi; echo t 1\n"
        """echo "<testsuite><testcase name='a'>$A</testcase><testcase name='b'>$B</testcase>"""
        """</testsuite>" > $RESULTS/a.xml"""
    )
    metrics = {"t": {"pattern": "^t (?P<value>.*)"}}
    test = {"run": script, "junit": "a.xml", "repeat": 2, "metrics": metrics}
    project.matrix(f"tests: {{it: {json.dumps(test)}}}")
    assert [case["outcome"] for case in project.run().job("it")["cases"]] == ["failed"] * 2


@pytest.mark.parametrize(
    ("match", "new"),
    [
        ("old_one", ["young_one"]),
        ("uses old_one", ["young_one"]),
        ("_one", []),
        ("undefined-symbol", []),
        ("nothing in the process defines", []),
    ],
)
def test_a_known_symbol_does_not_excuse_another_in_its_finding(project, match, new):
    project.write(
        "src/a.c", "int old_one(), young_one(); int f() { return old_one() + young_one(); }"
    )
    project.matrix(f"""
        builds: {{app: {{source: {{dir: src}}, run: cc -shared -fPIC a.c -o $OUT/liba.so}}}}
        checks: {{it: {{build: app}}}}
        known_failures: [{{job: it, match: {match}, reason: tracked}}]
        """)
    it = project.run().job("it")
    assert [c["message"].split()[-1] for c in it["causes"] if not c["known"]] == new
    assert it["status"] == ("failed" if new else "known")
