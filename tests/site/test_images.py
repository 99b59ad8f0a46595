"""What the repository's images promise to the workloads that are built and run in them."""

import pytest

KERNEL = """
#include <cmath>
#include <cuda/std/type_traits>
__global__ void turn(double *x) { *x = sinpi(*x); }
int main() { int count; cudaGetDeviceCount(&count); }
"""


@pytest.mark.parametrize("cuda", ["12.9", pytest.param("13.2", marks=pytest.mark.long)])
def test_nvcc_of_the_named_version_agrees_with_glibc(images, tmp_path, cuda):
    (tmp_path / "turn.cu").write_text(KERNEL)
    script = (
        "nvcc --version; nvcc -arch=sm_80 -cudart shared turn.cu; ./a.out; cuobjdump -lelf a.out"
    )
    output = images.run("cuda", script, tmp_path, cuda=cuda).stdout
    assert f"release {cuda}," in output
    assert "sm_80.cubin" in output


def test_the_loader_finds_the_cuda_runtime_and_nothing_else_of_the_toolkit(images, tmp_path):
    cache = images.run("cuda", "/sbin/ldconfig -p", tmp_path, cuda="12.9").stdout
    found = {line.split()[0] for line in cache.splitlines() if "/usr/local/cuda" in line}
    assert found == {"libcudart.so", "libcudart.so.12"}


def test_the_toolkit_has_one_stub_driver_where_nvidia_keeps_it(images, tmp_path):
    script = "cd /usr/local/cuda; find $PWD -name libcuda.so; realpath -e lib64/stubs/libcuda.so"
    stubs = images.run("cuda", script, tmp_path, cuda="12.9").stdout.splitlines()
    assert len(stubs) == 2 and stubs[0] == stubs[1]


def test_the_runtime_has_mpirun_and_no_compiler_or_cuda(images, tmp_path):
    script = "command -v cc gcc nvcc mpirun; find / -xdev -name 'libcuda*' 2>/dev/null || true"
    assert images.run("runtime", script, tmp_path).stdout == "/usr/bin/mpirun\n"
