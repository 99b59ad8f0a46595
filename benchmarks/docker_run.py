"""The peer that needs no tool: a shell script with one `docker run` for each build."""

import os
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from benchmarks.race import Trial
from benchmarks.recipes import MEMORY, Recipe, require_output

DOCKER_RUN = ["docker", "run", "--rm", "--network=none", f"--memory={MEMORY}"]


def loop(recipes: Sequence[Recipe], cores: int, folder: Path) -> Trial:
    """One build after another, each with all cores. Their caches start empty, and are shared."""
    lines = []
    for number, recipe in enumerate(recipes):
        src, out = folder / f"src{number}", folder / f"out{number}"
        caches = {inside: folder / inside.lstrip("/") for inside in recipe.caches}
        for made in (out, *caches.values()):
            made.mkdir(parents=True, exist_ok=True)
        writable = {"/src": src, recipe.prefix: out, **caches}
        lines.append(["cp", "-a", str(recipe.source), str(src)])
        lines.append(in_container(recipe, writable, cores))
    (folder / "loop.sh").write_text("\n".join(map(shlex.join, lines)), encoding="utf-8")

    def verify(_: str) -> None:
        for number, recipe in enumerate(recipes):
            require_output(recipe, folder / f"out{number}")

    return Trial(["bash", "-e", "loop.sh"], verify)


def in_container(recipe: Recipe, writable: Mapping[str, Path], cores: int) -> list[str]:
    return [
        *(*DOCKER_RUN, f"--user={os.getuid()}:{os.getgid()}", "--workdir=/src"),
        "--hostname=localhost",
        *(f"--volume={local}:{inside}" for inside, local in writable.items()),
        *(f"--volume={local}:{inside}:ro" for inside, local in recipe.needs.items()),
        *(f"--env={k}={v}" for k, v in {**recipe.env, "JOBS": cores}.items()),
        *(recipe.image, "bash", "-euo", "pipefail", "-c", recipe.script),
    ]
