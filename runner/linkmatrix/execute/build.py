"""A build job: found in the store by its key, or run and put there."""

import shutil
import time
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from linkmatrix.engines.task import Folder
from linkmatrix.execute.command import declared_environment, run_command
from linkmatrix.execute.libraries import read_libraries
from linkmatrix.execute.memo import code_digest
from linkmatrix.execute.work import Done, Output, Work, prefix
from linkmatrix.results.model import Library, Status
from linkmatrix.spec.model import Build
from linkmatrix.spec.names import environment_name
from linkmatrix.store import key_of, tree

LIBRARIES = TypeAdapter(tuple[Library, ...])


def run_build(work: Work, spec: Build) -> Done:
    key = _key(work, spec)
    with work.store.lock(key, stop=work.stop):
        record = work.memo.recall(key, network=spec.network)
        if record and (output := _intact_output(work, key, record)):
            _replay_log(work, key)
            return _passed(work, spec, output, record.get("seconds", 0.0), cached=True)
        started = time.monotonic()
        with work.store.scratch() as scratch:
            out = _empty_prefix(work, key, scratch)
            folders = {"OUT": Folder(out, prefix(work.job.name), "write")}
            for name in spec.caches:
                folders[f"CACHE_{environment_name(name)}"] = work.cache(name)
            if failure := run_command(work, spec, scratch, folders):
                work.store.forget(key)  # an older pass must not answer for this failure
                return Done(work.result(Status.FAILED, failure))
            seconds = time.monotonic() - started
            output = _keep(work, key, out, scratch / "src" if spec.keep_tree else None, seconds)
        return _passed(work, spec, output, seconds, cached=False)


def _key(work: Work, spec: Build) -> str:
    inputs = {
        "source": work.source and work.source.digest,
        "run": spec.run,
        "env": declared_environment(work, spec),
        "trees": {name: folder.name for name, folder in work.trees.items()},
        "caches": sorted(spec.caches),
        "network": spec.network,
        "keep_tree": spec.keep_tree,
        "hardware": [str(gpu) for gpu in work.place.gpus],
    }
    return key_of(["build", work.inputs, inputs])


def _in_place(work: Work, key: str) -> Path | None:
    """With no container, an output can be seen only at the path where it really lies."""
    return None if work.engine.has_images else work.store.area("outputs", key) / work.job.name


def _empty_prefix(work: Work, key: str, scratch: Path) -> Path:
    out = _in_place(work, key) or scratch / "out"
    tree.remove(out)
    out.mkdir()
    return out


def _keep(work: Work, key: str, out: Path, work_tree: Path | None, seconds: float) -> Output:
    store = work.store
    out.mkdir(exist_ok=True)
    if _in_place(work, key):
        digest = tree.tree_digest(out)
    else:
        digest = store.put_tree(out)
        out = store.tree(digest)
    kept = store.put_tree(work_tree) if work_tree else None
    shutil.copyfile(work.log_path, store.area("logs", key) / "log")
    work.memo.remember(key, {"output": digest, "tree": kept, "seconds": seconds})
    return Output(work.job.name, out, digest, store.tree(kept) if kept else None)


def _intact_output(work: Work, key: str, record: dict[str, Any]) -> Output | None:
    digest = record["output"]
    if folder := _in_place(work, key):
        if not folder.is_dir() or tree.tree_digest(folder) != digest:
            return None
    elif not (folder := work.store.verified_tree(digest)):
        return None
    kept = work.store.verified_tree(record["tree"]) if record["tree"] else None
    return None if record["tree"] and not kept else Output(work.job.name, folder, digest, kept)


def _replay_log(work: Work, key: str) -> None:
    work.log.say("cached; this is the log of the run that built it")
    kept = work.store.area("logs", key) / "log"
    if kept.exists():
        with kept.open("rb") as file:
            shutil.copyfileobj(file, work.log.file)


def _passed(work: Work, spec: Build, output: Output, seconds: float, *, cached: bool) -> Done:
    key = key_of(["libraries", output.digest, code_digest()])
    if known := work.store.recall(key):
        libraries = LIBRARIES.validate_python(known["libraries"])
    else:
        libraries = read_libraries(output.folder)
        work.store.remember(key, {"libraries": LIBRARIES.dump_python(libraries, mode="json")})
    result = work.result(
        Status.PASSED,
        cached=cached,
        output=output.digest,
        libraries=libraries,
        abi_ignore=spec.abi_ignore,
        build_seconds=seconds,
    )
    return Done(result, output=output)
