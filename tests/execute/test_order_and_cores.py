import os
from contextlib import ExitStack
from pathlib import Path

import pytest

from linkmatrix.execute.scheduler import Durations
from linkmatrix.hosts import cores
from linkmatrix.plan.planner import make_plan
from linkmatrix.results.model import JobResult, Status
from linkmatrix.spec.matrix import load
from linkmatrix.store import tree
from linkmatrix.store.store import Store


def started(project, *options):
    Path("order").write_text("")
    assert project.run("-j1", "--no-cache", *options).status == 0
    return Path("order").read_text().split()


def chains(project, cost=""):
    note = f"echo $NAME >> {project.folder}/order"
    return project.matrix(f"""
        builds:
          lone: {{env: {{NAME: lone}}, run: '{note}'{cost}}}
          first: {{env: {{NAME: first}}, run: '{note}'}}
          second: {{env: {{NAME: second}}, needs: first, run: '{note}'}}
        """)


def test_the_longest_chain_starts_first(project):
    chains(project)
    assert started(project) == ["first", "lone", "second"]


def test_a_declared_cost_counts_until_the_job_has_run(project):
    chains(project, ", cost: 1h")
    assert started(project)[0] == "lone"


def test_past_durations_outrank_the_declared_cost(project):
    plan = make_plan(load(chains(project, ", cost: 1h")))
    took = {"lone": 50.0, "first": 1.0, "second": 70.0}
    results = [
        JobResult(j.id, "build", j.name, {}, Status.PASSED, seconds=took[j.name]) for j in plan.jobs
    ]
    Durations(Store(project.store), plan).learn(results)
    assert started(project) == ["first", "second", "lone"]


def test_a_run_learns_from_its_passed_jobs_alone(project):
    file = project.matrix("builds: {good: {run: 'true'}, bad: {run: 'false', cost: 1h}}")
    took = project.run().job("good")["build_seconds"]
    project.run()
    plan = make_plan(load(file))
    durations = Durations(Store(project.store), plan)
    expected = {"good": pytest.approx(took, abs=0.001), "bad": 3600}
    assert {job.name: durations.of(job) for job in plan.jobs} == expected


@pytest.mark.parametrize(
    ("own", "rivals", "share"),
    [
        (("a", None), [], 64),
        (("a", None), [("a", None)] * 3, 16),
        (("a", 600), [("b", 600), ("c", 9000)], 22),
        (("a", 600), [("b", 1)] * 6, 64),
        (("a", None), [(name, None) for name in "bcdefg"], 32),
        (("a", 5), [("a", 5)] * 200, 1),
    ],
)
def test_a_rival_takes_cores_for_as_long_as_it_is_expected_to_last(own, rivals, share):
    host = cores.Cores()
    with ExitStack() as running:
        for rival in rivals:
            running.enter_context(host.contending(*rival))(64)
        assert running.enter_context(host.contending(*own))(64) == share


def test_a_build_that_has_ended_or_is_only_looked_up_takes_no_cores():
    host = cores.Cores()
    with host.contending("a", None) as share:
        share(8)
    with host.contending("a", None), host.contending("a", None) as share:
        assert share(8) == 8


def test_builds_that_run_together_split_the_cores_and_a_test_has_all(project, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8))
    meet = f"until [[ -e {project.folder}/$OTHER ]]; do sleep 0.01; done"
    project.matrix(f"""
        axes: {{me: [a, b]}}
        include: [{{me: a, other: b}}, {{me: b, other: a}}]
        builds:
          it: {{timeout: 60, run: 'echo "jobs $JOBS"; touch {project.folder}/$ME; {meet}'}}
        tests: {{all: {{needs: it, run: 'test $JOBS = 8'}}}}
        """)
    ran = project.run("-j2")
    assert ran.status == 0
    assert min(project.log(job).strip() for job in ran.jobs("it")) == "jobs 4"


def test_no_stored_file_is_hashed_twice(in_docker, monkeypatch):
    hashed = []
    file_digest = tree.file_digest

    def counting(path):
        if "logs" not in path.parts:
            hashed.append(path.name)
        return file_digest(path)

    monkeypatch.setattr(tree, "file_digest", counting)
    in_docker.matrix("builds: {it: {image: base, keep_tree: true, run: touch object $OUT/library}}")
    assert in_docker.run().built == ["it"]
    assert in_docker.run().built == []
    assert sorted(hashed) == ["library", "object"]
