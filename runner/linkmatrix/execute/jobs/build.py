"""A build job: found in the store by its key, or run and put there."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from linkmatrix.engines.base import Mount
from linkmatrix.execute import cache, incremental, records
from linkmatrix.execute.context import JobContext, JobOutcome, prefix
from linkmatrix.execute.incremental import BuildsClean, IncrementalBase
from linkmatrix.execute.inputs import Caches
from linkmatrix.execute.jobs import failed_trees, host_prefix, provenance, script, stored_build
from linkmatrix.execute.jobs.libraries import files_in, libraries_in
from linkmatrix.execute.jobs.stored_build import StoredBuild
from linkmatrix.reach.counterparts import SourceFile
from linkmatrix.results.log import telling_lines
from linkmatrix.results.model import Status
from linkmatrix.sources.snapshot import Snapshot
from linkmatrix.spec.fields import environment_name
from linkmatrix.spec.model import Build
from linkmatrix.store import tree

Share = Callable[[int], int]  # given the host's cores, gives this build's


@dataclass
class Builder:
    context: JobContext
    spec: Build
    caches: Caches
    incremental_base: IncrementalBase | None = None
    instrument: bool = False

    def run(self, base_source: Snapshot | None, expected_seconds: float | None) -> JobOutcome:
        """It may be incremental, from the build of `base_source`."""
        context = self.context
        with context.placement.host.cores.contending(context.job.name, expected_seconds) as share:
            if context.job.id in context.watch.instrumented:
                outcome = replace(self, instrument=True)._find_or_build(base_source, share)
                if outcome.output:
                    return outcome
                # Whether it builds as its users build it is what the verdict must rest on.
                lines = telling_lines(context.log_path)
                reason = f"it does not build with --coverage: {''.join(lines[:1])}"
                context.watch.unmeasured[context.job.id] = reason
                self._start_again(reason)
            return self._find_or_build(base_source, share)

    def own_mounts(self, out: Path) -> dict[str, Mount]:
        build = self.context.job.name
        # To copy a large cache would take an incremental build longer than to compile.
        empty = self.incremental_base is not None
        mounts = {"OUT": Mount(out, prefix(build), "write")}
        for name in self.spec.caches:
            mounts[f"CACHE_{environment_name(name)}"] = self.caches.mount(build, name, empty)
        return mounts

    def _find_or_build(self, base_source: Snapshot | None, share: Share) -> JobOutcome:
        context = self.context
        plain = cache.build_inputs(context, self.spec)
        inputs = cache.with_coverage(plain) if self.instrument else plain
        key = cache.job_key(context, inputs)
        if base_source and not self._find(key):
            try:
                if base := self._find_incremental_base(base_source, plain):
                    from_base = cache.incremental_key(inputs, base.work_tree)
                    return replace(self, incremental_base=base)._under_key(from_base, share)
            except BuildsClean as reason:
                self._start_again(f"not incremental: {reason}")
        return self._under_key(key, share)

    def _start_again(self, reason: str) -> None:
        """What a discarded build printed must not be read as the job's warnings or failures."""
        if self.context.job.id in self.context.watch.compilations:
            self.context.log.file.truncate(0)
        self.context.log.say(reason)

    def _under_key(self, key: str, share: Share) -> JobOutcome:
        context = self.context
        with context.store.lock(key, stop=context.stop):
            if not (found := self._find(key)):
                return self._build(key, share)
            stored_build.replay_log(context, key)
            if context.job.id in context.watch.jobs:
                context.watch.compilations.pop(context.job.id, None)
                if compiled := stored_build.compilation(context, key, found.record):
                    context.watch.compilations[context.job.id] = compiled
            return self._passed(found, cached=True)

    def _find(self, key: str) -> StoredBuild | None:
        context = self.context
        found = stored_build.find(context, self.spec, key)
        needs_compilation = context.watch.insists and context.job.id in context.watch.jobs
        if found and needs_compilation and not stored_build.compilation(context, key, found.record):
            return None
        return found

    def _find_incremental_base(
        self, base: Snapshot, inputs: cache.Inputs
    ) -> IncrementalBase | None:
        context, store, head = self.context, self.context.store, self.context.source
        assert head
        if base.digest == head.digest:
            return None
        edited = incremental.edits(store, base.path, head.path, self.spec.incremental)
        key = cache.base_key(inputs, base.digest)
        record = records.get(context, key, network=self.spec.network)
        if not record or not (kept := store.verified_tree(record["tree"])):
            raise BuildsClean("the base was not built with these same inputs")
        if old_prefix := host_prefix.in_place(context, record["prefix"]):
            incremental.require_movable(kept, [store.root / "scratch", old_prefix])
        incremental.require_untouched(store, kept, edited)
        if not (compiled := stored_build.compilation(context, key, record)):
            raise BuildsClean("it is not known what base's build compiled")
        names = [entry.path for entry in edited]
        files = tuple(SourceFile(name, (base.path / name).read_bytes()) for name in names)
        tracked = frozenset(entry.path for entry in store.listing(base.path))
        found = IncrementalBase(kept, head.path, files, tracked, compiled)
        found.require_verifiable()
        context.log.say(f"incremental: the base's work tree, with {', '.join(names)} edited")
        return found

    def _build(self, key: str, share: Share) -> JobOutcome:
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
                causes = script.run_script(
                    context, spec, scratch, own, base, cores, instrument=self.instrument
                )
                if base:
                    compiled = context.watch.compilations.get(context.job.id)
                    base.require_complete(compiled, failed=bool(causes))
            except Exception:
                tree.remove(out)  # it may be what fills the disk
                raise
            if causes:
                records.remove(context, key)  # an older pass must not answer for this failure
                if in_place:
                    tree.move(out, scratch / "out")
                failed_trees.keep(context, spec, scratch)
                return JobOutcome(context.failure(causes, incremental=bool(base)))
            work_tree = scratch / "src" if script.keeps_tree(spec, base) else None
            output = stored_build.keep_output(context, out, work_tree)
        record = {
            "output": output.digest,
            "prefix": name,
            "tree": output.tree and output.tree.name,
            "seconds": (datetime.now(UTC) - started).total_seconds(),
            "provenance": provenance.statement(context, spec, output, key, started, base),
        }
        if not context.options.perturb:  # or the next `reproduce` would compare two such builds
            stored_build.put(context, key, record)
        failed_trees.forget(context, spec)
        return self._passed(StoredBuild(output, record), cached=False)

    def _passed(self, built: StoredBuild, *, cached: bool) -> JobOutcome:
        context, spec, output = self.context, self.spec, built.output
        path = Path("provenance", context.log_path.with_suffix(".intoto.json").name)
        target = context.log_path.parent.parent / path
        target.parent.mkdir(exist_ok=True)
        statement = provenance.published(context, spec, built.record["provenance"])
        target.write_text(json.dumps(statement), encoding="utf-8")
        result = context.result(
            Status.PASSED,
            cached=cached,
            incremental=bool(self.incremental_base),
            instrumented=self.instrument,
            output=output.digest,
            libraries=libraries_in(output.folder, output.digest, context.store),
            files=files_in(output.folder),
            abi_ignore=spec.abi_ignore,
            build_seconds=built.record["seconds"],
            provenance=str(path),
        )
        work_tree = output.tree if spec.keep_tree else None
        output = replace(output, tree=work_tree, instrumented=self.instrument)
        return JobOutcome(result, output=output)
