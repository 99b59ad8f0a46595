"""The Apptainer engine, for machines that forbid Docker. It runs images that Docker built."""

import os
import platform
import re
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from threading import Event

from linkmatrix.engines.apptainer.launch import FENCES, Isolation, Launch, NotStarted
from linkmatrix.engines.apptainer.sif import converted, kept_image
from linkmatrix.engines.base import Exit, Mount, Task
from linkmatrix.engines.log import Log
from linkmatrix.engines.process import run_process
from linkmatrix.errors import InfrastructureError
from linkmatrix.images.layers import image_files
from linkmatrix.images.model import FileReader, Image, Recipe
from linkmatrix.store.store import Store


class ApptainerEngine:
    name = "apptainer"
    has_images = True
    makes_images = False
    allocates = False

    def __init__(self, store: Store) -> None:
        self._store = store
        self._refused: set[Isolation] = set()

    @contextmanager
    def connect(self) -> Iterator[None]:
        if not (program := shutil.which("apptainer")):
            raise InfrastructureError("the apptainer engine needs apptainer, and PATH has none")
        self._program = os.path.abspath(program)  # noqa: PTH100 - a link's name may matter to it
        said = subprocess.run([program, "--version"], capture_output=True, text=True)
        if not (version := re.search(r"(\d+)\.(\d+)\S*", said.stdout)):
            raise InfrastructureError(f"{program} does not run: {said.stderr.strip()}")
        self._version, self._release = version[0], (int(version[1]), int(version[2]))
        yield

    def describe(self) -> str:
        return f"apptainer {self._version} ({platform.machine()})"

    def identity(self) -> Mapping[str, object]:
        return {"engine": self.name, "cpu": platform.machine()}

    def host_files(
        self, script: str, env: Mapping[str, str], source: Path | None
    ) -> Mapping[str, str]:
        return {}

    def cores(self) -> int:
        return len(os.sched_getaffinity(0))

    def image(self, recipe: Recipe, log: Log, stop: Event, *, refresh: bool, keep: bool) -> Image:
        if refresh:
            log.say("not refreshed: Apptainer runs the image that the store holds")
        return kept_image(recipe, self._store, platform.machine())

    def path(self, folder: Mount) -> str:
        return folder.inside

    def run(self, task: Task, log: Log, stop: Event) -> Exit:
        assert task.image
        # All that a probe's log holds is read as its answer.
        notes = Log(BytesIO()) if task.name == "probe" else log
        file = converted(task.image, self._program, self._release, self._store, notes, stop)
        wanted = [fence for fence in FENCES if self._puts_up(fence, task)]
        while True:
            fences = [fence for fence in wanted if fence not in self._refused]
            with self._store.scratch() as folder:
                launch = Launch(task, self._program, file, folder, tuple(fences), self.allocates)
                try:
                    ended = launch.judge(self._start(launch, log, notes, stop))
                except NotStarted as error:
                    if not (refused := [f for f in fences if f.refusal.search(error.said)]):
                        raise
                    self._refused.update(refused)
                    continue
            for fence in wanted:
                if fence not in fences:
                    notes.say(fence.without)
            return ended

    @contextmanager
    def files(self, image: Image | None) -> Iterator[FileReader]:
        assert image
        with image_files(image, self._store) as reader:
            yield reader

    def _puts_up(self, fence: Isolation, task: Task) -> bool:
        return bool(fence.options(task))

    def _start(self, launch: Launch, log: Log, notes: Log, stop: Event) -> Exit:
        if launch.task.interactive:
            return Exit(subprocess.run(launch.command()).returncode)
        return run_process(launch.command(), log, stop, timeout=launch.task.timeout)
