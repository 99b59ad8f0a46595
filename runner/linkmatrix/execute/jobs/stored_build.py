"""A passed build in the store: its record, output, work tree, log and compilation."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from linkmatrix.execute import records
from linkmatrix.execute.context import JobContext, Output
from linkmatrix.execute.jobs import host_prefix
from linkmatrix.reach.compilation import FORMAT, Compilation
from linkmatrix.spec.model import Build
from linkmatrix.store import tree


@dataclass(frozen=True)
class StoredBuild:
    output: Output
    record: dict[str, Any]


def find(context: JobContext, spec: Build, key: str) -> StoredBuild | None:
    """The build of that key, if the store has all of it undamaged."""
    record = records.get(context, key, network=spec.network)
    if not record or not records.tree(context, record.get("notes", "")):
        return None
    digest = record["output"]
    if folder := host_prefix.in_place(context, record["prefix"]):
        if not context.store.holds(folder, digest):
            return None
    elif not (folder := records.tree(context, digest)):
        return None
    kept = records.tree(context, record["tree"]) if record["tree"] else None
    if record["tree"] and not kept:
        return None
    return StoredBuild(Output(context.job.name, folder, digest, kept), record)


def keep_output(context: JobContext, out: Path, work_tree: Path | None) -> Output:
    store = context.store
    if not context.engine.has_images:
        tree.reclaim(out)
        digest = store.digest(out)
    else:
        digest = store.put_tree(out)
        out = store.tree(digest)
    kept = store.put_tree(work_tree) if work_tree else None
    return Output(context.job.name, out, digest, store.tree(kept) if kept else None)


def put(context: JobContext, key: str, record: dict[str, Any]) -> None:
    """With the job's log so far, and its compilation if it was watched."""
    with context.store.scratch() as scratch:
        folder = scratch / "notes"
        folder.mkdir()
        shutil.copyfile(context.log_path, folder / "log")
        if compiled := context.watch.compilations.get(context.job.id):
            (folder / f"compilation-{FORMAT}.zip").write_bytes(compiled.packed)
        record = {**record, "notes": context.store.put_tree(folder)}
    trees = [record[part] for part in ("output", "tree", "notes") if record[part]]
    records.put(context, key, record, trees)


def compilation(context: JobContext, key: str, record: dict[str, Any]) -> Compilation | None:
    notes = records.tree(context, record.get("notes", ""))
    if not notes or not (path := notes / f"compilation-{FORMAT}.zip").exists():
        return None
    return Compilation(path.read_bytes())


def replay_log(context: JobContext, key: str) -> None:
    context.log.say("cached; this is the log of the run that built it")
    record = records.get(context, key)
    assert record
    with (context.store.tree(record["notes"]) / "log").open("rb") as file:
        shutil.copyfileobj(file, context.log.file)
