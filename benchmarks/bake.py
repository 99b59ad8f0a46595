"""The peer `docker buildx bake`: one Dockerfile with shared stages, and a target for each build."""

import json
import shlex
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

from benchmarks.race import NotDone, Trial, output_of, require
from benchmarks.recipes import MEMORY, Recipe, require_output

# A build leaves a random number in this file, so a new one proves that it ran, an old one a hit.
STAMP = ".stamp"
# Given 100 targets at once, the BuildKit of Docker 20.10 fails with "no such job".
MOST_TARGETS = 20

DOCKERFILE = """\
FROM {image} AS source
COPY . /src
WORKDIR /src

FROM source AS build
ARG {variables}
RUN {arguments}

FROM scratch
COPY --from=build {prefix} /
"""


def buildx() -> list[str]:
    alone = shutil.which("docker-buildx")
    return [alone] if alone else ["docker", "buildx"]


def _target(number: int) -> str:
    return f"build{number}"


@dataclass(frozen=True)
class Bake:
    folder: Path
    recipes: Sequence[Recipe]
    unseen: str  # new with this project, and the start of each stamp

    def trial(self, *, cached: bool) -> Trial:
        before = self._take_stamps()
        shutil.rmtree(self.folder / "out", ignore_errors=True)

        def verify(_: str) -> None:
            after = self._take_stamps()
            own = {stamp for stamp in after if stamp.startswith(self.unseen)}
            require(len(own) == len(self.recipes), "some builds never ran for this project")
            hits = len(own.intersection(before))
            require(hits == (len(own) if cached else 0), f"{hits} of {len(own)} builds were cached")
            for number, recipe in enumerate(self.recipes):
                require_output(recipe, self.folder / f"out/{number}")

        targets = [_target(number) for number in range(len(self.recipes))]
        calls = (
            shlex.join([*buildx(), "bake", "--progress=quiet", *targets[at : at + MOST_TARGETS]])
            for at in range(0, len(targets), MOST_TARGETS)
        )
        return Trial(
            ["env", "-C", self.folder, "sh", "-ec", "\n".join(calls)],
            verify,
            env={
                "BUILDX_CONFIG": str(self.folder / "config"),  # so, the engine's own builder
                "BUILDX_GIT_INFO": "0",
                "BUILDX_NO_DEFAULT_ATTESTATIONS": "1",
            },
        )

    def _take_stamps(self) -> list[str]:
        """Those of the last bake, moved out of its outputs."""
        kept = self.folder / "stamps"
        if stamps := sorted(self.folder.glob(f"out/*/{STAMP}")):
            kept.write_text("".join(stamp.read_text() for stamp in stamps))
            for stamp in stamps:
                stamp.unlink()
        return kept.read_text().split() if kept.exists() else []


def write_bake(
    recipes: Sequence[Recipe], cores: int, folder: Path, sharing: str = "shared"
) -> Bake:
    """A project that BuildKit has never seen, so that it starts cold with nothing pruned."""
    first, unseen = recipes[0], uuid4().hex
    shapes = {(each.image, each.source, each.script, bool(each.needs)) for each in recipes}
    if not first.source or shapes != {(first.image, first.source, first.script, False)}:
        raise NotDone("bake's side is written for builds of one image, source and script")
    shutil.copytree(first.source, folder / "src", symlinks=True)
    (folder / "src/.unseen").write_text(unseen)
    (folder / "Dockerfile").write_text(_dockerfile(recipes, unseen, sharing), encoding="utf-8")
    targets = {
        _target(number): {
            "context": "src",
            "dockerfile": "../Dockerfile",
            "network": "none",
            "args": {**recipe.env, "JOBS": str(cores)},
            "output": [f"type=local,dest=out/{number}"],
        }
        for number, recipe in enumerate(recipes)
    }
    bake = {"target": targets}
    (folder / "docker-bake.json").write_text(json.dumps(bake, indent=2), encoding="utf-8")
    return Bake(folder, recipes, unseen)


def _dockerfile(recipes: Sequence[Recipe], unseen: str, sharing: str) -> str:
    first = recipes[0]
    mounts = [
        f"--mount=type=cache,sharing={sharing},id={unseen}{p},target={p}" for p in first.caches
    ]
    script = (
        f'ulimit -v {MEMORY // 1024}; mkdir -p "$OUT"\n'  # BuildKit itself can cap no memory
        f'read -r stamp </proc/sys/kernel/random/uuid; echo "{unseen}$stamp" >"$OUT/{STAMP}"\n'
        f"{first.script}"
    )
    variables = sorted({"JOBS", *(name for recipe in recipes for name in recipe.env)})
    tag = output_of("docker", "image", "inspect", "--format={{index .RepoTags 0}}", first.image)
    return DOCKERFILE.format(
        image=tag.strip(),
        variables="\nARG ".join(variables),
        arguments=" ".join([*mounts, json.dumps(["bash", "-euo", "pipefail", "-c", script])]),
        prefix=first.prefix,
    )
