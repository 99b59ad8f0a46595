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

    def bake(sharing: str, folder: Path) -> Trial:
        return write_bake(recipes, bench.cores, folder, sharing).trial(cached=False)

    bakes = [Contender("`docker buildx bake`", partial(bake, "shared"))]
    if recipes[0].caches:  # builds that all start at once find little in a shared cache
        bakes.append(Contender("`docker buildx bake`, cache locked", partial(bake, "locked")))
    ours, *baked, looped = bench.race(
        Contender("linkmatrix", linkmatrix),
        *bakes,
        Contender("a loop of `docker run`", partial(loop, recipes, bench.cores), once=True),
        rounds=3,
    )
    work = f"{len(recipes)} builds, cold"
    yield from (Line(work, ours, each, "speed", 1.2) for each in baked)
    yield Line(work, ours, looped, "speed")
