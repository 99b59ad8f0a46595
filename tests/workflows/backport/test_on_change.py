from pathlib import Path

import pytest
from small_library import MATRIX, OWN_WORK, pick

from linkmatrix.plan.on_change import for_change
from linkmatrix.plan.planner import make_plan
from linkmatrix.report.json import load_run
from linkmatrix.sources.path_globs import PathGlobs
from linkmatrix.spec.matrix import load

MATRICES = """\
matrices:
  native: {axes: {mode: [plain]}}
  cross: {axes: {mode: [arm]}, on_change: arm/}
"""
MORE_TESTS = """\
  manual: {on_change: ["docs/", "!*.txt"], uses: [], run: 'true'}
  links: {needs: manual, uses: [], run: 'true'}
"""
CHOOSY = MATRIX.replace("axes:\n  mode: [plain]\n", MATRICES) + MORE_TESTS
ALWAYS = {"library", "suite"}


@pytest.fixture
def backport(library, cli):
    Path("matrix.yaml").write_text(CHOOSY)
    words = ("backport", "--repo", library.path, "--base=v1.x", "--head=pr")
    return lambda: cli(*words, "--engine=host", "--json")


def ran():
    run = load_run(Path("reports/latest"))
    return {job.name for job in run.jobs}, len(run.cells)


@pytest.mark.parametrize(
    ("path", "jobs", "cells"),
    [
        ("docs/notes.txt", ALWAYS, 1),
        ("docs/new.rst", ALWAYS | {"manual", "links"}, 1),
        ("arm/NEWS", ALWAYS, 2),
    ],
)
def test_only_what_the_branch_touches_takes_part(library, backport, path, jobs, cells):
    pick(library, {path: "text"})
    assert (backport()["verdict"], ran()) == ("safe", (jobs, cells))


def test_the_page_names_what_was_left_out_and_what_can_never_match(library, backport):
    pick(library, {"NEWS": "news"})
    assert backport()["notes"][:2] == [
        "Left out by on_change, as the branch touches none of their paths: the matrix cross and "
        "manual. So is what needs them: links.",
        "No file of the repository matches the on_change of the matrix cross.",
    ]


def test_the_old_name_of_a_renamed_file_counts(library, backport):
    library.commit({"docs/index.rst": None, "README": "Small\n"}, "Move", *OWN_WORK)
    backport()
    assert "manual" in ran()[0]


def test_what_only_base_touched_does_not_count(library, backport):
    pick(library, {"NEWS": "news"})
    library.git("switch", "v1.x")
    library.commit({"docs/new.rst": "New\n"})
    assert (backport()["verdict"], ran()) == ("safe", (ALWAYS, 1))


@pytest.mark.parametrize(("job", "verdict"), [("suite", "safe"), ("library", "not-validated")])
def test_the_verdict_is_that_of_a_matrix_without_the_job(library, backport, job, verdict):
    pick(library, {"NEWS": "news"})
    Path("matrix.yaml").write_text(MATRIX.replace(f"{job}:\n", f"{job}:\n    on_change: '*.c'\n"))
    assert backport()["verdict"] == verdict


def test_run_ignores_the_key_and_no_cache_key_holds_it(library, cli):
    checked = MATRIX + "checks:\n  links:\n    build: library\n"
    Path("matrix.yaml").write_text(checked)
    cli("run", "--engine=host")
    for job in "library", "links":
        checked = checked.replace(f"  {job}:\n", f"  {job}:\n    on_change: absent\n")
    Path("matrix.yaml").write_text(checked)
    jobs = cli("run", "--engine=host", "--json")["jobs"]
    assert {job["name"]: job["cached"] for job in jobs} == {
        "library": True,
        "links": True,
        "suite": False,
    }


def test_an_optional_need_and_an_idle_image_go_alone(tmp_path):
    (tmp_path / "matrix.yaml").write_text("""
        version: 1
        axes: {n: [1]}
        images: {own: {debian: trixie}}
        builds:
          ucx: {on_change: ucx/, image: own, run: make}
          mpi: {optional_needs: ucx, run: make}
        checks: {links: {build: ucx}}
        """)
    plan, left_out = for_change(make_plan(load(tmp_path / "matrix.yaml")), lambda _: False)
    assert [(job.name, job.needs) for job in plan.jobs] == [("mpi", ())]
    assert (left_out.jobs, left_out.dependents) == (("ucx",), ("links",))


@pytest.mark.parametrize(
    ("globs", "matches"),
    [
        (["deps/"], True),
        (["deps/pmix/src/*.c"], True),
        (["*.m4"], True),
        (["deps/*/config/"], True),
        (["deps/", "!*.rst"], True),
        (["deps/other/**"], False),
        (["/configure.ac"], False),
        (["*.m4", "!deps/"], False),
        (["*.m4", "!deps/pmix/**"], False),
    ],
)
def test_a_submodule_stands_for_every_path_that_it_could_hold(globs, matches):
    assert PathGlobs(globs).may_match_in("deps/pmix") == matches


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("on_change: arm/", "on_change: []", "on_change"),
        ("on_change: arm/", "on_change: ", "on_change"),
        ("on_change: arm/", "on_change: '${mode}/'", "cannot hold ${name}"),
        ('"docs/", ', "", "matches no path"),
        ('"docs/"', '"*.c, *.h"', "write several as a list"),
        ("version: 1", "version: 1\non_change: arm/", "unknown key"),
    ],
)
def test_globs_that_could_never_match_are_refused(library, cli, old, new, said):
    Path("matrix.yaml").write_text(CHOOSY.replace(old, new))
    answer = cli("plan")
    assert answer.status == 2
    assert said in answer.err
