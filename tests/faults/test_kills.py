"""`kill -9` of the runner, at seeded moments in every phase of a run."""

import json
import random
import signal
from itertools import zip_longest
from pathlib import Path

import pytest
from daemons import wait_for

MORTAL = Path(__file__).with_name("mortal.py")
PHASES = ("source", "command", "build", "check", "test", "report", "between")


def moments(steps, count, seed):
    """One in the script, and the others dealt out to the phases."""
    chance = random.Random(seed)
    drawn = {phase: chance.sample(range(1, steps[phase] + 1), steps[phase]) for phase in PHASES}
    turns = zip_longest(*([(phase, number) for number in drawn[phase]] for phase in PHASES))
    dealt = [moment for turn in turns for moment in turn if moment]
    return [("script", 0), *dealt[: count - 1]]


@pytest.mark.parametrize(
    ("engine", "count", "seed"),
    [
        ("docker", 8, 1),
        pytest.param("host", 35, 2, marks=pytest.mark.long),
        pytest.param("docker", 50, 3, marks=pytest.mark.long),
    ],
)
def test_the_run_after_a_kill_is_right_and_leaves_nothing(
    project, chain, start, containers, engine, count, seed
):
    def run(phase, number):
        process = start("-j", "1", python=(MORTAL, phase, number))
        return process.finish(), json.loads(process.said.splitlines()[-1])

    project.engine = engine
    chain.run_right()  # makes the image
    project.store = project.store.with_name("counted")
    status, steps = run("none", 0)
    assert (status, set(steps)) == (0, set(PHASES))
    output = chain.run_right().job("lib")["output"]

    deaths, left = [], set()
    for turn, (phase, number) in enumerate(moments(steps, count, seed)):
        project.store = project.store.with_name(f"store-{turn}")
        gate = chain.close_gate() if phase == "script" else None
        status, death = run(phase, number)
        assert status == -signal.SIGKILL
        deaths.append(death)
        left |= {"container"} if containers() else set()
        left |= {"scratch"} if list(project.store.glob("scratch/*")) else set()
        if gate:
            gate.unlink()

        assert chain.run_right().job("lib")["output"] == output, death
        assert not list(project.store.glob("scratch/*")), death
        wait_for(lambda: not containers(), f"the containers of {death} to go", seconds=30)

    assert {phase for phase, _ in deaths} >= {"script", *PHASES}
    assert len({str(site) for _, site in deaths}) > count // 2
    assert left == ({"scratch", "container"} if engine == "docker" else {"scratch"})


def test_a_killed_rebuild_leaves_no_half_under_the_older_record(on_each_engine, chain, start):
    first = chain.run_right().job("lib")["output"]
    (stored,) = on_each_engine.store.rglob("lib.txt")
    stored.unlink()
    gate = chain.close_gate()
    assert start(python=(MORTAL, "script", 0)).finish() == -signal.SIGKILL
    gate.unlink()
    ran = chain.run_right()
    assert (ran.built, ran.job("lib")["output"]) == (["lib"], first)


def test_no_process_group_of_a_job_on_the_host_outlives_a_killed_run(project, start):
    """As mpirun's ranks, which would go on writing where the next run builds."""
    project.matrix(f"""
        builds:
          it: {{run: 'set -m; sleep 300 & echo $! > {project.folder}/pid; echo begun; wait'}}
        """)
    run = start()
    run.await_logs("begun")
    run.kill()
    status = Path("/proc", (project.folder / "pid").read_text().strip(), "stat")

    def ended():
        try:
            return " Z " in status.read_text()
        except (FileNotFoundError, ProcessLookupError):
            return True

    wait_for(ended, "the job's second process group to end", seconds=30)


def test_a_run_leaves_the_scratch_folders_and_containers_of_a_living_one(
    on_each_engine, chain, start, containers
):
    chain.close_gate()
    living = start()
    living.await_logs("halfway")
    before = containers(), sorted(on_each_engine.store.glob("scratch/*"))
    on_each_engine.matrix("tests: {other: {image: base, run: 'true'}}")
    assert on_each_engine.run().status == 0
    assert before[1]
    assert (containers(), sorted(on_each_engine.store.glob("scratch/*"))) == before
    living.terminate()
    assert living.finish() == 130
