"""The guide's examples, and its three scenes in Docker with the real CUDA runtime."""

import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from docs_examples import blocks
from small_library import MAKEFILE, SOURCE, pick

LEAK = "LIBS = -Wl,--no-as-needed -L/usr/local/cuda/lib64 -lcudart\n"
SIDES = ("--repo=../project", "--base=v1.x", "--head=pr", "--upstream=main")


@pytest.fixture
def matrix(library):
    (text,) = blocks("guides/backports.md", "yaml")
    Path("matrix.yaml").write_text(text)
    return yaml.safe_load(text)


@pytest.fixture
def in_cuda_image(matrix, images):
    matrix["images"] = {"cuda": {"ref": images.id("cuda")}}
    for build in matrix["builds"].values():
        build |= {"image": "cuda", "memory": "1g"}
    Path("matrix.yaml").write_text(yaml.safe_dump(matrix))


def test_the_commands_of_the_guide_pass(library, matrix, cli):
    library.git("branch", "-m", "pr-branch")
    pick(library, {"docs/index.rst": "Better\n"})
    library.git("switch", "-c", "broken-branch")
    library.commit({"small.c": "not C"})
    _, *commands = "".join(blocks("guides/backports.md", "sh")).splitlines()
    for command in commands:
        answer = cli(*shlex.split(command)[1:])
        assert answer.status == 0, answer


def test_the_first_example_runs_the_backport_profile_through_nox(library, matrix):
    library.git("branch", "-m", "v1.x", "v5.0.x")
    library.git("branch", "-m", "pr-branch")
    pick(library, {"small.c": SOURCE.replace("twice", "renamed")})
    matrix["profiles"] = {"backport": {"axes": {"mode": ["dso"]}}}
    Path("matrix.yaml").write_text(yaml.safe_dump(matrix))
    Path("noxfile.py").write_text("from linkmatrix.sessions import register\nregister()\n")
    example = blocks("guides/backports.md", "sh")[0].replace("~/ompi", "../project")
    command = [sys.executable, "-m", *shlex.split(example), "--engine=host"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1, done.stderr
    assert "Validated 1 of 1 cell." in done.stdout and "no longer exports twice" in done.stdout
    assert done.stdout == Path("reports/latest/backport.md").read_text()


def test_a_docs_only_backport_passes_with_no_rebuild(library, in_cuda_image, cli):
    pick(library, {"docs/index.rst": "Better\n", "docs/new/page.rst": "New\n"})
    answer = cli("backport", *SIDES)
    assert (answer.status, answer.out.splitlines()[0]) == (0, "## ✅ Safe to merge")
    assert "No shared library was rebuilt." in answer.out
    assert "does not reach them: `library` (2 jobs)\n- Built for head: `manual`" in answer.out
    assert answer.out == Path("reports/latest/backport.md").read_text()


def test_linking_cudart_is_a_regression_with_library_and_cell_named(library, in_cuda_image, cli):
    pick(library, {"Makefile": LEAK + MAKEFILE})
    answer = cli("backport", *SIDES)
    assert answer.status == 1
    assert answer.out.startswith(blocks("guides/backports.md", "text")[0])
    regressions = answer.out.split("###")[1]
    assert "libsmall.so.1.0" in regressions and "libcudart.so.12" in regressions


def test_bisect_finds_that_commit_among_eight(library, in_cuda_image, cli):
    changes = [{"small.c": f"{SOURCE}// {n}\n"} for n in range(8)]
    changes[4] = {"Makefile": LEAK + MAKEFILE}
    commits = [library.commit(files) for files in changes]
    answer = cli("bisect", "--repo=../project", "--good=v1.x", "--bad=pr", "--json")
    assert (answer.status, answer["first_bad"], answer["cell"]["id"]) == (0, commits[4], "mode=dso")
