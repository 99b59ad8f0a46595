"""Every layer, built in the toolchain image and run in the one that has no CUDA."""

import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest
from docs_examples import blocks

SOURCE = Path(__file__).parents[2] / "workloads" / "pingpong"
MPIRUN = "mpirun -n 2 --allow-run-as-root --oversubscribe --bind-to none"
FAULTS = {
    "ping": "rank 1 received a wrong byte at offset 2001 of message 2 of a batch of round trips",
    "pong": "rank 0 received a wrong byte at offset 2001 of message 2 of a batch of round trips",
    "stream": "rank 1 received a wrong byte at offset 2001 of message 63 of a window",
    "stale": "rank 1 received a wrong byte at offset 0 of message 0 of a batch of round trips",
}
LAUNCHES = {
    "mpi": f"{MPIRUN} bin/pingpong",
    "tcp": "bin/pingpong --layer tcp",
    "ucp": "bin/pingpong --layer ucp",
    "cuda": "no-gpu/pingpong --layer cuda",
}

# One GPU made of files in /dev/shm, with host functions in place of the kernels.
CUDA_STAND_IN = r"""
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include "cuda_kernels.h"
#include "layer.h"

static struct { void *data; cudaIpcMemHandle_t name; } blocks[8];
static int used;

static cudaError_t map(void **data, const char *name, size_t grow) {
    int file = open(name, O_RDWR | O_CREAT, 0600);
    if (grow && ftruncate(file, grow)) return cudaErrorMemoryAllocation;
    *data = mmap(NULL, lseek(file, 0, SEEK_END), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    return *data == MAP_FAILED ? cudaErrorMemoryAllocation : 0;
}
cudaError_t cudaMalloc(void **data, size_t bytes) {
    sprintf(blocks[used].name.reserved, "/dev/shm/gpu-%d-%d", getpid(), used);
    cudaError_t error = map(data, blocks[used].name.reserved, bytes);
    blocks[used++].data = *data;
    return error;
}
cudaError_t cudaIpcGetMemHandle(cudaIpcMemHandle_t *handle, void *data) {
    for (int i = 0; i < used; i++) if (blocks[i].data == data) *handle = blocks[i].name;
    return 0;
}
cudaError_t cudaFree(void *data) {
    cudaIpcMemHandle_t handle;
    cudaIpcGetMemHandle(&handle, data);
    return unlink(handle.reserved) ? cudaErrorInvalidValue : 0;
}
cudaError_t cudaIpcOpenMemHandle(void **data, cudaIpcMemHandle_t handle, unsigned flags) {
    return map(data, handle.reserved, 0);
}
cudaError_t cudaMemcpy(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind) {
    memcpy(to, from, bytes);
    return 0;
}
cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind,
                            cudaStream_t stream) {
    return getenv("LOSE_COPIES") ? 0 : cudaMemcpy(to, from, bytes, kind);
}
cudaError_t cudaSetDevice(int gpu) { return gpu ? cudaErrorInvalidDevice : 0; }
cudaError_t cudaIpcCloseMemHandle(void *data) { return 0; }
cudaError_t cudaDeviceSynchronize(void) { return 0; }
cudaError_t cudaStreamSynchronize(cudaStream_t stream) { return 0; }
const char *cudaGetErrorString(cudaError_t error) { return "stand-in"; }
const char *cudaGetErrorName(cudaError_t error) { return "stand-in"; }
void fail(const char *format, ...) { abort(); }

cudaError_t launch_fill(char *data, size_t bytes, uint64_t seed, uint64_t mask) {
    host_memory.fill(data, bytes, seed, mask);
    return getenv("NO_KERNEL") ? cudaErrorNoKernelImageForDevice : 0;
}
cudaError_t launch_verify(const char *data, size_t bytes, uint64_t seed, unsigned long long *at) {
    if (!getenv("IDLE_KERNEL")) *at = host_memory.first_mismatch(data, bytes, seed);
    return 0;
}
"""

BUILD = """
    build="make -s -j2 install HAVE_UCP=1 CUDA_LINK=dso"
    $build HAVE_CUDA=1 CUARCH=sm_90 PREFIX=bin
    install -D -t no-plugin bin/pingpong
    install -D -t no-gpu bin/pingpong
    cc -shared -fPIC -Isrc -I/usr/local/cuda/include -o no-gpu/pingpong-cuda.so stand-in.c \
        build/{layer_cuda,cuda_memory,host_memory}.o
    $build HAVE_CUDA=1 CUARCH=sm_90 HAVE_MPI=0 SYSTEM=lopsided CFLAGS=-O0 PREFIX=lopsided
    cp no-gpu/pingpong-cuda.so lopsided
"""


def copy_source(folder):
    return shutil.copytree(SOURCE, folder, ignore=shutil.ignore_patterns("build"))


@pytest.fixture(scope="module")
def built(images, tmp_path_factory):
    tree = copy_source(tmp_path_factory.mktemp("layers") / "pingpong")
    (tree / "stand-in.c").write_text(CUDA_STAND_IN)
    (tree / "systems/lopsided.mk").write_text("GPUS := 0 1\nHCAS := lo absent0\n")
    assert images.run("toolchain", BUILD, tree, cuda="12.9").stderr == ""
    return tree


@pytest.fixture
def run(images, built):
    """Runs command lines in one container; gives each one's status, output and JUnit problems."""

    def run(*commands, image="runtime", before="", **values):
        script = before + "\nrm -f run-*\n"
        for index, command in enumerate(commands):
            script += f"status=0; {command} --junit run-{index}.xml > run-{index}.out 2>&1"
            script += f" || status=$?; echo $status > run-{index}.status\n"
        images.run(image, script, built, **values)
        return [outcome(built / f"run-{index}") for index in range(len(commands))]

    return run


def outcome(stem):
    cases = ElementTree.parse(stem.with_suffix(".xml")).iter("testcase")
    problems = {case.get("name"): case[0].get("message") for case in cases}
    status = int(stem.with_suffix(".status").read_text())
    return status, stem.with_suffix(".out").read_text(), problems


def test_every_layer_passes_when_both_ranks_share_a_busy_core(run):
    commands = [*LAUNCHES.values(), f"{MPIRUN} bin/pingpong --layer ucp"]
    crowd = """
        core=$(awk '/Cpus_allowed_list/ {print $2 + 0}' /proc/self/status)
        taskset -pc $core $$
        while :; do :; done > /dev/null 2>&1 &
        trap "kill $!" EXIT
    """
    sizes = " --min-size 3 --max-size 256K --milliseconds 2 --window 4"
    for status, output, problems in run(*(line + sizes for line in commands), before=crowd):
        assert status == 0, output
        assert problems == {f"{3 << power} bytes": None for power in range(17)}


@pytest.mark.parametrize("layer", LAUNCHES)
def test_a_damaged_payload_fails_its_size_and_no_other(run, layer):
    start = f"{LAUNCHES[layer]} --min-size 1001 --max-size 4004 --iterations 3 --corrupt 2002"
    outcomes = run(*(f"{start} --fault {fault}" for fault in FAULTS))
    for (status, output, problems), message in zip(outcomes, FAULTS.values(), strict=True):
        assert status == 1
        assert problems == {"1001 bytes": None, "2002 bytes": message, "4004 bytes": None}
        assert "\n1001 " in output
        assert "\n2002 " not in output


def test_a_fault_in_the_set_up_is_an_error_that_names_it(run):
    expected = {
        "bin/pingpong --layer cuda": "libcudart.so.12: cannot open",
        "no-plugin/pingpong --layer cuda": "no-plugin/pingpong-cuda.so: cannot open",
        "NO_KERNEL=1 no-gpu/pingpong --layer cuda": "launching the fill kernel on GPU 0",
        "IDLE_KERNEL=1 no-gpu/pingpong --layer cuda": "miss a planted error",
        "UCX_TLS=absent bin/pingpong --layer ucp": "ucp_init",
        "bin/pingpong": "only under a launcher",
        f"{MPIRUN.replace('-n 2', '-n 3')} bin/pingpong": "exactly 2 ranks, not 3",
        f"{MPIRUN} bin/pingpong --memory cuda": "MPIX_Query_cuda_support says no",
    }
    for (status, _, problems), message in zip(run(*expected), expected.values(), strict=True):
        assert status == 1
        assert list(problems) == ["run"]
        assert message in problems["run"]


def test_a_byte_that_never_arrives_is_a_mismatch(run):
    [(status, _, problems)] = run("LOSE_COPIES=1 no-gpu/pingpong --layer cuda --max-size 1")
    assert status == 1
    assert "wrong byte at offset 0 of message 0" in problems["1 bytes"]


def test_each_rank_takes_the_gpu_and_hca_of_its_system(run):
    cuda, ucp = run("lopsided/pingpong --layer cuda", "lopsided/pingpong --layer ucp")
    assert (cuda[0], ucp[0]) == (1, 1)
    assert "cudaSetDevice on GPU 1" in cuda[1]
    assert "gives rank 1 the device absent0" in ucp[1]


def test_a_polling_rank_notices_that_the_other_died(run):
    killed_soon = """
        first() {
            bin/pingpong "$@" &
            until grep -q -e latency -e pingpong: run-0.out; do sleep 0.05; done
            kill -KILL $(cat /proc/$!/task/$!/children)
            wait $!
        }
    """
    [(status, _, problems)] = run("first --layer ucp --milliseconds 600000", before=killed_soon)
    assert status == 1
    assert "the other rank has gone" in problems["run"]


def test_ranks_with_different_layers_refuse_each_other(run):
    other = "bin/pingpong --layer ucp --connect 127.0.0.1:7471 > /dev/null 2>&1 &"
    [(status, _, problems)] = run("bin/pingpong --layer tcp --listen 127.0.0.1:7471", before=other)
    assert status == 1
    assert problems == {"run": "this rank runs layer tcp, the other ucp"}


def test_the_real_runtime_without_a_gpu_fails_in_its_own_words(run):
    command = "CUDA_VISIBLE_DEVICES= bin/pingpong --layer cuda"
    [(status, _, problems)] = run(command, image="toolchain", cuda="12.9")
    assert status == 1
    assert "cudaSetDevice on GPU 0" in problems["run"]
    assert "cudaError" in problems["run"]


def test_only_the_plugin_needs_cuda(built):
    def dynamic(name):
        return subprocess.check_output(["readelf", "-d", built / "bin" / name], text=True)

    assert "libcuda" not in dynamic("pingpong")
    assert "libcudart.so" in dynamic("pingpong-cuda.so")
    assert "libmpi" not in dynamic("pingpong-cuda.so")


def test_the_examples_of_the_manual_run(images, tmp_path):
    tree = copy_source(tmp_path / "pingpong")
    container = """
        export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 MAKEFLAGS=-j2
        export PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
    """
    script = container + "".join(blocks("pingpong.md", "sh"))
    done = images.run("toolchain", script, tree, cuda="12.9")
    assert "mpi\ntcp\ncuda\n" in done.stdout
    assert "payload mismatch at 2 bytes" in done.stderr
    for name, sizes in [("mpi.xml", 23), ("ucp.xml", 17), ("tcp.xml", 11)]:
        suite = ElementTree.parse(tree / name).find("testsuite")
        assert [suite.get(key) for key in ("tests", "failures", "errors")] == [str(sizes), "0", "0"]
