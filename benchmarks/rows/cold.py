"""The default profile's builds, with nothing cached but the images."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.bake import write_bake
from benchmarks.bench import Bench, report_in, require_jobs
from benchmarks.docker_run import loop
from benchmarks.goals import Line
from benchmarks.race import Contender, Trial
from benchmarks.recipes import recipes_in, require_output


def measure(bench: Bench) -> Iterator[Line]:
    words = ("-f", bench.matrix, "--only", "build")
    recipes = recipes_in(bench.prime(*words), bench.store)

    def linkmatrix(folder: Path) -> Trial:
        store, reports = folder / "store", folder / "reports"

        def verify(_: str) -> None:
            require_jobs(report_in(reports / "latest"), [r.id for r in recipes], cached=False)
            built = {recipe.id: recipe.output for recipe in recipes_in(reports / "latest", store)}
            for recipe in recipes:
                require_output(recipe, built[recipe.id])

        return Trial(bench.linkmatrix("run", *words, store=store, reports=reports), verify)

    def bake(folder: Path) -> Trial:
        return write_bake(recipes, bench.cores, folder).trial(cached=False)

    ours, baked, looped = bench.race(
        Contender("linkmatrix", linkmatrix),
        Contender("`docker buildx bake`", bake),
        Contender("a loop of `docker run`", partial(loop, recipes, bench.cores)),
        rounds=3,
    )
    work = f"{len(recipes)} builds, cold"
    yield Line(work, ours, baked, "speed", 1.2)
    yield Line(work, ours, looped, "speed")
