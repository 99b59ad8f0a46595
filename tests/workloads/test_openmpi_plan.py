"""What the repository's matrix plans for Open MPI. Nothing is built."""

import shlex
from functools import cache

import pytest
from docs_examples import blocks
from openmpi_history import MATRIX

from linkmatrix.cli import main
from linkmatrix.compare.abi_ignore import AbiIgnore
from linkmatrix.plan.on_change import for_change
from linkmatrix.plan.planner import make_plan
from linkmatrix.sources.override import origin_of
from linkmatrix.sources.path_globs import PathGlobs
from linkmatrix.sources.snapshot import snapshot
from linkmatrix.spec.matrix import load
from linkmatrix.store.store import Store


@cache
def plan(profile):
    return make_plan(load(MATRIX), profile=profile)


def jobs(profile, name, kind="build"):
    return [job for job in plan(profile).jobs if (job.kind, job.name) == (kind, name)]


def cells(profile):
    """The values of each Open MPI cell, with the names of its jobs."""
    names = {job.id: job.name for job in plan(profile).jobs}
    found = [cell for cell in plan(profile).cells if cell.values["matrix"] == "openmpi"]
    assert found
    return [(cell.values, {names[each] for each in cell.jobs}) for cell in found]


@pytest.mark.parametrize(("profile", "count"), [("backport", 2), ("nightly", 12), ("release", 22)])
def test_each_profile_has_as_many_builds_as_the_manual_says(profile, count):
    assert len(jobs(profile, "openmpi")) == count


def test_layer_architecture_and_application_never_rebuild_open_mpi():
    for job in jobs("release", "openmpi"):
        assert set(job.values) <= {"mode", "cuda", "libcuda", "ucx"}


@pytest.mark.parametrize("axis", ["mode", "cuda", "libcuda", "ucx", "app", "layer", "cuarch"])
def test_the_nightly_has_every_value_that_a_release_has(axis):
    nightly, release = ({v.get(axis) for v, _ in cells(each)} for each in ("nightly", "release"))
    assert nightly == release


def test_every_cell_with_cuda_proves_from_a_binary_that_it_is_there():
    proofs = {
        "dso": "openmpi-cuda-in-components",
        "mca-static": "openmpi-cuda-in-libopen-pal",
        "static-only": "openmpi-cuda-in-application",
    }
    for values, names in cells("release"):
        assert values["mode"] == "no-cuda" or proofs[values["mode"]] in names
        assert {"openmpi-needs-no-cudart", "openmpi-make-check"} <= names


def test_only_device_buffers_need_a_gpu():
    by_id = {job.id: job for job in plan("nightly").jobs}
    for cell in plan("nightly").cells:
        if cell.values["matrix"] == "openmpi":
            needs_gpu = any(by_id[each].requires for each in cell.jobs)
            assert needs_gpu == (cell.values["app"] == "pingpong-cuda")


@pytest.mark.parametrize(
    ("edited", "extra"),
    [
        ("ompi/mpi/c/send.c", set()),
        ("ompi/mca/op/aarch64/op_aarch64.h", {"aarch64"}),
        ("config/ompi_setup_mpi_fortran.m4", {"no-fortran"}),
        ("examples/hello_c.c", {"dist"}),
        ("ompi/mca/pml/ob1/Makefile.am", {"dist"}),
    ],
)
def test_a_backport_gets_the_extra_builds_that_its_paths_call_for(edited, extra):
    chosen, _ = for_change(plan("backport"), lambda globs: PathGlobs(globs).match(edited))
    names = {cell.values["matrix"].removeprefix("openmpi-") for cell in chosen.cells}
    assert names == {"openmpi", "debug", "docs", *extra}


def test_only_what_applications_import_belongs_to_the_abi():
    public = ["MPI_Send", "mpi_send_", "ompi_mpi_comm_world", "ompi_request_null", "pshmalloc"]
    internal = ["ompi_netpatterns_base_verbose", "ompi_mpi_init", "mca_spml_ucx_team_my_pe"]
    for name in ("openmpi", "openmpi-debug"):
        ignore = AbiIgnore(tuple(jobs("backport", name)[0].spec.abi_ignore))
        assert [each for each in public + internal if ignore.excuses("lib/x.so", each)] == internal


def test_the_only_known_failure_is_the_root_with_two_drivers_and_it_may_pass():
    ours = {cell.id for cell in plan("release").cells if cell.values["matrix"] == "openmpi"}
    known = {key: found for key, found in plan("release").known_failures.items() if key[0] in ours}
    (((cell, _), (entry,)),) = known.items()
    assert "libcuda=found-twice" in cell
    assert not entry.strict
    assert entry.match in (MATRIX.parent / "workloads/openmpi/recipe/build-openmpi").read_text()


@pytest.mark.parametrize(
    ("edited", "rebuilt"),
    [
        ("docs/features/index.rst", {"openmpi-docs"}),
        ("docs/conf.py", {"openmpi-docs"}),
        ("docs/Makefile.am", {"openmpi", "openmpi-docs"}),
        ("3rd-party/prrte/src/docs/prrte-rst-content/cli-x.rst", {"openmpi", "openmpi-docs"}),
        ("ompi/mpi/c/send.c", {"openmpi"}),
    ],
)
def test_an_edit_reaches_only_the_builds_that_read_the_file(tmp_path, edited, rebuilt):
    sources = {name: jobs("backport", name)[0].spec.source for name in ("openmpi", "openmpi-docs")}
    assert len({origin_of(source, tmp_path) for source in sources.values()}) == 1
    store, file = Store(tmp_path / "store"), tmp_path / "ompi" / edited
    file.parent.mkdir(parents=True)
    (tmp_path / "ompi/VERSION").write_text("major=5\n")
    seen = {name: set() for name in sources}
    for text in ("before", "and after"):
        file.write_text(text)
        for name, source in sources.items():
            local = source.model_copy(update={"debian": None, "dir": "ompi"})
            seen[name].add(snapshot(local, tmp_path, store).digest)
    assert {name for name, digests in seen.items() if len(digests) == 2} == rebuilt


def test_the_commands_of_the_manual_select_open_mpi(tmp_path, monkeypatch):
    """Each is planned in place of being run, which takes many minutes."""
    planned = []

    def plan_only(args):
        from linkmatrix.cli.options import plan_from

        planned.append({job.name for job in plan_from(args).jobs})
        return 0

    monkeypatch.setattr("linkmatrix.cli.run.execute", plan_only)
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "openmpi-5.0.8.tar.bz2").touch()
    (tmp_path / "ompi").mkdir()
    for line in (
        "".join(blocks("../workloads/openmpi/README.md", "sh")).replace("\\\n", "").splitlines()
    ):
        _, *words = shlex.split(line)
        assert main([*words, "-f", str(MATRIX)]) == 0
        assert "openmpi" in planned.pop()
