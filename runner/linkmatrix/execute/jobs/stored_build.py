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
    if not record or tree.digest_if_readable(_log(context, key)) != record["log"]:
        return None
    digest = record["output"]
    if folder := host_prefix.in_place(context, record["prefix"]):
        if not context.store.holds(folder, digest):
            return None
    elif not (folder := context.store.verified_tree(digest)):
        return None
    kept = context.store.verified_tree(record["tree"]) if record["tree"] else None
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
    log = _log(context, key)
    tree.remove(log)
    shutil.copyfile(context.log_path, log)
    record = {**record, "log": tree.file_digest(log)}
    if compiled := context.watch.compilations.get(context.job.id):
        path = _compilation(context, key)
        context.store.write(path, compiled.packed)
        record["compilation"] = [FORMAT, tree.file_digest(path)]
    records.put(context, key, record)


def compilation(context: JobContext, key: str, record: dict[str, Any]) -> Compilation | None:
    path = _compilation(context, key)
    if record.get("compilation") != [FORMAT, tree.digest_if_readable(path)]:
        return None
    return Compilation(path.read_bytes())


def replay_log(context: JobContext, key: str) -> None:
    context.log.say("cached; this is the log of the run that built it")
    with _log(context, key).open("rb") as file:
        shutil.copyfileobj(file, context.log.file)


def _log(context: JobContext, key: str) -> Path:
    return context.store.area("logs", key) / "log"


def _compilation(context: JobContext, key: str) -> Path:
    return context.store.area("logs", key) / "compilation.zip"
