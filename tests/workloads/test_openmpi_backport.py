"""Backports of the real Open MPI. Two builds serve all of them, each with autogen.pl."""

import json

import pytest
from openmpi_history import MATRIX, ONE_CELL, make_history, store_for_builds

from linkmatrix.cli import main

pytestmark = pytest.mark.long

CELL_ID = "mode=dso,cuda=12.9,libcuda=named,ucx=none,app=pingpong,layer=sm"


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return store_for_builds(tmp_path_factory)


@pytest.fixture(scope="module")
def history(tmp_path_factory, store):
    repository = tmp_path_factory.mktemp("history") / "ompi"
    return repository, make_history(repository, store)


@pytest.fixture
def linkmatrix(history, store, tmp_path, capfd):
    def run(*words):
        places = ["--repo", history[0], "-f", MATRIX, "--store", store.root, "--reports", tmp_path]
        status = main([*words, *map(str, places), "--profile", "backport", "--json"])
        out, err = capfd.readouterr()
        assert out, err
        return status, json.loads(out)

    return run


def test_a_docs_only_backport_passes_and_rebuilds_no_library(linkmatrix):
    status, found = linkmatrix(
        *("backport", "--base", "v5.0.x", "--head", "docs-only", "--upstream", "main"),
        *("--where", f'({ONE_CELL}) or matrix == "openmpi-docs"'),
    )
    assert (status, found["verdict"]) == (0, "safe"), found
    builds = {build["name"]: build["state"] for build in found["builds"]}
    assert builds.pop("openmpi-docs") != "reused"
    assert builds["openmpi"] == "reused"
    assert set(builds.values()) == {"reused"}


def test_libcudart_in_libmpi_is_a_regression_with_library_and_cell(linkmatrix, tmp_path):
    status, found = linkmatrix(
        *("backport", "--base", "v5.0.x", "--head", "leaks-cudart", "--upstream", "main"),
        *("--where", ONE_CELL, "--only", "check"),
    )
    assert (status, found["verdict"]) == (1, "unsafe")
    assert [commit["findings"] for commit in found["commits"]] == [[]] * 8
    (leak,) = (each for each in found["regressions"] if each["name"] == "openmpi-needs-no-cudart")
    assert any("lib/libmpi.so" in line and "libcudart.so.12" in line for line in leak["details"])
    assert [cell.endswith(CELL_ID) for cell in leak["cells"]] == [True]
    (libmpi,) = (each for each in found["abi"] if "libmpi.so" in each["file"])
    assert libmpi["new_needed"] == ["libcudart.so.12"]
    page = (tmp_path / "latest/backport.md").read_text()
    assert all(word in page for word in ("libmpi.so", "libcudart.so.12", "mode=dso"))


def test_bisect_finds_the_commit_among_eight(linkmatrix, history):
    status, found = linkmatrix(
        *("bisect", "--good", "v5.0.x", "--bad", "leaks-cudart"),
        *("--where", ONE_CELL, "--only", "check"),
    )
    assert (status, found["first_bad"]) == (0, history[1])
