"""Twenty pull requests of Open MPI, one after another, in one configuration."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.bench import Bench, jobs_of, report_in
from benchmarks.goals import Line
from benchmarks.kept_tree import MAKE_INSTALL, KeptTree
from benchmarks.openmpi import PullRequest, built_base, one_cell, pull_requests
from benchmarks.race import NotDone, Sample, Timing, Trial, output_of, require, run
from benchmarks.recipes import Recipe, recipes_in, require_output
from linkmatrix.store import tree

PULL_REQUESTS = 20


def measure(bench: Bench) -> Iterator[Line]:
    base = built_base(bench)
    requests = pull_requests(base, bench.rounds or PULL_REQUESTS, bench)
    caches, reports = bench.scratch / "caches", bench.scratch / "queue-reports"
    tree.copy(bench.store / "areas/caches", caches)
    peer = KeptTree(bench.scratch / "kept", caches, bench.cores)

    recipes = _compiling(base.recipes)
    clean = [run(peer.clean(recipes), bench.scratch).seconds]
    bench.say(f"  a clean container: {clean[0]:.0f} s")
    size_before = _megabytes(bench.store)
    built, judged, made = [], [], []
    for request in requests:
        built.append(
            run(
                _backport(bench, base.repository, request, reports, builds_only=True), bench.scratch
            ).seconds
        )
        recipes = _compiling(recipes_in(reports / "latest", bench.store))
        rest = run(
            _backport(bench, base.repository, request, reports, builds_only=False), bench.scratch
        )
        judged.append(built[-1] + rest.seconds)
        made.append(run(peer.update(recipes), bench.scratch).seconds)
        bench.say(f"    built in {built[-1]:.0f} s, judged in {judged[-1]:.0f} s")
        bench.say(f"    the kept tree: {made[-1]:.0f} s")
    growth, kept_size = _megabytes(bench.store) - size_before, _megabytes(peer.folder)
    bench.say(f"  the store grew by {growth:.0f} MB; the kept tree has {kept_size:.0f} MB")

    try:
        _require_equal(recipes, peer)
    except NotDone:  # make may be the one that is wrong
        clean.append(run(peer.clean(recipes), bench.scratch).seconds)
        _require_equal(recipes, peer)

    work, ours = f"building {len(requests)} pull requests", _timing("linkmatrix", [sum(built)])
    sampled = _timing(
        "a clean container each, warm ccache", [len(requests) * each for each in clean]
    )
    yield Line(work, ours, sampled, "speed", 5)
    yield Line(work, ours, _timing("one kept work tree", [sum(made)]), "time", 1.3)
    sizes = _size("linkmatrix", growth), _size("one kept work tree", kept_size)
    yield Line("the store's growth over them", *sizes, "size", 2)
    yield Line("a whole verdict on one of them", _timing("linkmatrix", judged), None, "seconds")


def _backport(
    bench: Bench, repository: Path, request: PullRequest, reports: Path, *, builds_only: bool
) -> Trial:
    def verify(output: str) -> None:
        answer = json.loads(output)
        for side in ("base", "head"):
            jobs = jobs_of(report_in(Path(answer["context"][f"{side}_report"])), "build")
            require(
                all(job["status"] == "passed" for job in jobs),
                f"{request.title}: {side} did not build",
            )
        if not builds_only:
            bench.say(f"  {request.title}: {'; '.join([answer['verdict'], *answer['reasons']])}")

    words: list[str | Path] = ["backport", "--repo", repository]
    words += ["--base", request.base, "--head", request.head]
    words += [
        *one_cell(bench, builds_only=builds_only),
        "--skip-rule",
        "no-cherry-pick-line",
        "--json",
    ]
    return Trial(
        bench.linkmatrix(*words, store=bench.store, reports=reports), verify, statuses=(0, 1, 3, 4)
    )


def _require_equal(recipes: Sequence[Recipe], peer: KeptTree) -> None:
    for recipe in recipes:
        require_output(recipe, peer.output(recipe))


def _compiling(recipes: Sequence[Recipe]) -> list[Recipe]:
    return [recipe for name in MAKE_INSTALL for recipe in recipes if recipe.name == name]


def _megabytes(folder: Path) -> float:
    """On the disk. Both sides have a ccache, which is left out."""
    kibibytes = output_of("du", "--summarize", "-k", "--exclude=ccache", folder).split()[0]
    return int(kibibytes) * 1024 / 1e6


def _timing(name: str, seconds: Sequence[float]) -> Timing:
    return Timing(name, tuple(Sample(each, 0, 0) for each in seconds))


def _size(name: str, megabytes: float) -> Timing:
    return Timing(name, (Sample(0, 0, megabytes),))
