import json
import shlex

import pytest
from docs_examples import DOCS, blocks

from linkmatrix.cli import main

INIT, RUN = (shlex.split(line)[1:] for line in blocks("guides/cmake.md", "sh")[0].splitlines())
ONE_CELL = ("--where", 'cuarch == "sm_90" and cudart == "static"')


@pytest.fixture
def example(in_docker):
    assert main(INIT) == 0
    return in_docker


def edit(project, name, old, new):
    text = (project.folder / name).read_text()
    assert old in text
    project.write(name, text.replace(old, new))


def test_the_page_shows_the_matrix_that_init_writes(example):
    assert blocks("guides/cmake.md", "yaml") == [(example.folder / "matrix.yaml").read_text()]


@pytest.mark.long
def test_the_example_passes_with_its_gpu_test_skipped(example):
    ran = example.run(*RUN[1:])
    assert ran.status == 0, ran.said
    assert {
        (job["name"], job["status"]) for job in ran.report["jobs"] if job["kind"] != "image"
    } == {
        *((name, "passed") for name in ("app", "is-built-as-asked", "needs-no-toolkit", "cpu")),
        ("gpu", "skipped"),
    }
    assert (example.folder / "reports/latest/junit.xml").read_text().count(
        ' name="on-the-host"'
    ) == 2
    assert example.run(*ONE_CELL, "--require", "gpu").status == 3


@pytest.mark.long
def test_each_fault_of_the_page_turns_a_project_in_the_top_folder_red(example):
    for file in (example.folder / "saxpy").iterdir():
        file.rename(example.folder / file.name)
    own_source = "{dir: ., ignore: [/build, /matrix.yaml]}"
    assert f"`{own_source}`" in (DOCS / "guides/cmake.md").read_text()
    edit(example, "matrix.yaml", "{dir: saxpy, ignore: /build}", own_source)
    example.write("build/CMakeCache.txt", "CMAKE_HOME_DIRECTORY:INTERNAL=/elsewhere\n")
    settings = "set(CMAKE_CUDA_ARCHITECTURES 80-real)\nset(CMAKE_CUDA_RUNTIME_LIBRARY Shared)\n"
    settings += 'set(CMAKE_INSTALL_RPATH "")\n'
    edit(example, "CMakeLists.txt", "add_library", settings + "add_library")
    edit(example, "saxpy.cu", "a * x + y", "a * x - y")

    ran = example.run(*ONE_CELL)
    assert (ran.status, ran.job("app")["status"]) == (1, "passed"), ran.said
    assert {found["rule"] for found in ran.job("is-built-as-asked")["findings"]} >= {
        "cuarch",
        "cudart",
    }
    assert "libsaxpy.so" in json.dumps(
        [f for f in ran.job("needs-no-toolkit")["findings"] if f["rule"] == "unresolved-library"]
    )
    assert ran.job("cpu")["status"] == "failed"
    assert "expected 10, not 2" in example.log(ran.job("cpu"))

    edit(example, "matrix.yaml", "-LE gpu", "-L no-such-label")
    ran = example.run(*ONE_CELL)
    assert (ran.built, ran.job("cpu")["status"]) == ([], "failed")
    assert "No tests were found" in example.log(ran.job("cpu"))
