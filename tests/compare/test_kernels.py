"""Which CUDA kernels changed. cuobjdump is the oracle for what each one takes."""

import re

import pytest
from git_projects import write

from linkmatrix.linkcheck.binary.kernels import read_kernels, stable_name

SOURCE = """\
namespace { __global__ void unnamed(int *p) { *p = 1; } }
static __global__ void internal(int *p) { *p = 2; }
extern "C" __global__ void work(int *p) { p[0] = 3; }
int main() { unnamed<<<1, 1>>>(0); internal<<<1, 1>>>(0); work<<<1, 1>>>(0); }
"""
SPILL = "int a[64]; for (int i = 0; i < p[65]; i++) a[i] = p[i] * i; p[0] = a[p[64]];"
BUILD = """
for side in base head; do (cd $side; mkdir out
  nvcc -Xcompiler -fPIC -gencode arch=compute_80,code=sm_80 -gencode arch=compute_90,code=sm_90 \
    -c $PWD/k.cu
  g++ -shared k.o -o out/libk.so
  nvcc -cudart shared -rdc=true -Xfatbin -compress-all -arch=sm_80 $PWD/k.cu -o out/tool
  for file in libk.so tool; do cuobjdump -res-usage out/$file > $file.txt; done
) done
"""


@pytest.fixture(scope="module")
def folder(images, tmp_path_factory):
    files = {"base/k.cu": SOURCE, "head/k.cu": "\n" + SOURCE.replace("p[0] = 3;", SPILL)}
    folder = write(tmp_path_factory.mktemp("kernels"), files)
    images.run("cuda", BUILD, folder)
    return folder


def test_only_the_kernel_that_changed_is_listed(builds, folder):
    base, head = (builds.make(f"cp {folder}/{side}/out/* out") for side in ("base", "head"))
    compared = builds.compare(base, head)
    (output,) = compared.found.outputs
    assert [(each.file, each.name, each.architecture) for each in output.kernels] == [
        ("libk.so", "work", "sm_80"),
        ("libk.so", "work", "sm_90"),
        ("tool", "work", "sm_80"),
    ]
    assert compared.verdict == "safe"
    assert re.search(
        r"`work` for sm.?_90: \d+ registers, 0 B stack.* → .* 256 B stack", compared.page
    )


@pytest.mark.parametrize("file", ["libk.so", "tool"])
def test_registers_and_stack_agree_with_cuobjdump(folder, file):
    pattern = r"Function (\S+):\s+REG:(\d+) STACK:(\d+) SHARED:\d+ LOCAL:(\d+)"
    rows = re.findall(pattern, (folder / f"head/{file}.txt").read_text())
    expected = sorted((stable_name(name), *map(int, figures)) for name, *figures in rows)
    kernels = read_kernels(str(folder / "head/out" / file))
    assert len(kernels) >= 3
    assert (
        sorted((each.name, each.registers, each.stack, each.local) for each in kernels) == expected
    )


def test_damaged_device_code_is_named_and_is_no_verdict(builds, folder, tmp_path):
    data = (folder / "head/out/libk.so").read_bytes()
    table = data.rindex(b"\x7fELF") + 40  # where the last cubin says that its sections are
    (tmp_path / "libk.so").write_bytes(data[:table] + b"\xff" * 8 + data[table + 8 :])
    base = builds.make(f"cp {folder}/base/out/libk.so out")
    compared = builds.compare(base, builds.make(f"cp {tmp_path}/libk.so out"))
    assert (compared.verdict, "its kernels were not compared" in compared.page) == ("safe", True)
