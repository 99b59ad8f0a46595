"""What linkmatrix built, read from its provenance, so that a peer gets the very same work."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.bench import jobs_of, report_in
from benchmarks.race import require
from linkmatrix.spec.fields import environment_name
from linkmatrix.store import tree
from linkmatrix.store.store import Store

MEMORY = 8 * 2**30  # the cap of a peer's build


@dataclass(frozen=True)
class Recipe:
    id: str
    name: str
    image: str  # the engine's id
    source: Path | None
    script: str
    env: Mapping[str, str]  # all but JOBS
    needs: Mapping[str, Path]  # outputs, by their path in the container
    caches: tuple[str, ...]  # paths in the container
    output: Path
    files: Mapping[str, str]  # the SHA-256 of each file of the output

    @property
    def prefix(self) -> str:
        return self.env["OUT"]


def recipes_in(run: Path, store: Path) -> list[Recipe]:
    return [
        _recipe(job, json.loads((run / job["provenance"]).read_bytes()), Store(store))
        for job in jobs_of(report_in(run), "build")
    ]


def require_output(recipe: Recipe, folder: Path) -> None:
    """The folder holds the recipe's files, bit for bit, and no others."""
    found = files_in(folder)
    differing = sorted({name for name, _ in found.items() ^ recipe.files.items()})
    require(found, f"{recipe.id} left no file")
    require(not differing, f"{len(differing)} files of {recipe.id} differ: {differing[:10]}")


def files_in(folder: Path) -> dict[str, str]:
    files = (path for path in folder.rglob("*") if path.is_file() and not path.is_symlink())
    return {str(path.relative_to(folder)): tree.file_digest(path) for path in files}


def _recipe(job: dict[str, Any], statement: dict[str, Any], store: Store) -> Recipe:
    definition = statement["predicate"]["buildDefinition"]
    declared = definition["externalParameters"]
    inputs = {each["name"]: each["digest"] for each in definition["resolvedDependencies"]}
    trees = {name: store.tree(d["linkmatrixTree"]) for name, d in inputs.items() if name != "image"}
    needs = [name.removeprefix("need ") for name in trees if name.startswith("need ")]
    caches = {f"CACHE_{environment_name(name)}": f"/caches/{name}" for name in declared["caches"]}
    return Recipe(
        id=job["id"],
        name=job["name"],
        image=inputs["image"]["sha256"],
        source=trees.get("source"),
        script=declared["run"],
        env={
            **declared["env"],
            **{f"OUT_{environment_name(name)}": f"/opt/linkmatrix/{name}" for name in needs},
            **caches,
            "HOME": "/tmp",
            "SRC": "/src",
            "OUT": f"/opt/linkmatrix/{job['name']}",
            "SOURCE_DATE_EPOCH": str(definition["internalParameters"]["sourceDateEpoch"]),
        },
        needs={f"/opt/linkmatrix/{name}": trees[f"need {name}"] for name in needs},
        caches=tuple(caches.values()),
        output=store.tree(job["output"]),
        files={each["name"]: each["digest"]["sha256"] for each in statement["subject"][1:]},
    )
