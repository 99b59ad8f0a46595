"""A build job: found in the store by its key, or run and put there."""

import json
import shutil
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from linkmatrix.engines.task import Folder
from linkmatrix.execute import failed, incremental, prefixes
from linkmatrix.execute.command import command_inputs, declared_environment, keeps_tree, run_command
from linkmatrix.execute.libraries import libraries_in
from linkmatrix.execute.provenance import published, statement
from linkmatrix.execute.work import Done, Output, Work, prefix
from linkmatrix.results.model import Status
from linkmatrix.sources import links
from linkmatrix.spec.model import Build
from linkmatrix.spec.names import environment_name
from linkmatrix.store import key_of, tree


def run_build(work: Work, spec: Build) -> Done:
    with work.place.host.cores.contending(work.job.name, work.seconds) as share:
        work, inputs = replace(work, share=share), inputs_of(work, spec)
        key = work.key(inputs)
        if work.base and not find(work, spec, key) and (start := _head_start(work, spec, inputs)):
            work = replace(work, head_start=start)
            key = key_of({**inputs, "from the work tree": start.work_tree.name})
        return _find_or_build(work, spec, key)


def _head_start(work: Work, spec: Build, inputs: dict[str, Any]) -> incremental.HeadStart | None:
    """Only from a clean build that differs in nothing but its source."""
    assert work.base and work.source
    if work.base.digest == work.source.digest:
        return None
    key = key_of({**inputs, "source": work.base.digest})
    try:
        edited = incremental.edits(work.store, work.base.path, work.source.path, spec.incremental)
        record = work.memo.recall(key, network=spec.network)
        if not record or not (kept := work.store.verified_tree(record["tree"])):
            raise incremental.BuildsClean("the base was not built with these same inputs")
        if old_prefix := prefixes.in_place(work, record["prefix"]):
            incremental.require_movable(kept, [work.store.root / "scratch", old_prefix])
        start = incremental.head_start(work.store, kept, work.source.path, edited)
    except incremental.BuildsClean as reason:
        work.log.say(f"not incremental: {reason}")
        return None
    work.log.say(f"incremental: the base's work tree, with {', '.join(start.edited)} edited")
    return start


def _find_or_build(work: Work, spec: Build, key: str) -> Done:
    with work.store.lock(key, stop=work.stop):
        if found := find(work, spec, key):
            _replay_log(work, key)
            return _passed(work, spec, *found, cached=True)
        started, name = datetime.now(UTC), prefixes.free_name(work, key)
        with work.store.scratch() as scratch:
            in_place = prefixes.in_place(work, name)
            tree.remove(out := in_place or scratch / "out")
            out.mkdir()
            try:
                causes = run_command(work, spec, scratch, own_folders(work, spec, out))
            except Exception:
                tree.remove(out)  # it may be what fills the disk
                raise
            if causes:
                work.store.forget(key)  # an older pass must not answer for this failure
                if in_place:
                    tree.move(out, scratch / "out")
                failed.keep(work, spec, scratch)
                return Done(work.failure(causes))
            output = _keep(work, out, scratch / "src" if keeps_tree(work, spec) else None)
        record = {
            "output": output.digest,
            "prefix": name,
            "tree": output.tree and output.tree.name,
            "seconds": (datetime.now(UTC) - started).total_seconds(),
            "provenance": statement(work, spec, output, key, started),
        }
        if not work.vary:  # or the next `reproduce` would compare a varied build with its like
            tree.remove(log := _kept_log(work, key))
            shutil.copyfile(work.log_path, log)
            work.memo.remember(key, {**record, "log": tree.file_digest(log)})
        failed.forget(work, spec)
        return _passed(work, spec, output, record, cached=False)


def inputs_of(work: Work, spec: Build) -> dict[str, Any]:
    source = work.source.path if work.source else None
    host_files = work.engine.host_files(spec.run, declared_environment(work, spec), source)
    inputs = command_inputs(work, spec)
    if source and not work.engine.has_images:
        inputs["files behind"] = links.state_behind(source, work.store)
    return {
        **inputs,
        "caches": sorted(spec.caches),
        "keep_tree": spec.keep_tree or bool(spec.incremental),
        "hardware": [str(gpu) for gpu in work.place.gpus],
        # They choose the host, on which an output may depend, as with -march=native.
        **({"requires": sorted(work.job.requires)} if work.job.requires else {}),
        **({"host files": host_files} if host_files else {}),
    }


def find(work: Work, spec: Build, key: str) -> tuple[Output, dict[str, Any]] | None:
    record = work.memo.recall(key, network=spec.network)
    output = _intact_output(work, key, record) if record else None
    return (output, record) if output and record else None


def own_folders(work: Work, spec: Build, out: Path) -> dict[str, Folder]:
    # To copy a large cache would take an incremental build longer than to compile.
    empty = work.head_start is not None
    caches = {f"CACHE_{environment_name(name)}": work.cache(name, empty) for name in spec.caches}
    return {"OUT": Folder(out, prefix(work.job.name), "write"), **caches}


def _keep(work: Work, out: Path, work_tree: Path | None) -> Output:
    store = work.store
    if not work.engine.has_images:
        tree.reclaim(out)
        digest = store.digest(out)
    else:
        digest = store.put_tree(out)
        out = store.tree(digest)
    kept = store.put_tree(work_tree) if work_tree else None
    return Output(work.job.name, out, digest, store.tree(kept) if kept else None)


def _intact_output(work: Work, key: str, record: dict[str, Any]) -> Output | None:
    digest = record["output"]
    if tree.digest_if_readable(_kept_log(work, key)) != record["log"]:
        return None
    if folder := prefixes.in_place(work, record["prefix"]):
        if not work.store.holds(folder, digest):
            return None
    elif not (folder := work.store.verified_tree(digest)):
        return None
    kept = work.store.verified_tree(record["tree"]) if record["tree"] else None
    return None if record["tree"] and not kept else Output(work.job.name, folder, digest, kept)


def _kept_log(work: Work, key: str) -> Path:
    return work.store.area("logs", key) / "log"


def _replay_log(work: Work, key: str) -> None:
    work.log.say("cached; this is the log of the run that built it")
    with _kept_log(work, key).open("rb") as file:
        shutil.copyfileobj(file, work.log.file)


def _passed(
    work: Work, spec: Build, output: Output, record: dict[str, Any], *, cached: bool
) -> Done:
    provenance = Path("provenance", work.log_path.with_suffix(".intoto.json").name)
    target = work.log_path.parent.parent / provenance
    target.parent.mkdir(exist_ok=True)
    target.write_text(json.dumps(published(work, spec, record["provenance"])), encoding="utf-8")
    result = work.result(
        Status.PASSED,
        cached=cached,
        output=output.digest,
        libraries=libraries_in(output.folder, output.digest, work.store),
        abi_ignore=spec.abi_ignore,
        build_seconds=record["seconds"],
        provenance=str(provenance),
    )
    return Done(result, output=output if spec.keep_tree else replace(output, tree=None))
