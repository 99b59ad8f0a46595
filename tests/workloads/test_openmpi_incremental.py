"""Incremental builds of the real Open MPI tarball, held against clean ones."""

import json
import re
from io import BytesIO
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

import pytest
from elftools.elf.elffile import ELFFile
from openmpi_history import (
    MATRIX,
    ONE_CELL,
    commit_everything,
    git,
    replace_once,
    store_for_builds,
    unpack_release,
)

from linkmatrix.cli import main
from linkmatrix.store import tree

pytestmark = pytest.mark.long

# New in every run, or a lasting store would answer with the clean build that it has.
MARK = f"backport-{uuid4().hex}"
LIBMPI, PLUGIN = "lib/libmpi.so", "lib/openmpi/mca_btl_smcuda.so"

# The source and the header go into different binaries, so that neither's relinking hides a fault
# in the other's, and one clean build can judge both.
BRANCHES = {
    "source-and-header": [
        ("ompi/mpi/c/send.c", '"MPI_Send"', f'"MPI_Send, {MARK}"'),
        ("opal/mca/btl/smcuda/btl_smcuda.h", "(void *) (-2)", "(void *) (-4)"),
    ],
    "makefile": [("ompi/tools/ompi_info/Makefile.am", "$$USER", MARK)],
}


class Built(NamedTuple):
    incremental: bool
    digest: str
    folder: Path
    log: str

    def read(self, file):
        return (self.folder / file).read_bytes()

    def machine_code(self, file):
        return ELFFile(BytesIO(self.read(file))).get_section_by_name(".text").data()


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return store_for_builds(tmp_path_factory)


@pytest.fixture(scope="module")
def repository(tmp_path_factory, store):
    folder = tmp_path_factory.mktemp("tarball") / "ompi"
    unpack_release(folder, store)
    commit_everything(folder)
    for branch, edits in BRANCHES.items():
        git(folder, "switch", "--create", branch, "v5.0.x")
        for file, old, new in edits:
            replace_once(folder / file, old, new)
        git(folder, "commit", "--all", "--signoff", "--message", "Edit\n\nbot:notacherrypick")
    return folder


@pytest.fixture
def backport(repository, store, tmp_path, capfd):
    def built(reports):
        jobs = json.loads(Path(reports, "report.json").read_text())["jobs"]
        (job,) = (job for job in jobs if (job["kind"], job["name"]) == ("build", "openmpi"))
        log = Path(reports, job["log"]).read_text()
        return Built(job["incremental"], job["output"], store.tree(job["output"]), log)

    def run(head, *options):
        """Base's build of Open MPI, and head's."""
        words = ["backport", "--repo", repository, "--base", "v5.0.x", "--head", head, *options]
        words += ["-f", MATRIX, "--profile", "backport", "--where", ONE_CELL]
        words += ["--only", "build", "--allow-review"]  # with no test, no change is `safe`
        status = main(
            [*map(str, words), f"--store={store.root}", f"--reports={tmp_path}", "--json"]
        )
        out, err = capfd.readouterr()
        assert status == 0, out + err
        return [built(json.loads(out)["context"][f"{side}_report"]) for side in ("base", "head")]

    return run


def test_edits_to_a_source_and_a_header_give_the_bytes_of_a_clean_build(backport):
    base, head = backport("source-and-header")
    _, clean = backport("source-and-header", "--no-incremental")
    assert (head.incremental, clean.incremental) == (True, False)
    assert head.digest == clean.digest

    changed = set(tree.entries(head.folder)) - set(tree.entries(base.folder))
    libraries = {(head.folder / file).resolve() for file in (LIBMPI, PLUGIN)}
    assert {(head.folder / entry.path).resolve() for entry in changed} == libraries
    assert MARK.encode() in head.read(LIBMPI)
    assert head.machine_code(PLUGIN) != base.machine_code(PLUGIN)

    compiled = re.findall(r"^ +CC +(\S+)", head.log, re.MULTILINE)
    assert sum("smcuda" in name for name in compiled) > 1
    assert all("smcuda" in name or name.endswith("-send.lo") for name in compiled)


def test_an_edit_to_a_makefile_outdates_what_the_tarball_generated(backport):
    base, head = backport("makefile")
    assert MARK.encode() in head.read("bin/ompi_info")
    assert ["Open MPI autogen" in side.log for side in (base, head)] == [False, True]
