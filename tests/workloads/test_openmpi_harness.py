"""The scripts that judge an Open MPI, shown passing and failing on Debian's, which has no CUDA."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from junitparser.xunit2 import JUnitXml

HARNESS = Path(__file__).parent.parent.parent / "workloads/openmpi/harness"
PROGRAM = """
#include <mpi.h>
int main(int argc, char **argv) {
  int rank, sent = 1, got;
  if (argc > 1) return 0;
  MPI_Init(0, 0);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Sendrecv(&sent, 1, MPI_INT, !rank, 0, &got, 1, MPI_INT, !rank, 0, MPI_COMM_WORLD, 0);
  return MPI_Finalize();
}
"""


@pytest.fixture
def with_debians(images, tmp_path):
    shutil.copytree(HARNESS, tmp_path, dirs_exist_ok=True)
    (tmp_path / "exchange.c").write_text(PROGRAM)
    start = "OUT_OPENMPI=/usr OUT_OPENMPI_HARNESS=$PWD; source ./environment\n"
    start += "mpicc -o exchange exchange.c\n"
    return lambda script: images.run("toolchain", start + script, tmp_path, check=False)


def test_each_transport_is_forced_and_shown_to_be_used(with_debians):
    done = with_debians("for each in sm tcp ucx; do ./mpirun-over $each ./exchange; done")
    assert done.returncode == 0, done.stderr
    for proof in ("Using sm btl", "Using tcp btl", "component ucx selected"):
        assert done.stderr.count(proof) == 2


def test_a_run_that_exits_0_without_using_the_transport_fails(with_debians):
    done = with_debians("./mpirun-over tcp ./exchange silently")
    assert done.returncode == 1
    assert "0 of 2 ranks reported that they used tcp" in done.stderr


def test_a_build_without_cuda_is_not_taken_for_one_with_it(with_debians):
    done = with_debians("./cuda-built-in true")
    assert done.returncode == 1
    assert "built with CUDA support: false; expected: true" in done.stdout


def test_every_result_of_automake_becomes_a_case(tmp_path):
    (tmp_path / "class").mkdir()
    for result in ("PASS", "SKIP", "XFAIL", "FAIL", "XPASS", "ERROR", ""):
        record = tmp_path / f"class/{result or 'cut-short'}.trs"
        record.write_text(f":global-test-result: {result}\n" if result else "")
        record.with_suffix(".log").write_bytes(b"<said> \x1b\xff")
    xml = subprocess.check_output([sys.executable, HARNESS / "automake-junit", tmp_path])
    (suite,) = JUnitXml.fromstring(xml)
    assert [case.name for case in suite if case.is_passed] == ["PASS"]
    assert [case.name for case in suite if case.is_skipped] == ["SKIP", "XFAIL"]
    failed = [case for case in suite if case.is_failure]
    assert [case.name for case in failed] == ["ERROR", "FAIL", "XPASS", "cut-short"]
    assert failed[0].result[0].text.startswith("<said>")
