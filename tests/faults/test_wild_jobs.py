"""Jobs that print too much, use too much memory, or leave what is hard to remove."""

import pytest
from docker import APIClient

from linkmatrix.cli import main

# The kernel's own `maxrss` would count the test's process too, from before the exec.
MEASURED = """
import sys
from linkmatrix.cli import main
status = main(sys.argv[1:])
print(*(line for line in open("/proc/self/status") if line.startswith("VmHWM")))
sys.exit(status)
"""
MOST_MIB = 200


def peak_mib(run):
    return int(run.said.split()[-2]) / 1024


def test_a_gigabyte_on_one_line_of_invalid_utf8_takes_bounded_memory_and_disk(
    on_each_engine, start
):
    on_each_engine.matrix(r"""
        tests:
          it:
            image: base
            memory: 64m
            run: |
              head -c 1M /dev/zero | tr '\0' '\377' > junk
              echo first words; cat $(yes junk | head -1000); echo; echo last words; exit 7
        known_failures: [{job: it, match: never said, reason: its whole log is searched}]
        """)
    run = start(python=("-c", MEASURED))
    assert run.finish() == 1
    status, reason = run.jobs()["it"]
    assert (status, reason.split(";")[0]) == ("failed", "exit status 7")
    assert peak_mib(run) < MOST_MIB
    reports = on_each_engine.folder / "reports/latest"
    (log,) = reports.glob("logs/test-it*")
    kept = log.read_bytes()
    log.unlink()
    assert len(kept) < 65 << 20
    assert kept.startswith(b"first words\n")
    assert b"bytes left out" in kept
    assert b"last words" in kept[-1000:]
    assert "last words" in run.said
    assert max(file.stat().st_size for file in reports.glob("*.*")) < 4 << 20


def test_a_process_killed_for_memory_fails_a_build_whose_script_goes_on(in_docker):
    in_docker.matrix("""
        builds: {it: {image: base, memory: 32m, run: 'tail /dev/zero > $OUT/f || true; sleep 1'}}
        """)
    it = in_docker.run().job("it")
    assert (it["status"], it["reason"]) == (
        "failed",
        "killed for using more than its 32 MiB of memory",
    )


def test_a_job_killed_for_the_machines_memory_is_an_error(in_docker, monkeypatch):
    real = APIClient.info
    monkeypatch.setattr(APIClient, "info", lambda api: real(api) | {"MemTotal": 64 << 20})
    in_docker.matrix("""
        tests: {it: {image: base, run: 'tail /dev/zero || { sleep 1; false; }'}}
        known_failures: [{job: it, match: killed, reason: excused}]
        """)
    ran = in_docker.run()
    reason = "killed because the machine has too little memory"
    assert (ran.status, ran.job("it")["status"], ran.job("it")["reason"]) == (3, "error", reason)


@pytest.mark.parametrize(("ending", "status"), [("true", "passed"), ("false", "failed")])
def test_folders_nested_without_end_in_the_work_tree_change_no_status(project, ending, status):
    deep = "d/" * 1200
    project.matrix(f"builds: {{it: {{run: 'mkdir -p {deep}{deep}; {ending}'}}}}")
    assert [project.run().job("it")["status"] for _ in range(2)] == [status] * 2
    assert not list(project.store.glob("scratch/*"))
    assert main(["gc", "--all", "--store", str(project.store)]) == 0
    assert not list(project.store.glob("areas/*/*"))
