"""A git repository of Open MPI, its base built once, and pull requests to it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path
from uuid import uuid4

from benchmarks.bench import Bench
from benchmarks.race import Words, output_of, require
from benchmarks.recipes import Recipe, recipes_in
from linkmatrix.plan.model import source_of
from linkmatrix.plan.planner import make_plan
from linkmatrix.sources.snapshot import snapshot
from linkmatrix.spec.matrix import load
from linkmatrix.spec.model import Source
from linkmatrix.store import tree
from linkmatrix.store.store import Store

BUILD = "openmpi"
CELL = 'mode == "dso" and app == "pingpong" and layer == "sm"'
FILE, TEXT = "ompi/mpi/c/send.c", '"MPI_Send"'
AUTHOR = ("-c", "user.name=Release Engineer", "-c", "user.email=release@example.org")


# A series for the tarball. Like those of v5.0.x, a third change no file that this build reads.
EDITS = [
    *("ompi/mpi/c/send.c", "docs/index.rst", "ompi/mca/pml/ob1/pml_ob1_start.c"),
    *(
        "oshmem/shmem/c/shmem_put.c",
        "opal/mca/btl/sm/btl_sm_module.c",
        "ompi/mca/pml/ob1/pml_ob1.h",
    ),
    *("contrib/platform/optimized", "ompi/request/req_test.c", "ompi/mca/pml/cm/Makefile.am"),
    *("opal/mca/base/mca_base_var.c", "docs/faq/index.rst", "ompi/communicator/comm_init.c"),
    *("config/opal_check_knem.m4", "ompi/mpi/c/parrived.c", "opal/mca/btl/ofi/btl_ofi_component.c"),
    *("3rd-party/openpmix/src/client/pmix_client.c", "ompi/runtime/ompi_mpi_params.c"),
    *("ompi/mca/coll/base/coll_tags.h", "docs/features/index.rst", "ompi/mpi/c/recv.c"),
]


@dataclass(frozen=True)
class Base:
    repository: Path
    commit: str
    recipes: list[Recipe]

    @property
    def recipe(self) -> Recipe:
        return openmpi_in(self.recipes)


@dataclass(frozen=True)
class PullRequest:
    title: str
    base: str
    head: str


def one_cell(bench: Bench, *, builds_only: bool = True) -> Words:
    words: Words = ["-f", bench.matrix, "--profile", "backport", "--where", CELL]
    return [*words, "--only", "build"] if builds_only else words


def built_base(bench: Bench) -> Base:
    repository = bench.repository or _release(bench)
    commit = _git(repository, "rev-parse", "--verify", f"{bench.base}^{{commit}}").strip()
    source = ("--source", f"{BUILD}={repository}", "--source-ref", f"{BUILD}={commit}")
    primed = bench.prime(*one_cell(bench), *source, "--incremental")
    return Base(repository, commit, recipes_in(primed, bench.store))


def openmpi_in(recipes: Sequence[Recipe]) -> Recipe:
    (recipe,) = (each for each in recipes if each.name == BUILD)
    return recipe


def pull_requests(base: Base, count: int, bench: Bench) -> list[PullRequest]:
    """Those that the checkout's branch merged after base; for the tarball, a series of edits."""
    if bench.repository:
        log = (
            "log",
            "--first-parent",
            "--merges",
            "--reverse",
            "--format=%P %s",
            f"{base.commit}..",
        )
        rows = [line.split(" ", 2) for line in _git(base.repository, *log).splitlines()[:count]]
        require(len(rows) == count, f"only {len(rows)} merges follow {base.commit}")
        return [PullRequest(title.partition(" from ")[0], *ends) for *ends, title in rows]
    found, parent = [], base.commit
    for file in islice(cycle(EDITS), count):
        line = (
            f'const char edit_{uuid4().hex}[] = "x";'
            if file.endswith(".c")
            else f"#define E{uuid4().hex}"
        )
        text = _git(base.repository, "show", f"{parent}:{file}") + f"{line}\n"
        head = _commit(base.repository, parent, file, text, bench.scratch / "index")
        found.append(PullRequest(file, parent, head))
        parent = head
    return found


def commit_edit(base: Base, mark: str, index: Path) -> str:
    """A commit that puts the mark into libmpi."""
    text = _git(base.repository, "show", f"{base.commit}:{FILE}")
    require(text.count(TEXT) == 1, f"{FILE} does not hold {TEXT} once")
    return _commit(
        base.repository, base.commit, FILE, text.replace(TEXT, f'"MPI_Send {mark}"'), index
    )


def _commit(repository: Path, parent: str, file: str, text: str, index: Path) -> str:
    """No branch, index or file of the checkout moves."""

    def git(*words: str, given: str = "") -> str:
        return _git(repository, *words, given=given, GIT_INDEX_FILE=str(index)).strip()

    blob = git("hash-object", "-w", "--stdin", given=text)
    git("read-tree", parent)
    git("update-index", "--cacheinfo", f"100644,{blob},{file}")
    message = "Change one line\n\nSigned-off-by: Release Engineer <release@example.org>\n"
    return git("commit-tree", "-p", parent, git("write-tree"), given=message)


def _release(bench: Bench) -> Path:
    """The matrix's own tarball, as one commit. Like a checkout, it has no configure."""
    folder = bench.scratch / "ompi"
    if not folder.exists():
        jobs = make_plan(load(bench.matrix), profile="backport", where=CELL).jobs
        (declared,) = (source_of(j) for j in jobs if (j.kind, j.name) == ("build", BUILD))
        whole = Source(debian=declared.debian if declared else None)  # with nothing ignored
        tree.copy(snapshot(whole, bench.matrix.parent, Store(bench.store)).path, folder)
        (folder / "configure").unlink()
        _git(folder, "init")
        _git(folder, "add", "--all", "--force")
        _git(folder, "commit", "--message", "Import the release")
    return folder


def _git(repository: Path, *words: str, given: str = "", **env: str) -> str:
    return output_of("git", "-C", repository, *AUTHOR, *words, given=given, env=env)
