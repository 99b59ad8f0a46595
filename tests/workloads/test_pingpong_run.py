"""The command line, the reports and dying ranks, on the tcp layer and the host's compiler."""

import contextlib
import os
import re
import signal
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest
from docs_examples import DOCS, blocks
from pingpong_runs import WORKLOAD_TESTS, copy_source

ENDLESS = ("--milliseconds", "600000")


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    tree = copy_source(tmp_path_factory.mktemp("tcp") / "pingpong")
    subprocess.run(["make", "-j2", "HAVE_MPI=0", "HAVE_TCP=1"], cwd=tree, check=True)
    return tree / "build/pingpong"


@pytest.fixture
def junit(tmp_path):
    """Green at first, as an earlier run would have left it."""
    path = tmp_path / "junit.xml"
    path.write_text('<testsuite><testcase name="earlier"/></testsuite>')
    return path


def run(program, *words, **keywords):
    return subprocess.run(
        [program, *words], capture_output=True, text=True, errors="replace", timeout=120, **keywords
    )


@contextlib.contextmanager
def started(program, *words):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([program, *words], text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def listening_address(process):
    return "127.0.0.1:" + process.stderr.readline().split()[-1]


def second_rank(process):
    assert process.stdout.readline().startswith("#")
    return int(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text())


def problems(junit):
    cases = ElementTree.parse(junit).iter("testcase")
    return {case.get("name"): part.get("message") for case in cases for part in case if part.attrib}


def test_the_default_run_has_a_line_and_a_case_for_each_size_up_to_4_mb(program, junit):
    done = run(program, "--junit", junit, "--milliseconds", "2")
    assert (done.returncode, done.stderr) == (0, "")
    lines = done.stdout.splitlines()
    assert lines[1] == blocks("../workloads/pingpong/README.md", "text")[0].splitlines()[1]
    rows = [line.split() for line in lines if not line.startswith("#")]
    assert [int(size) for size, _, _ in rows] == [2**power for power in range(23)]
    assert all(float(latency) > 0 and float(bandwidth) > 0 for _, latency, bandwidth in rows)
    names = [case.get("name") for case in ElementTree.parse(junit).iter("testcase")]
    assert names == [f"{size} bytes" for size, _, _ in rows]
    assert problems(junit) == {}


def test_iterations_and_window_decide_how_many_messages_are_verified(program, junit):
    run(program, "--junit", junit, "--min-size=3", "--max-size=5", "--iterations=10", "--window=4")
    warm_ups, round_trips, windows = 2 + 2, 10 * 2, 10 * (4 + 1)
    assert re.findall(r"(\d+) messages", junit.read_text()) == [
        str(warm_ups + round_trips + windows)
    ]


def test_a_message_larger_than_the_usual_buffer_is_verified_to_its_last_byte(program, junit):
    run(program, "--junit", junit, "--min-size=17M", "--max-size=17m", "--corrupt=17M")
    assert f"offset {(17 << 20) - 1} of message 0" in problems(junit)[f"{17 << 20} bytes"]


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["--max-size", "0"], 2, "from 1 to 1G"),
        (["--max-size", "2G"], 2, "from 1 to 1G"),
        (["--max-size", "-4"], 2, "from 1 to 1G"),
        (["--max-size", "1.5M"], 2, "not '1.5M'"),
        (["--min-size", "8M"], 2, "above --max-size"),
        (["--iterations", "9" * 30], 2, "from 1 to 1000000"),
        (["--window", "1025"], 2, "from 1 to 1024"),
        (["--gid-index", "256"], 2, "from 0 to 255"),
        (["--gid-index", "0"], 2, "belongs to --layer ibverbs"),
        (["--corrupt", "3"], 2, "not one of the measured sizes"),
        (["--fault", "stale"], 2, "--fault needs --corrupt"),
        (["--sizes"], 2, "'--sizes' is not an option"),
        (["tcp"], 2, "'tcp' is not an option"),
        (["--layer"], 2, "--layer needs a value"),
        (["--layer", "mpi"], 1, "no layer 'mpi'; it has: tcp"),
        (["--layer", '<a b="&">'], 1, "no layer '<a b=\"&\">'"),
        (["--layer", b"\x1b\xff"], 1, "this build has no layer"),
        (["--memory", "cuda"], 1, "only host memory"),
        (["--listen", "7471"], 1, "is not HOST:PORT"),
        (["--listen", "127.0.0.1:65536"], 1, "is not HOST:PORT"),
    ],
)
def test_bad_input_is_named_and_replaces_a_green_file(program, junit, words, status, message):
    done = run(program, "--junit", junit, *words)
    assert (done.returncode, done.stdout) == (status, "")
    assert message in done.stderr
    assert message in problems(junit)["run"]


def test_a_report_that_cannot_be_written_fails_the_run(program, tmp_path):
    done = run(program, "--junit", tmp_path / "absent/junit.xml")
    assert done.returncode == 1
    assert "cannot write" in done.stderr


def test_a_build_without_mpi_refuses_to_run_twice_under_a_launcher(program):
    done = run(program, env={"OMPI_COMM_WORLD_RANK": "0"})
    assert done.returncode == 1
    assert "this build has no MPI" in done.stderr


def test_the_manual_and_the_help_name_the_same_options(program):
    table = re.findall(
        r"^\| `--.*", (DOCS / "../workloads/pingpong/README.md").read_text(), re.MULTILINE
    )
    option = re.compile(r"--[a-z][a-z-]+")
    assert set(option.findall(run(program, "--help").stdout)) == set(option.findall(str(table)))


def test_the_second_rank_inherits_no_lock_that_a_library_thread_holds(program, tmp_path):
    library = tmp_path / "held_lock.so"
    source = WORKLOAD_TESTS / "stand-ins/held_lock.c"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source], check=True)
    done = run(program, "--max-size", "1", "--iterations", "1", env={"LD_PRELOAD": str(library)})
    assert (done.returncode, done.stderr) == (0, "")


def test_a_killed_second_rank_fails_the_run(program, junit):
    with started(program, "--junit", junit, *ENDLESS) as first:
        os.kill(second_rank(first), signal.SIGKILL)
        assert first.wait(60) == 1
    assert "the other rank has gone" in problems(junit)["run"]


def test_a_frozen_second_rank_times_out_and_is_not_left_behind(program, junit):
    with started(program, "--junit", junit, "--timeout", "2", *ENDLESS) as first:
        os.kill(second_rank(first), signal.SIGSTOP)
        # The pipes close only when both ranks have ended.
        _, errors = first.communicate(timeout=60)
    assert first.returncode == 1
    assert "no progress for 2 s (--timeout) while moving a batch" in errors
    assert "timed out" in problems(junit)["run"]


def test_a_killed_first_rank_leaves_an_error(program, junit):
    with started(program, "--junit", junit, *ENDLESS) as first:
        second_rank(first)
        first.kill()
        first.communicate(timeout=60)
    assert "killed" in problems(junit)["run"]


def test_a_rank_that_nobody_joins_times_out(program, junit):
    done = run(program, "--listen", "127.0.0.1:0", "--timeout", "1", "--junit", junit)
    assert done.returncode == 1
    assert "while meeting the other rank" in done.stderr
    assert list(problems(junit)) == ["run"]


@pytest.mark.parametrize(("words", "status"), [([], 0), (["--corrupt", "2"], 1)])
def test_ranks_started_apart_both_exit_with_the_verdict(program, words, status):
    with started(
        program, "--listen=127.0.0.1:0", "--max-size=4", "--iterations=2", *words
    ) as first:
        second = run(program, "--connect", listening_address(first))
        assert (first.wait(60), second.returncode, second.stdout) == (status, status, "")
