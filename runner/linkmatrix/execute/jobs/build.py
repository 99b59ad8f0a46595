"""A build job: found in the store by its key, or run and put there.

The shared libraries in a build's output, recorded so that two runs can be compared later.
"""

import json
import shutil
from collections.abc import Iterator
from dataclasses import asdict, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from linkmatrix.engines.base import Mount
from linkmatrix.execute import incremental
from linkmatrix.execute.cache import code_digest
from linkmatrix.execute.context import JobContext, JobOutcome, Output, prefix
from linkmatrix.execute.jobs import host_prefix, script
from linkmatrix.execute.jobs.provenance import published, statement
from linkmatrix.execute.jobs.script import (
    command_inputs,
    declared_environment,
    keeps_tree,
    run_command,
)
from linkmatrix.linkcheck.binary.dynamic import Symbol
from linkmatrix.linkcheck.loader.inventory import read_binaries
from linkmatrix.results.model import Library, Status
from linkmatrix.sources import links
from linkmatrix.spec.fields import environment_name
from linkmatrix.spec.model import Build
from linkmatrix.store import tree
from linkmatrix.store.store import Store, key_of


def libraries_in(folder: Path, digest: str, store: Store) -> tuple[Library, ...]:
    key = key_of(["libraries", digest, code_digest()])
    if known := store.recall(key):
        return tuple(map(_recalled, known["libraries"]))
    libraries = tuple(_read(folder))
    store.remember(key, {"libraries": list(map(asdict, libraries))})
    return libraries


def _recalled(record: dict[str, Any]) -> Library:
    fields: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in record.items()}
    return Library(**fields)


def _read(folder: Path) -> Iterator[Library]:
    for binary in sorted(read_binaries(folder).binaries, key=lambda binary: binary.file):
        if binary.kind == "library":
            # The linker adds a symbol for each version's name, which nothing can import.
            exports = (symbol for symbol in binary.exports if symbol.name not in binary.versions)
            yield Library(
                file=binary.file,
                soname=binary.soname,
                needed=binary.needed,
                exports=tuple(sorted(map(_as_nm_writes, exports))),
                needed_versions=tuple(sorted({need.version for need in binary.version_needs})),
                device_code=tuple(binary.device.device_code),
            )


def _as_nm_writes(symbol: Symbol) -> str:
    if symbol.version is None:
        return symbol.name
    return f"{symbol.name}{'@@' if symbol.default else '@'}{symbol.version}"


def run_build(work: JobContext, spec: Build) -> JobOutcome:
    with work.place.host.cores.contending(work.job.name, work.seconds) as share:
        work, inputs = replace(work, share=share), inputs_of(work, spec)
        key = work.key(inputs)
        if work.base and not find(work, spec, key) and (start := _head_start(work, spec, inputs)):
            work = replace(work, head_start=start)
            key = key_of({**inputs, "from the work tree": start.work_tree.name})
        return _find_or_build(work, spec, key)


def _head_start(
    work: JobContext, spec: Build, inputs: dict[str, Any]
) -> incremental.IncrementalBase | None:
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
        if old_prefix := host_prefix.in_place(work, record["prefix"]):
            incremental.require_movable(kept, [work.store.root / "scratch", old_prefix])
        start = incremental.head_start(work.store, kept, work.source.path, edited)
    except incremental.BuildsClean as reason:
        work.log.say(f"not incremental: {reason}")
        return None
    work.log.say(f"incremental: the base's work tree, with {', '.join(start.edited)} edited")
    return start


def _find_or_build(work: JobContext, spec: Build, key: str) -> JobOutcome:
    with work.store.lock(key, stop=work.stop):
        if found := find(work, spec, key):
            _replay_log(work, key)
            return _passed(work, spec, *found, cached=True)
        started, name = datetime.now(UTC), host_prefix.free_name(work, key)
        with work.store.scratch() as scratch:
            in_place = host_prefix.in_place(work, name)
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
                script.keep(work, spec, scratch)
                return JobOutcome(work.failure(causes))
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
        script.forget(work, spec)
        return _passed(work, spec, output, record, cached=False)


def inputs_of(work: JobContext, spec: Build) -> dict[str, Any]:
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


def find(work: JobContext, spec: Build, key: str) -> tuple[Output, dict[str, Any]] | None:
    record = work.memo.recall(key, network=spec.network)
    output = _intact_output(work, key, record) if record else None
    return (output, record) if output and record else None


def own_folders(work: JobContext, spec: Build, out: Path) -> dict[str, Mount]:
    # To copy a large cache would take an incremental build longer than to compile.
    empty = work.head_start is not None
    caches = {f"CACHE_{environment_name(name)}": work.cache(name, empty) for name in spec.caches}
    return {"OUT": Mount(out, prefix(work.job.name), "write"), **caches}


def _keep(work: JobContext, out: Path, work_tree: Path | None) -> Output:
    store = work.store
    if not work.engine.has_images:
        tree.reclaim(out)
        digest = store.digest(out)
    else:
        digest = store.put_tree(out)
        out = store.tree(digest)
    kept = store.put_tree(work_tree) if work_tree else None
    return Output(work.job.name, out, digest, store.tree(kept) if kept else None)


def _intact_output(work: JobContext, key: str, record: dict[str, Any]) -> Output | None:
    digest = record["output"]
    if tree.digest_if_readable(_kept_log(work, key)) != record["log"]:
        return None
    if folder := host_prefix.in_place(work, record["prefix"]):
        if not work.store.holds(folder, digest):
            return None
    elif not (folder := work.store.verified_tree(digest)):
        return None
    kept = work.store.verified_tree(record["tree"]) if record["tree"] else None
    return None if record["tree"] and not kept else Output(work.job.name, folder, digest, kept)


def _kept_log(work: JobContext, key: str) -> Path:
    return work.store.area("logs", key) / "log"


def _replay_log(work: JobContext, key: str) -> None:
    work.log.say("cached; this is the log of the run that built it")
    with _kept_log(work, key).open("rb") as file:
        shutil.copyfileobj(file, work.log.file)


def _passed(
    work: JobContext, spec: Build, output: Output, record: dict[str, Any], *, cached: bool
) -> JobOutcome:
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
    return JobOutcome(result, output=output if spec.keep_tree else replace(output, tree=None))
