"""The scripts that list and run the cases of Open MPI's suites. None of this needs MPI."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from git_projects import write
from junitparser.xunit2 import JUnitXml
from openmpi_history import MATRIX

WORKLOAD = MATRIX.parent / "workloads/openmpi"


@pytest.fixture
def run_cases(tmp_path):
    """Gives the exit status, and the message of each case: empty if it passed."""
    harness = shutil.copytree(WORKLOAD / "harness", tmp_path / "harness")
    (harness / "left-out").write_text("# a remark\n\nsuite/old/*: it fails on base\n")
    path = f"{harness}:{os.environ['PATH']}"

    def run(cases, **more):
        env = {"PATH": path, "RESULTS": str(tmp_path), "JOBS": "1", **more}
        done = subprocess.run(["run-cases", "suite"], input=cases.encode(), env=env)
        (suite,) = JUnitXml.fromfile(str(tmp_path / "suite.xml"))
        messages = {case.name: "".join(why.message for why in case.result) for case in suite}
        return done.returncode, messages

    return run


def test_a_failure_has_a_name_and_the_other_cases_still_run(run_cases):
    cases = "a: printf '\\033<\\377'; exit 3\nb: false | cat\nc: true\n"
    assert run_cases(cases) == (1, {"a": "exit status 3", "b": "exit status 1", "c": ""})


def test_a_hang_has_a_name_and_leaves_no_rank_behind(run_cases, tmp_path):
    pid = tmp_path / "pid"
    found = run_cases(f"hangs: set -m; sleep 100 & echo $! > {pid}; wait\n", CASE_SECONDS="1")
    assert found == (1, {"hangs": "timed out after 1 s"})
    command = Path("/proc", pid.read_text().strip(), "cmdline")
    assert not command.exists() or not command.read_bytes()


def test_a_few_hangs_end_the_suite(run_cases):
    status, cases = run_cases("".join(f"{n}: sleep 9\n" for n in range(6)), CASE_SECONDS="0")
    assert (status, cases["5"]) == (1, "not tried after 5 cases hung")


def test_a_case_that_is_left_out_is_skipped_with_its_reason(run_cases):
    assert run_cases("old/a: false\nb: true\n") == (0, {"old/a": "it fails on base", "b": ""})


@pytest.mark.parametrize("cases", ["", "old/a: true\n"])
def test_a_suite_in_which_nothing_ran_fails(run_cases, cases):
    assert run_cases(cases)[0] == 1


def test_a_program_must_both_succeed_and_say_so(run_cases):
    programs = {"both": "echo fine", "silent": "true", "crashes": "sh -c 'echo fine; exit 9'"}
    cases = "".join(f"{name}: prints ^fine {program}\n" for name, program in programs.items())
    assert run_cases(cases)[1] == {
        "both": "",
        "silent": "exit status 1",
        "crashes": "exit status 9",
    }


def test_each_built_program_of_mpichs_lists_is_one_case(tmp_path):
    testlist = "# a\n\nsend 2 arg=-n=1\nsend 4\nhuge 1 mem=6.5\nextension 2\n"
    write(tmp_path, {"pt2pt/testlist": testlist, "pt2pt/send": "", "pt2pt/huge": ""})
    listed = subprocess.check_output([WORKLOAD / "harness/mpich-cases", tmp_path], text=True)
    (line,) = listed.splitlines()
    assert line.startswith("pt2pt/send: ")
    assert line.endswith(f"mpirun -n 2 {tmp_path}/pt2pt/send -n=1")


@pytest.mark.parametrize(
    ("lister", "one_sided", "other"),
    [
        (["mpich-cases"], "rma/put", "pt2pt/send"),
        (["mpi4py-cases", "2"], "test_rma/2", "test_p2p/2"),
        (["component-cases", "tcp"], "tcp/rma/test1", "tcp/pt2pt/mprobe"),
    ],
)
def test_only_one_sided_cases_run_without_fast_boxes(run_cases, tmp_path, lister, one_sided, other):
    files = {"rma/testlist": "put 2", "pt2pt/testlist": "send 2", "rma/put": "", "pt2pt/send": ""}
    files |= {"test/test_rma.py": "MPI.Win.Create", "test/test_p2p.py": "MPI.Comm.Send"}
    write(tmp_path, files)
    mpirun = tmp_path / "harness/mpirun"
    mpirun.write_text('#!/bin/sh\necho " No Errors"\ntest "$OMPI_MCA_btl_sm_fbox_max" = 0\n')
    mpirun.chmod(0o755)
    command = [WORKLOAD / "harness" / lister[0], tmp_path, *lister[1:]]
    _, cases = run_cases(subprocess.check_output(command, text=True))
    assert (cases[one_sided], cases[other]) == ("", "exit status 1")


def example_cases(folder, example, tool, says):
    write(folder, {tool: f"#!/bin/sh\necho {says}\n", f"examples/{example}": ""})
    (folder / tool).chmod(0o755)
    env = {"PATH": f"{folder}:{os.environ['PATH']}", "OUT_OPENMPI": str(folder)}
    return subprocess.check_output(WORKLOAD / "harness/example-cases", env=env, text=True)


@pytest.mark.parametrize(
    ("default", "options"),
    [(2**64 - 1, " --mca sshmem_base_start_address 0"), (0, ""), (0xFF000000, "")],
)
def test_only_the_racy_start_address_of_openshmem_is_replaced(tmp_path, default, options):
    says = f"mca:sshmem:base:param:sshmem_base_start_address:value:{default}"
    listed = example_cases(tmp_path, "ring_oshmem", "oshmem_info", says)
    assert listed == f"ring_oshmem: oshrun{options} -n 2 {tmp_path}/examples/ring_oshmem\n"


@pytest.mark.parametrize(("option", "runs"), [("--enable-spc", True), ("--enable-debug", False)])
def test_the_example_of_counters_runs_only_in_a_build_that_has_them(tmp_path, option, runs):
    listed = example_cases(tmp_path, "spc_example", "ompi_info", f"config:cli: {option}")
    assert listed.startswith("spc_example: mpirun") == runs


def test_a_component_that_configure_left_out_stops_the_build(tmp_path):
    lists = "MCA_opal_btl_DSO_SUBDIRS = mca/btl/ofi2\nMCA_ompi_mtl_STATIC_SUBDIRS = mca/mtl/ofi\n"
    write(tmp_path, {"Makefile": f"{lists}MCA_opal_btl_ALL_SUBDIRS = mca/btl/ofi\n"})
    script = WORKLOAD / "recipe/require-components"
    done = subprocess.run([script, "mtl-ofi", "btl-ofi"], cwd=tmp_path, capture_output=True)
    assert (done.returncode, done.stderr) == (1, b"configure succeeded, but left btl-ofi out\n")
