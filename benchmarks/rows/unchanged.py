"""`--only build,check` when nothing has changed: the default profile, and a matrix of 100 cells."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.bake import write_bake
from benchmarks.bench import Bench, jobs_of, report_in, require_jobs
from benchmarks.goals import Line
from benchmarks.race import Contender, Trial, require, run
from benchmarks.recipes import recipes_in

# Every cell has a build and a check of its own, and no two builds give the same bytes.
HUNDRED_CELLS = """\
version: 1
axes:
  opt: [O0, O1, O2, O3, Os]
  std: [c99, c11, c17, gnu11, gnu17]
  real: [float, double]
  link: [static, shared]
images:
  base: {debian: trixie}
  cuda: {build: "IMAGES/cuda", from: base, args: {CUDA: "12.9"}}
builds:
  app:
    image: cuda
    source: {dir: src}
    memory: 1g
    run: |
      mkdir "$OUT/bin" "$OUT/lib"
      flags=("-$OPT" "-std=$STD" "-DREAL=$REAL" "-DCELL=\\"$OPT $STD $REAL $LINK\\"")
      core=core.c
      if [[ $LINK == shared ]]; then
        core=$OUT/lib/libcore.so
        gcc "${flags[@]}" -shared -fPIC core.c -Wl,-soname,libcore.so -o "$core"
      fi
      gcc "${flags[@]}" main.c "$core" -Wl,-rpath,'$ORIGIN/../lib' -o "$OUT/bin/app"
checks:
  needs-no-driver:
    build: app
    image: base
    forbid_needed: [libcuda.so*]
"""
SOURCES = {
    "core.c": "REAL square(REAL x) { return x * x; }\n",
    "main.c": "REAL square(REAL);\nchar cell[] = CELL;\nint main(void) { return square(0); }\n",
}


def measure(bench: Bench) -> Iterator[Line]:
    hundred = _hundred_cells(bench.scratch / "hundred")
    for matrix in (bench.matrix, hundred):
        linkmatrix, primed = _again(bench, matrix)
        require(matrix != hundred or len(report_in(primed)["cells"]) == 100, "it has not 100 cells")
        ours, baked = bench.race(linkmatrix, _baked_again(bench, primed), rounds=5)
        yield Line(_work(primed), ours, baked, "speed", 2)


def _baked_again(bench: Bench, primed: Path) -> Contender:
    bake = write_bake(
        recipes_in(primed, bench.store), bench.cores, bench.scratch / f"bake-{primed.name}"
    )
    run(bake.trial(cached=False), bench.scratch)
    return Contender("`docker buildx bake`", lambda _: bake.trial(cached=True))


def _again(bench: Bench, matrix: Path) -> tuple[Contender, Path]:
    words = ("-f", matrix, "--only", "build,check")
    primed = bench.prime(*words)
    reports = primed.parent  # with its history, as a user's would be
    ids = [job["id"] for job in jobs_of(report_in(primed), "build", "check")]

    def prepare(_: Path) -> Trial:
        (reports / "latest").unlink()
        return Trial(
            bench.linkmatrix("run", *words, store=bench.store, reports=reports),
            lambda _: require_jobs(report_in(reports / "latest"), ids, cached=True),
        )

    return Contender("linkmatrix", prepare), primed


def _work(run: Path) -> str:
    builds, checks = (len(jobs_of(report_in(run), kind)) for kind in ("build", "check"))
    return f"{builds} builds and {checks} checks, unchanged"


def _hundred_cells(folder: Path) -> Path:
    (folder / "src").mkdir(parents=True)
    for name, text in SOURCES.items():
        (folder / "src" / name).write_text(text)
    images = Path(__file__).parents[2] / "images"
    (folder / "matrix.yaml").write_text(HUNDRED_CELLS.replace("IMAGES", str(images)))
    return folder / "matrix.yaml"
