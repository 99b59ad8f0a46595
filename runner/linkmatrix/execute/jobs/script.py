"""The work trees of failed jobs, kept for `shell`.

Runs the script of a build or a test, with the folders and environment that it is promised.

Tells whether a full disk is why a script failed, when the disk has some room again.

A compiler removes the output that it could not finish. Its words alone will not do, since a test
may speak of a full disk on purpose. Only of a quota are they the sole sign.
"""

import errno
import io
import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from linkmatrix.engines.base import Exit, Mount, Task
from linkmatrix.engines.log import Log, open_log
from linkmatrix.errors import InfrastructureError, Stopped
from linkmatrix.execute import ages
from linkmatrix.execute.context import JobContext
from linkmatrix.results.causes import of_exit_status
from linkmatrix.results.model import Cause, CauseKind
from linkmatrix.spec.fields import environment_name
from linkmatrix.spec.model import Build, Command, Test
from linkmatrix.store import disk_space, tree
from linkmatrix.store.disk_space import DiskFull, Room
from linkmatrix.store.store import key_of

SEARCHED_BYTES = 1 << 20
SCARCE_BYTES = 1 << 30
PROBE = "stat -f -c '%a %S %d %c' /tmp ."
PROBE_SECONDS = 60


def refuse_if_full(work: JobContext, room: Room, log_start: int) -> None:
    with work.log_path.open("rb") as log:
        log.seek(max(log_start, log.seek(0, os.SEEK_END) - SEARCHED_BYTES))
        said = log.read().decode(errors="replace").lower()
    if os.strerror(errno.EDQUOT).lower() in said:  # a quota shows in no count of free blocks
        raise DiskFull("its log says that a quota is used up")
    if os.strerror(errno.ENOSPC).lower() in said:
        room.refuse_if_below(SCARCE_BYTES)
        if not work.engine.allocates and _is_scarce_inside(work):
            raise DiskFull("that of its /tmp, or of the engine")


def _is_scarce_inside(work: JobContext) -> bool:
    """As a job sees it, which may be on another machine."""
    answer = io.BytesIO()
    with work.store.scratch() as scratch:
        probe = Task(PROBE, work.image, Mount(scratch, "/src", "private"), timeout=PROBE_SECONDS)
        work.engine.run(probe, Log(answer), work.stop)
    for words in map(bytes.split, answer.getvalue().splitlines()):
        if len(words) == 4 and all(map(bytes.isdigit, words)):
            blocks, size, free_files, files = map(int, words)
            if blocks * size < SCARCE_BYTES or free_files < files // 100:
                return True
    return False


OTHER_HOST_NAME = "another-host"


def declared_environment(work: JobContext, spec: Command) -> dict[str, str]:
    variables = {environment_name(name): value for name, value in work.job.variables.items()}
    return {**variables, **spec.env}


def command_inputs(work: JobContext, spec: Command) -> dict[str, Any]:
    """All that decides what the script does."""
    inputs = {
        **work.inputs,
        "source": work.source and work.source.digest,
        "run": spec.run,
        "env": declared_environment(work, spec),
        "trees": {name: folder.name for name, folder in work.trees.items()},
        "network": spec.network,
    }
    if work.source and work.source.ages:
        inputs["source times"] = key_of(work.source.ages)
    return inputs


def keeps_tree(work: JobContext, spec: Build) -> bool:
    """No build starts from the tree of an incremental one."""
    return spec.keep_tree or (bool(spec.incremental) and not work.head_start)


def run_command(
    work: JobContext, spec: Command, scratch: Path, own: Mapping[str, Mount]
) -> list[Cause]:
    """Gives why the script failed, if it did."""
    if work.stop.is_set():  # a quick script would end before the engine looks
        raise Stopped
    task = make_task(work, spec, scratch, own)
    may_keep_ages = task.workdir.access == "write" and task.workdir.digest is None
    aged = ages.read(task.workdir.local) if may_keep_ages else {}
    log_start = work.log_path.stat().st_size
    with turn_on_host(work, alone=task.alone), disk_space.watched(work.store.root) as seen:
        with open_log(work.log_path) as log:
            ended = work.engine.run(task, log, work.stop)
        replaced = _replaced({"SRC": task.workdir, **own})
        if ending := _ending(ended, spec):
            refuse_if_full(work, seen, log_start)
    if aged and not ending:
        ages.write_list(aged, task.workdir.local)
    return [*ending, *replaced]


def make_task(work: JobContext, spec: Command, scratch: Path, own: Mapping[str, Mount]) -> Task:
    """The script in `scratch/src`, with the `own` folders as variables."""
    jobs = _jobs(work, spec)
    folders = {**_private_copies(work, spec, scratch), **own}
    for output in work.outputs.values():
        folders[f"OUT_{environment_name(output.name)}"] = output.mount
    workdir = folders["SRC"]
    return Task(
        script=spec.run,
        image=work.image,
        workdir=workdir,
        folders=tuple(folder for folder in folders.values() if folder != workdir),
        env={
            **declared_environment(work, spec),
            **{variable: work.engine.path(folder) for variable, folder in folders.items()},
            "JOBS": str(jobs),
            "SOURCE_DATE_EPOCH": str(tree.SOURCE_DATE_EPOCH),
            **({"LINKMATRIX_INCREMENTAL": "1"} if work.head_start else {}),
        },
        timeout=spec.timeout,
        network=spec.network,
        cpus=spec.cpus,
        memory=spec.memory,
        gpus=tuple(gpu.uuid for gpu in work.place.gpus),
        devices=work.place.devices,
        name=work.job.id,
        alone=isinstance(spec, Test) and bool(spec.metrics),
        hostname=OTHER_HOST_NAME if work.vary else None,
        nodes=spec.nodes if isinstance(spec, Test) else None,
        ranks=spec.ranks if isinstance(spec, Test) else None,
    )


def _jobs(work: JobContext, spec: Command) -> int:
    cores = work.engine.cores()
    share = cores if work.engine.allocates else work.share(cores)
    most = max(1, min(int(spec.cpus or cores), cores))
    if work.vary:
        return most + 1
    return most if spec.cpus else share


@contextmanager
def turn_on_host(work: JobContext, *, alone: bool = False) -> Iterator[None]:
    """Lets jobs run side by side, but a measurement alone, among all runs on this store."""
    host = f"host {work.place.host.entry.address or ''}"
    with ExitStack() as turn:
        if not work.engine.allocates:
            # Whoever waits holds the gate, so that a stream of builds cannot starve a measurement.
            with work.store.lock(f"gate of {host}", stop=work.stop):
                turn.enter_context(work.store.lock(host, shared=not alone, stop=work.stop))
        yield


def _private_copies(work: JobContext, spec: Command, scratch: Path) -> dict[str, Mount]:
    trees = {f"TREE_{environment_name(name)}": (name, kept) for name, kept in work.trees.items()}
    # A configured tree names the path where it was built, so it goes there when that is free.
    in_place = work.source is None and len(trees) == 1
    if work.head_start:
        src = _copy(work.head_start.work_tree, scratch / "src", "/src")
        work.head_start.apply_edits(src.local)
        src = replace(src, digest=None)
    elif work.source:
        src = _copy(work.source.path, scratch / "src", "/src", work.source.ages)
    else:
        src = _copy(next(iter(work.trees.values())) if in_place else None, scratch / "src", "/src")
    if isinstance(spec, Build) and keeps_tree(work, spec):
        src = replace(src, access="write")
    return {"SRC": src} | {
        variable: src if in_place else _copy(kept, scratch / "trees" / name, f"/trees/{name}")
        for variable, (name, kept) in trees.items()
    }


def _copy(
    stored: Path | None, target: Path, inside: str, aged: Mapping[str, int] | None = None
) -> Mount:
    """`aged` comes with a source. A kept tree brings its own."""
    target.mkdir(parents=True)
    digest = None
    if stored:
        tree.copy(stored, target)
        if aged is None:
            aged = ages.take_list(target)
        if aged:
            ages.apply(aged, target)
        else:
            digest = stored.name  # an engine may then take the tree from the store, times and all
    os.utime(target, (tree.SOURCE_DATE_EPOCH, tree.SOURCE_DATE_EPOCH))
    return Mount(target, inside, "private", digest)


def _replaced(folders: Mapping[str, Mount]) -> list[Cause]:
    """With no container, a script can put a link in a folder's place. It is never followed."""
    causes = []
    for variable, folder in folders.items():
        if folder.access == "write" and not folder.lasting and not tree.is_folder(folder.local):
            if os.path.lexists(folder.local):
                folder.local.unlink()
                message = f"${variable} is no longer a folder"
                causes.append(Cause(CauseKind.FOLDER_REPLACED, variable, message))
            folder.local.mkdir()
    return causes


def _ending(ended: Exit, spec: Command) -> list[Cause]:
    if ended.out_of_memory and not spec.memory and not ended.timed_out:
        raise InfrastructureError("killed because the machine has too little memory")
    causes = []
    if ended.timed_out:
        causes.append(Cause(CauseKind.TIMEOUT, "", f"timed out after {spec.timeout:g} s"))
    if ended.out_of_memory and spec.memory:
        message = f"killed for using more than its {spec.memory / 2**20:g} MiB of memory"
        causes.append(Cause(CauseKind.OUT_OF_MEMORY, "", message))
    if ended.status and not causes:
        causes.append(of_exit_status(ended.status))
    return causes


PARTS = ("src", "out")


def keep(work: JobContext, spec: Command, scratch: Path) -> None:
    """If it can: the job has failed all the same."""
    with work.store.lock(key := _key(work, spec)), suppress(OSError, RecursionError):
        tree.remove(_folder(work, spec))
        # Its modes are the job's own: it may hold a device, or a program that runs as the caller.
        work.store.area("failed", key).chmod(0o700)
        for part in PARTS:
            if tree.is_folder(scratch / part):
                tree.move(scratch / part, work.store.area("failed", key) / part)


def forget(work: JobContext, spec: Command) -> None:
    if _folder(work, spec).exists():
        with work.store.lock(_key(work, spec)):
            tree.remove(_folder(work, spec))


def restore(work: JobContext, spec: Command, scratch: Path) -> bool:
    """Lays a copy of what the job left, under these same inputs, in the scratch folder."""
    with work.store.lock(key := _key(work, spec)):
        if _folder(work, spec).is_dir():
            work.store.area("failed", key)  # so that `gc` leaves it meanwhile
        kept = [part for part in PARTS if (_folder(work, spec) / part).is_dir()]
        for part in kept:
            tree.remove(scratch / part)
            tree.copy(_folder(work, spec) / part, scratch / part)
    return bool(kept)


def _key(work: JobContext, spec: Command) -> str:
    return key_of(["failed", command_inputs(work, spec)])


def _folder(work: JobContext, spec: Command) -> Path:
    return work.store.root / "areas" / "failed" / _key(work, spec)
