"""The JNI workload through matrix.yaml: its link checks and a real JVM must agree."""

import json
import os
import subprocess

import pytest
from docs_examples import blocks
from workload_variants import REPOSITORY, Variant

from linkmatrix.cli import main


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    store = tmp_path_factory.mktemp("store")

    def run(broken, cuda="12.9"):
        folder = tmp_path_factory.mktemp("jni")
        return Variant("jni", "jni-native", broken, folder, store, "--where", f'cuda == "{cuda}"')

    return run


@pytest.mark.parametrize("cuda", ["12.9", pytest.param("13.2", marks=pytest.mark.long)])
def test_a_jvm_with_no_cuda_loads_and_calls_the_healthy_jar(run, cuda):
    ran = run("", cuda)
    assert (ran.status, ran.failed) == (0, set())
    assert ran.findings("jni-library") == ran.findings("jni-stub") == {}
    for line in blocks("../workloads/jni/README.md", "text")[0].splitlines():
        assert line in ran.log("jni-without-cuda")


@pytest.mark.parametrize(
    ("broken", "rules", "in_the_jvm"),
    [
        (
            "no-whole-archive",
            {"require-exports", "cudart", "cuarch", "runs-on"},
            "UnsatisfiedLinkError: 'java.lang.String workload.Vectors.gpuStatus()'",
        ),
        pytest.param(
            "hidden-exports",
            {"require-exports"},
            "UnsatisfiedLinkError: 'java.lang.String workload.Vectors.gpuStatus()'",
            marks=pytest.mark.long,
        ),
        (
            "shared-runtime",
            {"cudart", "forbid-needed", "unresolved-library"},
            "libcudart.so.12: cannot open shared object file",
        ),
        pytest.param(
            "underlinked",
            {"undefined-symbol"},
            "undefined symbol: _Z11sum_on_hostPKxi",
            marks=pytest.mark.long,
        ),
    ],
    ids=["no-whole-archive", "hidden-exports", "shared-runtime", "underlinked"],
)
def test_a_broken_variant_builds_is_caught_and_fails_in_the_jvm(run, broken, rules, in_the_jvm):
    ran = run(broken)
    assert ran.status == 1
    assert ran.jobs["jni"]["status"] == "passed"
    assert {"jni-library", "jni-without-cuda"} <= ran.failed
    assert set(ran.findings("jni-library")) == rules
    assert in_the_jvm in ran.log("jni-without-cuda")


@pytest.mark.parametrize("command", blocks("../workloads/jni/README.md", "sh")[0].splitlines())
def test_each_documented_command_selects_its_own_workload(command, capsys, monkeypatch):
    """Planned here, and run by the tests of each workload."""
    monkeypatch.chdir(REPOSITORY)
    options = command.removeprefix("linkmatrix run ").split()
    assert main(["plan", "--json", *options]) == 0
    jobs = json.loads(capsys.readouterr().out)["jobs"]
    assert {job["name"].split("-")[0] for job in jobs if job["kind"] != "image"} == {options[-1]}


def test_without_java_home_the_headers_come_from_the_jdk_on_the_path(tmp_path):
    """The host engine gives a job no JAVA_HOME."""
    javac = tmp_path / "jdk/bin/javac"
    javac.parent.mkdir(parents=True)
    javac.touch(mode=0o755)
    (tmp_path / "javac").symlink_to(javac)
    commands = subprocess.check_output(
        ["make", "--dry-run", "classes"],
        cwd=REPOSITORY / "workloads/jni",
        env={"PATH": f"{tmp_path}:{os.environ['PATH']}"},
        text=True,
    )
    assert f'"{tmp_path}/jdk/include/jni.h"' in commands
