"""A one-line change to Open MPI whose base is built, against a clean build of that change."""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from uuid import uuid4

from benchmarks.bench import Bench, jobs_of, report_in
from benchmarks.docker_run import loop
from benchmarks.goals import Line
from benchmarks.openmpi import BUILD, built_base, commit_edit, one_cell, openmpi_in
from benchmarks.race import Contender, Trial, require
from benchmarks.recipes import Recipe, recipes_in


def measure(bench: Bench) -> Iterator[Line]:
    base = built_base(bench)
    heads: list[Recipe] = []

    def backport(folder: Path) -> Trial:
        mark = uuid4().hex  # so that no round finds its head in the store
        branch = ("--base", base.commit, "--head", commit_edit(base, mark, folder / "index"))
        words = ("backport", "--repo", base.repository, *branch, *one_cell(bench), "--json")

        def verify(output: str) -> None:
            context = json.loads(output)["context"]
            before, after = (Path(context[f"{side}_report"]) for side in ("base", "head"))
            require(all(job["cached"] for job in report_in(before)["jobs"]), "the base was built")
            jobs = jobs_of(report_in(after), "build")
            require(all(job["status"] == "passed" for job in jobs), "a build did not pass")
            require(
                [(job["incremental"], job["cached"]) for job in jobs if job["name"] == BUILD]
                == [(True, False)],
                "the head was not built incrementally",
            )
            head = openmpi_in(recipes_in(after, bench.store))
            require(head.files.keys() == base.recipe.files.keys(), "head installs other files")
            library = (head.output / "lib/libmpi.so").read_bytes()
            require(mark.encode() in library, "the change is not in libmpi")
            heads.append(head)

        command = bench.linkmatrix(*words, store=bench.store, reports=folder / "reports")
        # With no test run, the best verdict is `review`.
        return Trial([*command, "--skip-rule", "no-cherry-pick-line"], verify, statuses=(4,))

    def clean(folder: Path) -> Trial:
        require(heads, "there is no incremental build to compare it with")
        # An empty ccache would only slow it down.
        head = replace(heads[0], env={**heads[0].env, "CCACHE_DISABLE": "1"})
        return loop([head], bench.cores, folder)

    ours, peer = bench.race(
        Contender("linkmatrix", backport),
        Contender("a clean `docker run`", clean, once=True),
        rounds=2,
    )
    yield Line("a one-line change to Open MPI", ours, peer, "speed", 10)
