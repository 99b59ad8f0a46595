"""Which edits to Open MPI build incrementally, and which make its generated files anew."""

import os
import subprocess

import pytest
from openmpi_history import MATRIX, openmpi_build

from linkmatrix.sources.ignore import Ignore
from linkmatrix.store import tree

REGENERATE = MATRIX.parent / "workloads/openmpi/recipe/regenerate-openmpi"
PMIX = "3rd-party/openpmix"
DICTIONARY = f"{PMIX}/src/include/pmix_dictionary.c"

LEFT_TO_MAKE = ["ompi/mpi/c/send.c", "opal/mca/btl/sm/btl_sm_fifo.h", "test/class/opal_list.c"]
READ_BY_A_GENERATOR = [
    "VERSION",
    "configure.ac",
    "config/opal_check_cuda.m4",
    "ompi/Makefile.am",
    "ompi/mca/pml/base/Makefile.include",
    "ompi/mca/pml/ob1/.opal_ignore",
    "opal/util/show_help_lex.l",
    f"{PMIX}/include/pmix_common.h.in",
    f"{PMIX}/src/util/pmix_error.h",
]
BEYOND_MAKE = [
    "opal/include/opal/opal_portable_platform_real.h",  # read by configure
    "opal/include/opal/frameworks.h",  # written by autogen.pl
    "opal/util/show_help_lex.c",  # written by flex
    "3rd-party/treematch/tm_tree.c",  # its library is no prerequisite of the component
    "3rd-party/romio341/mpl/src/str/mpl_str.c",
]


def test_only_files_whose_every_reader_make_knows_build_incrementally():
    globs = Ignore(openmpi_build().incremental)
    files = [*LEFT_TO_MAKE, *READ_BY_A_GENERATOR, *BEYOND_MAKE, "ompi/mpi/c/send.c.in"]
    makefiles = [file for file in files if "Makefile" in file]
    assert [file for file in files if globs.covers(file)] == [*LEFT_TO_MAKE, *makefiles, files[-1]]


@pytest.fixture
def tarball(tmp_path):
    """A source whose autogen.pl only says that it ran."""
    folder = tmp_path / "ompi"
    for file in ("configure", DICTIONARY, *LEFT_TO_MAKE, *READ_BY_A_GENERATOR):
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / file).touch()
    (folder / "autogen.pl").write_text("#!/bin/sh\necho regenerated\n")
    (folder / "autogen.pl").chmod(0o755)
    for _, item in tree.walk(folder):
        os.utime(item, (tree.SOURCE_DATE_EPOCH, tree.SOURCE_DATE_EPOCH))
    return folder


def said_by(script, folder):
    env = {**os.environ, "JOBS": "1"}
    return subprocess.check_output(["bash", script], cwd=folder, env=env, text=True).split()


@pytest.fixture
def knowing_it(tarball, tmp_path):
    """The script, with the tarball among its releases."""
    *_, fingerprint, _ = said_by(REGENERATE, tarball)
    script = tmp_path / "regenerate"
    (tmp_path / "autogen").symlink_to(REGENERATE.with_name("autogen"))
    script.write_text(REGENERATE.read_text().replace("releases=(", f"releases=( {fingerprint}"))
    return script


def test_an_unknown_source_keeps_nothing_that_may_be_stale(tarball):
    assert "regenerated" in said_by(REGENERATE, tarball)
    assert not (tarball / DICTIONARY).exists()
    assert (tarball / "opal/util/show_help_lex.l").stat().st_mtime > tree.SOURCE_DATE_EPOCH


@pytest.mark.parametrize("edited", [*LEFT_TO_MAKE, *READ_BY_A_GENERATOR])
def test_a_release_is_built_as_shipped_until_a_generators_input_changes(
    tarball, knowing_it, edited
):
    (tarball / edited).write_text("edited")
    assert ("regenerated" in said_by(knowing_it, tarball)) == (edited in READ_BY_A_GENERATOR)


def test_a_release_with_no_configure_gets_one(tarball, knowing_it):
    (tarball / "configure").unlink()
    assert "regenerated" in said_by(knowing_it, tarball)


def test_a_checkouts_autogen_finds_no_sign_of_a_repository_to_ask_git_about(tarball):
    """PRRTE's runs `git submodule status` wherever it finds a .gitmodules."""
    (tarball / "3rd-party/prrte").mkdir()
    (tarball / "3rd-party/prrte/.gitmodules").touch()
    autogen = "cd 3rd-party/prrte; test ! -f .gitmodules || git submodule status; echo regenerated"
    (tarball / "autogen.pl").write_text(f"#!/bin/sh -e\n{autogen}\n")
    assert "regenerated" in said_by(REGENERATE, tarball)
