"""A build job: found in the store by its key, or run and put there."""

import json
import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from linkmatrix.engines.base import Mount
from linkmatrix.execute import cache, incremental
from linkmatrix.execute.context import JobContext, JobOutcome, Output, prefix
from linkmatrix.execute.incremental import IncrementalBase
from linkmatrix.execute.inputs import Caches
from linkmatrix.execute.jobs import failed_trees, host_prefix, provenance, script
from linkmatrix.execute.jobs.libraries import libraries_in
from linkmatrix.results.model import Status
from linkmatrix.sources.snapshot import Snapshot
from linkmatrix.spec.fields import environment_name
from linkmatrix.spec.model import Build
from linkmatrix.store import tree


@dataclass
class Builder:
    context: JobContext
    spec: Build
    caches: Caches
    incremental_base: IncrementalBase | None = None

    def run(self, base_source: Snapshot | None, expected_seconds: float | None) -> JobOutcome:
        """It may be incremental, from the build of `base_source`."""
        context, spec = self.context, self.spec
        with context.placement.host.cores.contending(context.job.name, expected_seconds) as share:
            inputs = cache.build_inputs(context, spec)
            key = cache.job_key(context, inputs)
            if base_source and not find(context, spec, key):
                self.incremental_base = self._find_incremental_base(base_source, inputs)
            if self.incremental_base:
                key = cache.incremental_key(inputs, self.incremental_base.work_tree)
            with context.store.lock(key, stop=context.stop):
                if found := find(context, spec, key):
                    _replay_log(context, key)
                    return self._passed(*found, cached=True)
                return self._build(key, share)

    def own_mounts(self, out: Path) -> dict[str, Mount]:
        build = self.context.job.name
        # To copy a large cache would take an incremental build longer than to compile.
        empty = self.incremental_base is not None
        mounts = {"OUT": Mount(out, prefix(build), "write")}
        for name in self.spec.caches:
            mounts[f"CACHE_{environment_name(name)}"] = self.caches.mount(build, name, empty)
        return mounts

    def _find_incremental_base(
        self, base: Snapshot, inputs: cache.Inputs
    ) -> IncrementalBase | None:
        context, store, head = self.context, self.context.store, self.context.source
        assert head
        if base.digest == head.digest:
            return None
        key = cache.base_key(inputs, base.digest)
        try:
            edited = incremental.edits(store, base.path, head.path, self.spec.incremental)
            record = cache.get(context, key, network=self.spec.network)
            if not record or not (kept := store.verified_tree(record["tree"])):
                raise incremental.BuildsClean("the base was not built with these same inputs")
            if old_prefix := host_prefix.in_place(context, record["prefix"]):
                incremental.require_movable(kept, [store.root / "scratch", old_prefix])
            incremental.require_untouched(store, kept, edited)
        except incremental.BuildsClean as reason:
            context.log.say(f"not incremental: {reason}")
            return None
        names = tuple(entry.path for entry in edited)
        context.log.say(f"incremental: the base's work tree, with {', '.join(names)} edited")
        return IncrementalBase(kept, head.path, names)

    def _build(self, key: str, share: Callable[[int], int]) -> JobOutcome:
        context, spec, base = self.context, self.spec, self.incremental_base
        started, name = datetime.now(UTC), host_prefix.free_name(context, key)
        with context.store.scratch() as scratch:
            in_place = host_prefix.in_place(context, name)
            out = in_place or scratch / "out"
            tree.remove(out)
            out.mkdir()
            try:
                own = self.own_mounts(out)
                cores = None if context.engine.allocates else share(context.engine.cores())
                causes = script.run_script(context, spec, scratch, own, base, cores)
            except Exception:
                tree.remove(out)  # it may be what fills the disk
                raise
            if causes:
                context.store.remove_record(key)  # an older pass must not answer for this failure
                if in_place:
                    tree.move(out, scratch / "out")
                failed_trees.keep(context, spec, scratch)
                return JobOutcome(context.failure(causes, incremental=bool(base)))
            output = _keep(context, out, scratch / "src" if script.keeps_tree(spec, base) else None)
        record = {
            "output": output.digest,
            "prefix": name,
            "tree": output.tree and output.tree.name,
            "seconds": (datetime.now(UTC) - started).total_seconds(),
            "provenance": provenance.statement(context, spec, output, key, started, base),
        }
        if not context.options.perturb:  # or the next `reproduce` would compare two such builds
            log = _kept_log(context, key)
            tree.remove(log)
            shutil.copyfile(context.log_path, log)
            cache.put(context, key, {**record, "log": tree.file_digest(log)})
        failed_trees.forget(context, spec)
        return self._passed(output, record, cached=False)

    def _passed(self, output: Output, record: dict[str, Any], *, cached: bool) -> JobOutcome:
        context, spec = self.context, self.spec
        path = Path("provenance", context.log_path.with_suffix(".intoto.json").name)
        target = context.log_path.parent.parent / path
        target.parent.mkdir(exist_ok=True)
        statement = provenance.published(context, spec, record["provenance"])
        target.write_text(json.dumps(statement), encoding="utf-8")
        result = context.result(
            Status.PASSED,
            cached=cached,
            incremental=bool(self.incremental_base),
            output=output.digest,
            libraries=libraries_in(output.folder, output.digest, context.store),
            abi_ignore=spec.abi_ignore,
            build_seconds=record["seconds"],
            provenance=str(path),
        )
        return JobOutcome(result, output=output if spec.keep_tree else replace(output, tree=None))


def find(context: JobContext, spec: Build, key: str) -> tuple[Output, dict[str, Any]] | None:
    """The output and the record of that key, if the store has all of it undamaged."""
    record = cache.get(context, key, network=spec.network)
    if not record or tree.digest_if_readable(_kept_log(context, key)) != record["log"]:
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
    return Output(context.job.name, folder, digest, kept), record


def _keep(context: JobContext, out: Path, work_tree: Path | None) -> Output:
    store = context.store
    if not context.engine.has_images:
        tree.reclaim(out)
        digest = store.digest(out)
    else:
        digest = store.put_tree(out)
        out = store.tree(digest)
    kept = store.put_tree(work_tree) if work_tree else None
    return Output(context.job.name, out, digest, store.tree(kept) if kept else None)


def _kept_log(context: JobContext, key: str) -> Path:
    return context.store.area("logs", key) / "log"


def _replay_log(context: JobContext, key: str) -> None:
    context.log.say("cached; this is the log of the run that built it")
    with _kept_log(context, key).open("rb") as file:
        shutil.copyfileobj(file, context.log.file)
