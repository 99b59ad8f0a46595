"""NVIDIA's own libraries, which are large, compressed and built in ways that no fixture is."""

import subprocess
from pathlib import Path

import pytest
from cuobjdump_oracle import architectures_by_cuobjdump, architectures_read

from linkmatrix.site.network import build_args

pytestmark = pytest.mark.long  # a gigabyte to fetch for each version

NAMES = ["libcublas.so", "libcublasLt.so", "libcurand.so", "libnvjpeg.so"]


def docker(*words):
    done = subprocess.run(["docker", *map(str, words)], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


@pytest.fixture(scope="module", params=["12.9", "13.2"])
def libraries(request, images, tmp_path_factory):
    version, folder = request.param, tmp_path_factory.mktemp("nvidia")
    arguments = {**build_args(), "BASE": images.id("cuda", cuda=version), "CUDA": version}
    options = [f"--build-arg={name}={value}" for name, value in arguments.items()]
    context = Path(__file__).parent / "nvidia-libraries"
    image = docker("build", "--quiet", "--network=host", *options, context)
    script = "".join(f"cp /opt/nvidia/lib/{name}.?? /out/{name}\n" for name in NAMES)
    options = ["--rm", "--network=none", "--memory=2g", "-v", f"{folder}:/out"]
    docker("run", *options, image, "sh", "-ec", script)
    yield version, folder
    for name in NAMES:
        (folder / name).unlink()


def test_every_image_agrees_with_cuobjdump(libraries, images):
    version, folder = libraries
    listed = architectures_by_cuobjdump(images, folder, NAMES, version)
    assert {name: architectures_read(folder / name) for name in NAMES} == listed


@pytest.mark.parametrize("name", NAMES)
def test_they_run_on_the_gpus_that_their_release_supports(libraries, shop, name):
    version, folder = libraries

    def fails_on(gpu):
        machine = {"gpu": gpu, "driver_cuda": version}
        return "runs-on" in shop.check(folder / name, runs_on=[machine]).errors

    assert not fails_on("sm_90")
    assert fails_on("sm_70") == (version == "13.2")
