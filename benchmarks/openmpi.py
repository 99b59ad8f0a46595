"""A git repository of Open MPI, its base built once, and commits that change one line of it."""

from dataclasses import dataclass
from pathlib import Path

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


@dataclass(frozen=True)
class Base:
    repository: Path
    commit: str
    recipe: Recipe


def one_cell(bench: Bench) -> Words:
    return ["-f", bench.matrix, "--profile", "backport", "--where", CELL, "--only", "build"]


def built_base(bench: Bench) -> Base:
    repository = bench.repository or _release(bench)
    commit = _git(repository, "rev-parse", "--verify", f"{bench.base}^{{commit}}").strip()
    source = ("--source", f"{BUILD}={repository}", "--source-ref", f"{BUILD}={commit}")
    return Base(repository, commit, openmpi_in(bench.prime(*one_cell(bench), *source), bench))


def openmpi_in(run: Path, bench: Bench) -> Recipe:
    (recipe,) = (each for each in recipes_in(run, bench.store) if each.name == BUILD)
    return recipe


def commit_edit(base: Base, mark: str, index: Path) -> str:
    """A commit that puts the mark into libmpi. No branch, index or file of the checkout moves."""

    def git(*words: str, given: str = "") -> str:
        return _git(base.repository, *words, given=given, GIT_INDEX_FILE=str(index))

    text = git("show", f"{base.commit}:{FILE}")
    require(text.count(TEXT) == 1, f"{FILE} does not hold {TEXT} once")
    edited = text.replace(TEXT, f'"MPI_Send {mark}"')
    blob = git("hash-object", "-w", "--stdin", given=edited).strip()
    git("read-tree", base.commit)
    git("update-index", "--cacheinfo", f"100644,{blob},{FILE}")
    message = "Change one line\n\nSigned-off-by: Release Engineer <release@example.org>\n"
    return git("commit-tree", "-p", base.commit, git("write-tree").strip(), given=message).strip()


def _release(bench: Bench) -> Path:
    """The matrix's own tarball, as one commit."""
    folder = bench.scratch / "ompi"
    if not folder.exists():
        jobs = make_plan(load(bench.matrix), profile="backport", where=CELL).jobs
        (declared,) = (source_of(j) for j in jobs if (j.kind, j.name) == ("build", BUILD))
        whole = Source(debian=declared.debian if declared else None)  # with nothing ignored
        tree.copy(snapshot(whole, bench.matrix.parent, Store(bench.store)).path, folder)
        _git(folder, "init")
        _git(folder, "add", "--all", "--force")
        _git(folder, "commit", "--message", "Import the release")
    return folder


def _git(repository: Path, *words: str, given: str = "", **env: str) -> str:
    return output_of("git", "-C", repository, *AUTHOR, *words, given=given, env=env)
