"""The engine with no container: it ignores images and isolates nothing."""

import os
import platform
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from threading import Event

from linkmatrix.engines.base import Advice, Engine, Exit, Mount, Task, Tool
from linkmatrix.engines.host.inputs import HostInputs
from linkmatrix.engines.log import Log
from linkmatrix.engines.process import run_process
from linkmatrix.errors import InfrastructureError
from linkmatrix.images.model import FileReader, Image, Recipe
from linkmatrix.store.store import Store

COMPILERS = (
    *("cc", "c++", "gcc", "g++", "gfortran", "clang", "clang++", "ld", "nvcc", "nvc", "nvc++"),
    *("icx", "icpx", "hipcc", "mpicc", "mpicxx", "mpifort", "javac", "rustc"),
)
GPU_CHOICE = ("CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER")
DRIVER_LIBRARIES = ("libcuda.so.1", "libnvidia-ml.so.1")


class HostEngine(Engine):
    name = "host"
    has_images = makes_images = allocates = False
    advice = Advice(
        no_engine="install bash",
        no_gpu="use a host with an NVIDIA GPU and its driver",
        broken_gpu="make nvidia-smi work on the host",
        tools=(
            Tool("cc", "compiles C", "gcc"),
            Tool("make", "runs makefiles", "make"),
            Tool("nvcc", "compiles CUDA", "the CUDA toolkit and put its bin folder on PATH"),
        ),
    )

    def __init__(self, store: Store, *, lists_gpus: bool = False) -> None:
        self._store = store
        self._lists_gpus = lists_gpus
        self._path = os.environ.get("PATH", os.defpath)
        self._inputs = HostInputs(self._path, store)

    @contextmanager
    def connect(self) -> Iterator[None]:
        if shutil.which("bash", path=self._path) is None:
            raise InfrastructureError("the host engine needs bash, and PATH has none")
        yield

    def describe(self) -> str:
        return f"host ({platform.machine()})"

    def identity(self) -> Mapping[str, object]:
        compilers = {}
        for name in COMPILERS:
            if found := shutil.which(name, path=self._path):
                status = Path(found).stat()
                compilers[name] = (os.path.realpath(found), status.st_size, status.st_mtime_ns)
        return {
            "engine": self.name,
            "cpu": platform.machine(),
            "path": self._path,
            "compilers": compilers,
            "store": str(self._store.root),  # outputs are built in place, and may name it
        }

    def host_files(
        self, script: str, env: Mapping[str, str], source: Path | None
    ) -> Mapping[str, str]:
        return self._inputs.of(script, env, source)

    def image(self, recipe: Recipe, log: Log, stop: Event, *, refresh: bool, keep: bool) -> Image:
        raise InfrastructureError("the host engine has no images")

    def path(self, mount: Mount) -> str:
        return str(mount.local)

    def run(self, task: Task, log: Log, stop: Event) -> Exit:
        with self._store.scratch() as home:
            env = {"PATH": self._path, "HOME": str(home)}
            # With no container, even a job that requires no GPU could take someone else's.
            env |= {name: os.environ[name] for name in GPU_CHOICE if name in os.environ}
            if self._lists_gpus and not task.gpus:
                env["CUDA_VISIBLE_DEVICES"] = ""
            env |= {**task.env, **task.secrets}
            if task.gpus and task.gpus != ("all",):
                env["CUDA_VISIBLE_DEVICES"] = ",".join(task.gpus)
            if task.gpus and (driver := _driver_folders()):
                search = [env.get("LD_LIBRARY_PATH"), *driver]
                env["LD_LIBRARY_PATH"] = ":".join(filter(None, search))
            if task.interactive:
                return Exit(subprocess.call(task.command, cwd=task.workdir.local, env=env))
            return run_process(
                task.command, log, stop, cwd=task.workdir.local, env=env, timeout=task.timeout
            )

    @contextmanager
    def files(self, image: Image | None) -> Iterator[FileReader]:
        yield lambda path: Path(path) if os.path.lexists(path) else None


def _driver_folders() -> list[str]:
    """On Kubernetes, as a rule, only the caller's LD_LIBRARY_PATH leads to the driver."""
    return [
        str(Path(folder).absolute())
        for folder in os.environ.get("LD_LIBRARY_PATH", "").split(":")
        if folder and any(os.path.lexists(Path(folder, name)) for name in DRIVER_LIBRARIES)
    ]
