"""The manual's matrix for a site's own benchmark, in its real images."""

import shlex
import shutil
import subprocess

import pytest
from docs_examples import DOCS, blocks

PAGE = "guides/own-benchmark.md"
MAKEFILE = """
flags :=
ifeq ($(HAVE_PORTALS),1)
  flags += -DWITH_PORTALS -lportals
endif
ifeq ($(HAVE_CUDA),1)
  flags += kernel.o -L/usr/local/cuda/lib64 -lcudart_static -lstdc++
install: kernel.o
endif
install: ; mkdir -p $(PREFIX) && cc -o $(PREFIX)/bench bench.c $(flags)
kernel.o: ; nvcc -c -arch=$(CUARCH) kernel.cu
"""
PROGRAM = """
#include <stdio.h>
#ifdef WITH_PORTALS
#include <portals4.h>
#else
#define PtlInit() 0
#endif
int main(void) { puts("8 1.5"); return PtlInit(); }
"""


@pytest.fixture
def site(in_docker, images):
    images.id("toolchain")
    for name in ("cuda", "toolchain"):
        shutil.copytree(DOCS.parent / "images" / name, in_docker.folder / "images" / name)
    in_docker.write("matrix.yaml", *blocks(PAGE, "yaml"))
    in_docker.write("images/site/Dockerfile", *blocks(PAGE, "dockerfile"))
    in_docker.write("images/site/portals4/include/portals4.h", "int PtlInit(void);\n")
    source = in_docker.write("images/site/portals4/lib/init.c", "int PtlInit(void) { return 0; }\n")
    library = ["gcc", "-shared", "-fPIC", "-o", "libportals.so", "init.c"]
    subprocess.run(library, cwd=source.parent, check=True)
    in_docker.write("benchmark/Makefile", MAKEFILE)
    in_docker.write("benchmark/bench.c", PROGRAM)
    in_docker.write("benchmark/kernel.cu", "__global__ void mark(int *at) { *at = 1; }\n")
    return in_docker


def test_the_layer_and_the_architecture_reach_the_build(site):
    program, command, *options = shlex.split(*blocks(PAGE, "sh"))
    assert (program, command) == ("linkmatrix", "run")
    ran = site.run(*options)
    assert ran.job("links-portals")["status"] == ran.job("has-its-kernels")["status"] == "passed"
    logs = {job["values"]["layer"]: site.log(job) for job in ran.jobs("bench")}
    assert [layer for layer, log in logs.items() if "-lportals" in log] == ["portals"]
    assert "-arch=sm_90" in logs["cuda"]

    tests = {job["values"]["layer"]: job for job in ran.jobs("latency")}
    assert tests["mpi"]["status"] == "passed"
    assert [metric["name"] for metric in tests["mpi"]["metrics"]] == ["latency"]
    assert tests["portals"]["status"] == "skipped"
    assert "requires portals" in tests["portals"]["reason"]
    assert ran.status == 0


def test_a_makefile_that_ignores_the_switch_builds_but_is_red(site):
    site.write("benchmark/Makefile", MAKEFILE.replace("HAVE_PORTALS", "HAVE_PORTALS4"))
    ran = site.run("--where", 'layer == "portals"', "--only", "check")
    assert ran.status == 1
    assert (ran.job("bench")["status"], ran.job("links-portals")["status"]) == ("passed", "failed")
