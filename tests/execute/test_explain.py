import json

import pytest

from linkmatrix.cli import main

MATRIX = """
builds:
  low: {image: base, source: {dir: low}, env: {A: one}, run: 'cp /bin/true f $OUT'}
  top: {image: base, needs: [low], run: 'true'}
checks: {links: {build: low, forbid_needed: [libz.so*]}}
tests: {it: {needs: [top], run: 'true'}}
"""


@pytest.fixture
def explain(project, capfd):
    project.matrix(MATRIX)
    project.write("low/f", "first")

    def ask(*options):
        capfd.readouterr()
        assert main(["plan", "--explain", *project.words("--json", *options)[1:]]) == 0
        jobs = json.loads(capfd.readouterr().out)["jobs"]
        return {job["name"]: "cached" if job["cached"] else job["why"] for job in jobs}

    return ask


def test_explain_builds_nothing_and_then_agrees_with_the_run(on_each_engine, explain):
    before = explain()
    assert before["low"] == "it has never run on this store"
    assert before["top"].startswith("waits for build:low")
    assert on_each_engine.run().built == ["low", "top"]
    after = explain()
    assert [after[name] for name in ("low", "top", "links")] == ["cached"] * 3
    assert after["it"] == "tests always run"


@pytest.mark.parametrize(
    ("before", "after", "job", "why"),
    [
        ("A: one", "A: two", "low", "the variable A changed"),
        ("[low], run: 'true'", "[low], run: ':'", "top", "the script changed"),
        ("libz", "liby", "links", "the policy's forbid_needed changed"),
    ],
)
def test_explain_names_the_input_that_changed(project, explain, before, after, job, why):
    project.run()
    project.matrix(MATRIX.replace(before, after))
    assert explain()[job] == why


def test_explain_names_changed_files_failures_and_no_cache(project, explain):
    project.run()
    assert explain("--no-cache")["low"] == "no_cache is on"
    (project.folder / "low/f").rename(project.folder / "low/g")
    assert explain()["low"] == "the source changed (f, g)"
    project.run()
    assert explain()["low"] == "it did not pass last time"
