"""`nox -s gpu`, as far as a machine with no GPU can take it."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from gpu_answers import gpus, nvidia_smi

from linkmatrix.plan.planner import make_plan
from linkmatrix.report.json import load_run
from linkmatrix.spec.matrix import load

REPOSITORY = Path(__file__).parents[2]
GPU = REPOSITORY / "workloads/gpu"


def program(folder, name, text):
    folder.mkdir(exist_ok=True)
    (folder / name).write_text(text)
    (folder / name).chmod(0o755)
    return {**os.environ, "PATH": f"{folder}:{os.environ['PATH']}"}


def session(checkout, *words, env=None):
    command = [sys.executable, "-m", "nox", "-s", "gpu", "--", *words]
    return subprocess.run(command, cwd=checkout, env=env, capture_output=True, text=True)


def test_without_a_kit_the_session_says_how_to_make_one(tmp_path):
    for name in ("matrix.yaml", "noxfile.py"):
        shutil.copy(REPOSITORY / name, tmp_path)
    done = session(tmp_path)
    assert (done.returncode, "nox -s gpu -- build" in done.stderr) == (1, True)


def test_one_test_runs_alone_with_a_python_and_a_driver_that_need_the_library_path(tmp_path):
    """The kit and `verdicts.py` are stand-ins."""
    shutil.copytree(GPU, tmp_path / "workloads/gpu", ignore=shutil.ignore_patterns("built"))
    for name in ("matrix.yaml", "noxfile.py"):
        shutil.copy(REPOSITORY / name, tmp_path)
    harness, kit = tmp_path / "workloads/gpu/harness", tmp_path / "workloads/gpu/built/kit"
    (kit / "tools").mkdir(parents=True)
    (kit / "tools/environment").write_text("describe-gpu() { echo sm_90 13.0; }")
    (tmp_path / "libcuda.so.1").touch()
    (harness / "verdicts.py").write_text(
        "import os, linkmatrix\n"
        "print('1..1\\nok 1 -', os.environ['LD_LIBRARY_PATH'], os.environ['DRIVER_PATH'])"
    )
    env = program(tmp_path / "bin", "nvidia-smi", nvidia_smi(gpus("H200")))
    env["LD_LIBRARY_PATH"] = f"/python:{tmp_path}"
    done = session(tmp_path, "--job=verdicts", f"--store={tmp_path}/store", env=env)
    assert done.returncode == 0, done.stdout + done.stderr
    cases = {case.name for job in load_run(tmp_path / "reports/latest").jobs for case in job.cases}
    assert cases == {f"/python:{tmp_path} {tmp_path}"}


def test_the_manual_lists_each_test_and_all_but_one_need_a_gpu():
    plan = make_plan(load(GPU / "acceptance.yaml"))
    listed = re.findall(r"^\| `([\w-]+)` \|", (GPU / "README.md").read_text(), re.MULTILINE)
    assert {job.name for job in plan.jobs} == set(listed)
    assert [job.name for job in plan.jobs if not job.requires] == ["starts"]
    assert not plan.warnings


def test_the_ratio_is_of_the_largest_size(tmp_path):
    env = program(tmp_path / "bin", "device-copy", "#!/bin/sh\ntest $1 = 134217728 && echo 800.0")
    pingpong = ["sh", "-c", 'echo 64 2.0 30.0; echo "$2" 9.0 600.0', "pingpong"]
    command = [GPU / "harness/beside-a-device-copy", *pingpong]
    said = subprocess.check_output(command, env=env | {"RESULTS": str(tmp_path)}, text=True)
    jobs = {job.name: job.spec for job in make_plan(load(GPU / "acceptance.yaml")).jobs}
    metric = jobs["cuda-layer"].metrics["of-a-device-copy"]
    assert re.findall(metric.pattern, said, re.MULTILINE) == ["0.75"]


@pytest.mark.long
def test_the_kit_starts_here_and_every_other_test_gets_as_far_as_the_driver(tmp_path):
    checkout = tmp_path / "checkout"
    shutil.copytree(REPOSITORY, checkout, ignore=shutil.ignore_patterns(".*", "reports", "built"))
    store = os.environ.get("OPENMPI_TEST_STORE", tmp_path / "store")
    built = session(checkout, "build", "--store", store)
    assert built.returncode == 0, built.stderr

    def results(env):
        assert session(checkout, "--store", tmp_path / "site", env=env).returncode == 1
        jobs = {job.id: job for job in load_run(checkout / "reports/latest").jobs}
        assert jobs.pop("test:starts").status == "passed"
        return jobs.values()

    assert {job.status for job in results(None)} == {"skipped"}
    no_driver = "driver version is insufficient|InsufficientDriver|libcuda.so.1: cannot open"
    for job in results(program(tmp_path / "bin", "nvidia-smi", nvidia_smi(gpus("H200")))):
        assert job.status == "failed"
        assert re.search(no_driver, (checkout / "reports/latest" / job.log).read_text()), job.id
