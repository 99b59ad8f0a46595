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
    folder = tmp_path_factory.mktemp("cuda") / "corpus"
    shutil.copytree(Path(__file__).parent / "corpus", folder)
    images.run("cuda", 'make -s -j"$(nproc)"', folder, cuda=request.param)
    return Corpus(request.param, folder)
