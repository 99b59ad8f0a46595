"""A small tmpfs, in a mount namespace of the test's own, fills up."""

import json
import re
import zipfile
from pathlib import Path

import docker
import pytest
from private_hosts import Engine, Machine

from linkmatrix.store.tree import file_digest

EXCUSED = "known_failures: [{job: it, match: exit status, reason: excused, strict: false}]"
FILLS = {
    "and says so": "head -c 20M /dev/zero > $OUT/large",
    "in silence": "head -c 20M /dev/zero > large 2>/dev/null",
    "and frees it, as a compiler does": "head -c 20M /dev/zero > large || { rm large; false; }",
    "and exits 0": "head -c 20M /dev/zero > large || true; echo lost > $OUT/file || true",
    "with empty files": "for n in {1..3000}; do : 2>/dev/null > $n; done",
}


def small(folder, size="8m"):
    folder.mkdir(exist_ok=True)
    return f"mount -t tmpfs -o size={size},nr_inodes=2000 none {folder}"


def inside(machine, project):
    return [
        "nsenter",
        "--mount",
        "--pid",
        "--target",
        machine.processes[0],
        f"--wdns={project.folder}",
    ]


def seen(machine, path):
    return Path(f"/proc/{machine.processes[0]}/root{path}")


@pytest.fixture
def on_small(project):
    """Gives a machine on which that folder is small."""
    with Machine() as machine:

        def boot(folder):
            machine.boot(f"{small(folder)}; touch ready; exec sleep infinity")
            machine.await_service((machine.folder / "ready").exists)
            return machine

        yield boot


def assert_full(run, name="it"):
    assert run.finish() == 3, run.said
    status, reason = run.jobs()[name]
    assert status == "error"
    assert re.search("disk is full|No space left on device|no room", reason)


@pytest.mark.parametrize("how", FILLS)
def test_a_build_that_fills_the_store_is_an_error_and_is_not_kept(project, on_small, start, how):
    machine = on_small(project.store)
    project.matrix(f"builds: {{it: {{run: {json.dumps(FILLS[how])}}}}}\n{EXCUSED}")
    assert_full(start(within=inside(machine, project)))
    assert not [
        path
        for path in seen(machine, project.store).rglob("*")
        if path.name in ("large", "file", "1")
    ]


def test_a_test_whose_junit_is_cut_short_is_an_error(project, on_small, start):
    machine = on_small(project.store)
    project.matrix("""
        tests:
          it:
            junit: '*.xml'
            run: head -c 20M /dev/zero > large || true; echo '<testsuite/>' > $RESULTS/a.xml || true
        """)
    assert_full(start(within=inside(machine, project)))


def test_a_check_with_no_room_to_unpack_a_jar_is_an_error(project, on_small, start):
    machine = on_small(project.store)
    with zipfile.ZipFile(project.folder / "a.jar", "w", zipfile.ZIP_DEFLATED) as jar:
        jar.writestr("liba.so", Path("/usr/bin/true").read_bytes() + bytes(20 << 20))
    project.matrix(f"""
        builds: {{jar: {{run: cp {project.folder}/a.jar $OUT}}}}
        checks: {{it: {{build: jar}}}}
        """)
    assert_full(start(within=inside(machine, project)))


def test_a_source_with_no_room_is_not_bad_input(project, on_small, start):
    machine = on_small(project.store)
    (project.folder / "a.tar").write_bytes(bytes(20 << 20))
    source = f"{{url: a.tar, sha256: {file_digest(project.folder / 'a.tar')}}}"
    project.matrix(f"builds: {{it: {{source: {source}, run: 'true'}}}}")
    assert_full(start(within=inside(machine, project)))


def test_a_job_that_only_speaks_of_a_full_disk_has_failed(on_each_engine):
    on_each_engine.matrix("tests: {it: {image: base, run: 'echo text > /dev/full'}}")
    it = on_each_engine.run().job("it")
    assert "No space left on device" in on_each_engine.log(it)
    assert (it["status"], it["reason"]) == ("failed", "exit status 1")


def test_a_store_that_is_full_already_serves_again_once_it_has_room(
    project, chain, on_small, start
):
    machine = on_small(project.store)
    assert start(within=inside(machine, project)).finish() == 0
    project.write("code/new", "")
    filler = seen(machine, project.store / "filler")
    with pytest.raises(OSError, match="No space"):
        filler.write_bytes(bytes(9 << 20))
    assert_full(start(within=inside(machine, project)), "lib")
    filler.unlink()
    assert start(within=inside(machine, project)).finish() == 0


@pytest.mark.parametrize("script", ["head -c 20M /dev/zero", "head -c 20M /dev/zero > $RESULTS/f"])
def test_a_job_that_fills_the_reports_leaves_room_for_them(project, on_small, start, script):
    machine = on_small(project.folder / "reports")
    project.matrix(f"tests: {{it: {{run: '{script}'}}, next: {{run: echo fine}}}}")
    assert start("-j", "1", within=inside(machine, project)).finish() == 3
    report = seen(machine, project.folder / "reports/latest/report.json")
    it, following = json.loads(report.read_text())["jobs"]
    assert (it["status"], following["status"]) == ("error", "passed")
    assert "No space left on device" in it["reason"]


def test_when_no_report_can_be_written_latest_is_not_an_older_green_run(project, on_small, start):
    machine = on_small(project.folder / "reports")
    reports = seen(machine, project.folder / "reports")
    project.matrix("tests: {it: {run: 'true'}}")
    assert start(within=inside(machine, project)).finish() == 0
    with pytest.raises(OSError, match="No space"):
        (reports / "filler").write_bytes(bytes(9 << 20))
    run = start(within=inside(machine, project))
    assert (run.finish(), "No space left on device" in run.said) == (3, True)
    assert not (reports / "latest/report.json").exists()


def test_in_a_container_the_stores_disk_and_the_engines_own_count(
    in_docker, start, images, monkeypatch
):
    project, base = in_docker, images.id("base")
    project.HEAD = f"version: 1\nimages: {{base: {{ref: '{base}'}}}}\n"
    project.matrix("""
        builds:
          it: {image: base, run: 'head -c 20M /dev/zero > $OUT/large'}
          tmp: {image: base, run: 'head -c 1G /dev/zero > /tmp/f || { rm /tmp/f; false; }'}
        """)
    with Engine(hidden="/mnt") as engine:
        (engine.folder / "data").mkdir()
        engine.mounts += f"; {small(project.store)}; mount -t tmpfs -o size=400m none data"
        list(engine.start_docker().api.load_image(docker.from_env().api.get_image(base)))
        monkeypatch.setenv("DOCKER_HOST", engine.address)
        run = start("-j", "1", within=inside(engine, project))
        assert_full(run)
        assert run.jobs()["tmp"] == run.jobs()["it"]
        assert engine.api.containers(all=True) == []
