"""Two runs at once on one store."""

import json

from daemons import wait_for

WAITS = "echo begun; until [[ -e $CACHE_GATE/open ]]; do sleep 0.05; done"


def reports(project):
    found = sorted(project.folder.glob("reports/2*/report.json"))
    return [json.loads(report.read_text()) for report in found]


def await_second(project, job):
    wait_for(lambda: len(list(project.folder.glob(f"reports/2*/logs/{job}-*"))) == 2, "both runs")


def test_each_job_is_made_by_one_of_them(on_each_engine, start, containers):
    project = on_each_engine
    project.matrix(f"""
        axes: {{x: [a, b]}}
        builds:
          lib: {{image: base, uses: [], caches: [gate], run: '{WAITS}'}}
          app: {{image: base, needs: [lib], run: 'cp /usr/bin/true $OUT/$X'}}
        checks: {{links: {{build: app}}}}
        """)
    runs = [start(), start()]
    runs[0].await_logs("begun")
    await_second(project, "build-lib")
    (project.store / "areas/caches/gate/open").touch()
    assert [run.finish() for run in runs] == [0, 0]
    first, second = ([job for job in r["jobs"] if job["kind"] != "image"] for r in reports(project))
    assert [
        [one["cached"], other["cached"]].count(False)
        for one, other in zip(first, second, strict=True)
    ] == [1] * 5
    assert (containers(), list(project.store.glob("scratch/*"))) == ([], [])


def test_one_takes_over_the_build_of_another_that_is_killed(
    on_each_engine, chain, start, containers
):
    gate = chain.close_gate()
    killed = start()
    killed.await_logs("halfway")
    gate.unlink()
    waiting = start()
    await_second(on_each_engine, "build-lib")
    killed.kill()
    assert waiting.finish() == 0
    assert (containers(), list(on_each_engine.store.glob("scratch/*"))) == ([], [])
    assert chain.run_right().built == []


def test_a_rebuild_does_not_change_the_output_that_another_run_is_using(on_each_engine, start):
    project = on_each_engine
    lib = "builds:\n  lib: {image: base, run: 'echo $SRANDOM > $OUT/file'}\n"
    project.matrix(f"""{lib}  user:
    image: base
    needs: [lib]
    caches: [gate]
    run: before=$(cat $OUT_LIB/file); {WAITS}; test $before = $(cat $OUT_LIB/file)
""")
    using = start()
    using.await_logs("begun")
    project.matrix(lib)
    assert project.run("--no-cache").built == ["lib"]
    (project.store / "areas/caches/gate/open").touch()
    assert using.finish() == 0
    assert project.run().built == []
