"""Jobs that do next to nothing, so that only the cost of running a job is left."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.bench import Bench, report_in, require_jobs
from benchmarks.docker_run import DOCKER_RUN
from benchmarks.goals import Line
from benchmarks.race import Contender, Trial, require
from benchmarks.recipes import recipes_in

NUMBERS = [str(number) for number in range(200)]

MATRIX = f"""\
version: 1
axes:
  number: [{", ".join(NUMBERS)}]
images:
  base: {{debian: trixie}}
builds:
  echo:
    image: base
    memory: 1g
    run: echo "$NUMBER" > "$OUT/number"
"""


def measure(bench: Bench) -> Iterator[Line]:
    matrix = bench.scratch / "trivial.yaml"
    matrix.write_text(MATRIX)
    (first,) = recipes_in(bench.prime("-f", matrix, "--where", 'number == "0"'), bench.store)

    def linkmatrix(folder: Path) -> Trial:
        store, reports = folder / "store", folder / "reports"

        def verify(_: str) -> None:
            ids = [f"build:echo[number={number}]" for number in NUMBERS]
            require_jobs(report_in(reports / "latest"), ids, cached=False)
            built = recipes_in(reports / "latest", store)
            _require_numbers("".join((each.output / "number").read_text() for each in built))

        return Trial(bench.linkmatrix("run", "-f", matrix, store=store, reports=reports), verify)

    def bare(folder: Path) -> Trial:
        (folder / "numbers").write_text("\n".join(NUMBERS))
        xargs = ["xargs", "--arg-file=numbers", "--max-args=1", f"--max-procs={bench.cores}"]
        return Trial([*xargs, *DOCKER_RUN, first.image, "echo"], _require_numbers)

    ours, peer = bench.race(
        Contender("linkmatrix", linkmatrix), Contender("bare `docker run`", bare), rounds=2
    )
    yield Line(f"{len(NUMBERS)} trivial jobs", ours, peer, "time", 1.1)


def _require_numbers(text: str) -> None:
    require(sorted(text.split()) == sorted(NUMBERS), "not every job gave its number")
