"""Asks make for the rules of a finished work tree, in a copy that is then thrown away."""

import io
import os
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from linkmatrix.engines.base import Mount
from linkmatrix.engines.log import Log
from linkmatrix.execute.context import JobContext
from linkmatrix.execute.incremental.changes import BuildsClean
from linkmatrix.execute.incremental.start import PreparedTree
from linkmatrix.execute.jobs import script
from linkmatrix.reach.make import rules
from linkmatrix.reach.make.files import lists_headers
from linkmatrix.spec.model import Build
from linkmatrix.store import tree

OwnMounts = Callable[[Path], dict[str, Mount]]  # given the folder for $OUT


def rules_of(context: JobContext, spec: Build, work_tree: Path, mounts: OwnMounts) -> rules.Rules:
    with context.store.scratch() as scratch:
        for name in ("src", "out", "dry-run"):
            (scratch / name).mkdir()
        tree.copy(work_tree, scratch / "src")
        now = time.time()  # so that a script which looks for edited files leaves nothing out
        for path, item in tree.walk(scratch / "src"):
            if lists_headers(path) and item.is_file(follow_symlinks=False):
                os.truncate(item, 0)
            os.utime(item, (now, now), follow_symlinks=False)
        prepared = PreparedTree(is_configured=True)
        task = script.make_task(context, spec, scratch, mounts(scratch / "out"), prepared)
        shared = Mount(scratch / "dry-run", "/dry-run", "write")
        inside = context.engine.path(shared)
        places = {**script.places_of(context, task), "DRY_RUN": inside}
        text, variables = rules.prepare(shared.local, inside, spec.run)
        task = replace(
            task,
            script=text,
            workdir=replace(task.workdir, access="private"),
            folders=(*task.folders, shared),
            env={**task.env, **variables},
        )
        with script.turn_on_host(context):
            ended = context.engine.run(task, Log(io.BytesIO()), context.stop)
        if ended.timed_out or ended.out_of_memory:
            raise BuildsClean("make did not get through a dry run")
        tree.reclaim(shared.local)
        return rules.read(shared.local, places)
