"""Git repositories of the real Open MPI source, with branches of backports."""

import os
import subprocess
from pathlib import Path

from linkmatrix.plan.planner import make_plan
from linkmatrix.sources.snapshot import snapshot
from linkmatrix.spec.matrix import load
from linkmatrix.spec.model import Source
from linkmatrix.store import tree
from linkmatrix.store.store import Store

MATRIX = Path(__file__).parents[2] / "matrix.yaml"
ONE_CELL = 'mode == "dso" and app == "pingpong" and layer == "sm"'

# What a release tarball has and a checkout lacks.
GENERATED = ["configure", "Makefile.in", "aclocal.m4", "/docs/html", "/docs/man"]
SUBMODULES = ["3rd-party/openpmix", "3rd-party/prrte", "config/oac"]
PAGES = [
    "man-openmpi/man3/MPI_Send.3",
    "quickstart",
    "validate",
    "mca",
    "history",
    "contributing",
    "index",
]
WHO = ["-c", "user.name=Release Engineer", "-c", "user.email=release@example.org"]


def openmpi_build():
    plan = make_plan(load(MATRIX), profile="backport")
    return next(job.spec for job in plan.jobs if (job.kind, job.name) == ("build", "openmpi"))


def store_for_builds(tmp_path_factory):
    """Name a lasting one in OPENMPI_TEST_STORE to keep the builds between runs."""
    return Store(Path(os.environ.get("OPENMPI_TEST_STORE") or tmp_path_factory.mktemp("store")))


def git(folder, *words):
    env = {**os.environ, "GIT_CONFIG_GLOBAL": os.devnull}
    done = subprocess.run(
        ["git", *WHO, *words], cwd=folder, env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def commit_everything(folder):
    git(folder, "add", "--all", "--force")
    git(folder, "commit", "--quiet", "--signoff", "--message", "Import the release")


def unpack_release(folder, store, ignore=()):
    source = Source(debian=openmpi_build().source.debian, ignore=ignore)
    tree.copy(snapshot(source, folder.parent, store).path, folder)
    git(folder, "init", "--initial-branch", "v5.0.x")


def check_out_release(folder, store):
    unpack_release(folder, store, GENERATED)
    for path in SUBMODULES:
        git(folder / path, "init")
        if (folder / path / "config/oac").is_dir():  # PMIx and PRRTE have it as their own submodule
            git(folder / path / "config/oac", "init")
            commit_everything(folder / path / "config/oac")
            git(folder / path, "submodule", "add", "./config/oac", "config/oac")
        commit_everything(folder / path)
        git(folder, "submodule", "add", f"./{path}", path)
    commit_everything(folder)


def replace_once(file, old, new):
    text = file.read_text()
    assert text.count(old) == 1
    file.write_text(text.replace(old, new))


def edit_page(folder, page):
    with (folder / f"docs/{page}.rst").open("a") as file:
        file.write("\nThis paragraph was backported.\n")
    git(folder, "commit", "--all", "--signoff", "--message", f"docs: extend {page}")
    return git(folder, "rev-parse", "HEAD")


def call_cudart_from_libmpi(folder):
    replace_once(
        folder / "ompi/mpiext/cuda/c/mpiext_cuda.c",
        "    return 0 == strcmp(",
        "    extern int cudaGetDeviceCount(int *);\n"
        "    int count;\n"
        "    return 0 == cudaGetDeviceCount(&count) && 0 == strcmp(",
    )
    flags = "$(OMPI_LIBMPI_EXTRA_LDFLAGS)"
    replace_once(folder / "ompi/Makefile.am", flags, f"{flags} -L/usr/local/cuda/lib64 -lcudart")
    git(folder, "commit", "--all", "--signoff", "--message", "Ask the CUDA runtime for devices")
    return git(folder, "rev-parse", "HEAD")


def make_history(folder, store):
    """`docs-only` has one commit, and `leaks-cudart` eight. Returns the guilty one, its sixth."""
    check_out_release(folder, store)
    git(folder, "switch", "--create", "main")
    upstream = [edit_page(folder, page) for page in PAGES[:5]]
    upstream.append(call_cudart_from_libmpi(folder))
    upstream += [edit_page(folder, page) for page in PAGES[5:]]
    for branch, commits in (("docs-only", upstream[:1]), ("leaks-cudart", upstream)):
        git(folder, "switch", "--create", branch, "v5.0.x")
        git(folder, "cherry-pick", "-x", *commits)
    return git(folder, "rev-parse", "leaks-cudart~2")
