import fcntl
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest


@dataclass(frozen=True)
class Corpus:
    """What corpus/Makefile builds with one version of CUDA."""

    version: str
    folder: Path

    def __truediv__(self, name):
        return self.folder / name


@pytest.fixture(scope="session", params=["12.9", "13.2"])
def cuda(request, images, tmp_path_factory):
    """Built once a run: workers that take a file at a time would each build it for every file."""
    top = tmp_path_factory.getbasetemp()
    folder = (top.parent if "PYTEST_XDIST_WORKER" in os.environ else top) / f"cuda-{request.param}"
    with Path(f"{folder}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "built").exists():
            shutil.copytree(Path(__file__).parent / "corpus", folder, dirs_exist_ok=True)
            images.run("cuda", 'make -s -j"$(nproc)"; touch built', folder, cuda=request.param)
    return Corpus(request.param, folder)
