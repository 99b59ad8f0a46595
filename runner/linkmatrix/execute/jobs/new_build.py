"""Makes a build that the store lacks, and puts it there."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from linkmatrix import activity
from linkmatrix.engines.base import Mount
from linkmatrix.execute import records, secrets
from linkmatrix.execute.context import JobContext, JobOutcome, Output, prefix
from linkmatrix.execute.incremental import warnings, whole_tree
from linkmatrix.execute.incremental.changes import Changes, in_source, listing
from linkmatrix.execute.incremental.resume import Resumed
from linkmatrix.execute.incremental.start import PreparedTree, Start
from linkmatrix.execute.inputs import Caches
from linkmatrix.execute.jobs import (
    dry_run,
    failed_trees,
    host_prefix,
    provenance,
    script,
    stored_build,
)
from linkmatrix.execute.jobs.stored_build import StoredBuild
from linkmatrix.execute.origin import Record
from linkmatrix.results import earlier_warnings
from linkmatrix.results.model import Cause
from linkmatrix.spec.fields import environment_name
from linkmatrix.spec.model import Build
from linkmatrix.store import tree
from linkmatrix.text import first_few

Share = Callable[[int], int]  # given the host's cores, gives this build's


@dataclass(frozen=True)
class Built:
    key: str
    output: Output
    record: Record
    cached: bool  # its script did not run


@dataclass(frozen=True)
class NewBuild:
    context: JobContext
    spec: Build
    caches: Caches
    share: Share
    key: str
    instrument: bool
    after_untrusted: bool = False  # it starts from a build that no trusted run has asked for

    def make(
        self, earlier: StoredBuild | None = None, start: Start | None = None
    ) -> Built | JobOutcome:
        """Clean, or from that start in the earlier build. A failure is the job's outcome."""
        context, spec = self.context, self.spec
        secrets.given(spec, untrusted=context.options.untrusted)  # before its prefix is emptied
        started, name = datetime.now(UTC), host_prefix.free_name(context, self.key)
        doing = activity.current()
        seconds_before = doing.seconds
        with context.store.scratch() as scratch:
            in_place = host_prefix.in_place(context, name)
            out = in_place or scratch / "out"
            try:
                if earlier and start:
                    causes = self._resume(scratch, out, earlier, start)
                else:
                    records.start_clean(context)
                    causes = self._run(scratch, out, None)
            except Exception:
                tree.remove(out)  # it may be what fills the disk
                raise
            if causes:
                records.remove(context, self.key)
                if in_place:
                    tree.move(out, scratch / "out")
                failed_trees.keep(context, spec, scratch)
                return JobOutcome(context.failure(causes, incremental=bool(start)))
            keeps_tree = spec.keep_tree or (spec.incremental and not self.instrument)
            output = stored_build.keep_output(context, out, scratch / "src" if keeps_tree else None)
        failed_trees.forget(context, spec)
        record = {
            "prefix": name,
            "seconds": doing.seconds - seconds_before,
            "incremental": bool(start),
            "instrumented": self.instrument,
        }
        return self._stored(output, record, started, earlier, cached=False)

    def take_over(self, earlier: StoredBuild, changes: Changes) -> Built:
        """Of a build that read none of the files that differ. A test may, in its kept tree."""
        context, store, output = self.context, self.context.store, earlier.output
        assert context.source
        started = datetime.now(UTC)
        if output.tree:
            whole_tree.require_untouched(listing(store, output.tree), changes)
            with store.scratch() as scratch:
                (scratch / "src").mkdir()
                store.link_out(output.tree, scratch / "src")
                whole_tree.apply(changes, context.source.path, scratch / "src")
                output = replace(output, tree=store.tree(store.put_tree(scratch / "src")))
        names = first_few([in_source(path) for path in changes.paths], 10) or "nothing"
        context.log.say(f"not built again, since it reads none of what has changed: {names}")
        stored_build.replay(context, earlier)
        assert earlier.compilation
        context.watch.compilations[context.job.id] = earlier.compilation
        return self._stored(output, earlier.record, started, earlier, cached=True)

    def _resume(self, scratch: Path, out: Path, earlier: StoredBuild, start: Start) -> list[Cause]:
        context = self.context
        mounts = partial(own_mounts, context, self.spec, self.caches, empty_caches=True)
        rules_of = partial(dry_run.rules_of, context, self.spec, mounts=mounts)
        resumed = Resumed(
            context, start, scratch / "src", partial(self._run, scratch, out), rules_of
        )
        if causes := resumed.build():
            return causes
        compiled, was_incremental = start.earlier.compiled, earlier.record["incremental"]
        found = warnings.inherited(
            earlier.log, compiled, resumed.standing, was_incremental=was_incremental
        )
        if found is not None:
            earlier_warnings.write(context.log_path, found)
        return []

    def _run(self, scratch: Path, out: Path, prepared: PreparedTree | None) -> list[Cause]:
        context = self.context
        tree.remove(out)
        out.mkdir()
        # Untrusted code gets a copy of each cache, which takes longer than to compile a few files.
        empty = bool(prepared and prepared.is_small and context.options.untrusted)
        own = own_mounts(context, self.spec, self.caches, out, empty_caches=empty)
        cores = None if context.engine.allocates else self.share(context.engine.cores())
        return script.run_script(
            context, self.spec, scratch, own, prepared, cores, instrument=self.instrument
        )

    def _stored(
        self,
        output: Output,
        record: Record,
        started: datetime,
        earlier: StoredBuild | None,
        *,
        cached: bool,
    ) -> Built:
        context, taken = self.context, earlier.output if earlier else None
        after_untrusted = self.after_untrusted or bool(
            earlier and earlier.record["after untrusted"]
        )
        record = {
            **record,
            "output": output.digest,
            "tree": output.tree and output.tree.name,
            "first built": earlier.record["first built"] if earlier else int(started.timestamp()),
            "after untrusted": after_untrusted,
            "provenance": provenance.statement(
                context, self.spec, output, self.key, started, taken
            ),
        }
        if not context.options.perturb:  # or the next `reproduce` would compare two such builds
            stored_build.put(context, self.key, record)
        return Built(self.key, output, record, cached)


def own_mounts(
    context: JobContext, spec: Build, caches: Caches, out: Path, *, empty_caches: bool = False
) -> dict[str, Mount]:
    build = context.job.name
    mounts = {"OUT": Mount(out, prefix(build), "write")}
    for name in spec.caches:
        mount = caches.mount(build, name, empty_caches, has_secrets=bool(spec.secrets))
        mounts[f"CACHE_{environment_name(name)}"] = mount
    return mounts
