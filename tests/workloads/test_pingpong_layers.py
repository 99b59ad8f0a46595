"""Every layer, built in the toolchain image and run in the one that has no CUDA."""

import shutil
import subprocess
from xml.etree import ElementTree

import pytest
from docs_examples import blocks
from pingpong_runs import (
    DAMAGED,
    FAULTS,
    WORKLOAD_TESTS,
    assert_only_the_damaged_size_failed,
    copy_source,
    outcomes,
    script_for,
)

MPIRUN = "mpirun -n 2 --allow-run-as-root --oversubscribe --bind-to none"
PSM2 = "LD_PRELOAD=./hfi1.so HFI_SYSFS_PATH=/tmp PSM2_DEVICES=self,shm"
LAUNCHES = {
    "mpi": f"{MPIRUN} bin/pingpong",
    "tcp": "bin/pingpong --layer tcp",
    "ucp": "bin/pingpong --layer ucp",
    "psm2": f"{PSM2} bin/pingpong --layer psm2",
    "cuda": "no-gpu/pingpong --layer cuda",
}

BUILD = """
    build="make -s -j2 install HAVE_UCP=1 HAVE_IBVERBS=1 HAVE_PSM2=1 CUDA_LINK=dso"
    $build HAVE_CUDA=1 CUARCH=sm_90 PREFIX=bin
    install -D -t no-plugin bin/pingpong
    install -D -t no-gpu bin/pingpong
    cc -shared -fPIC -Isrc -I/usr/local/cuda/include -o no-gpu/pingpong-cuda.so stand-ins/cuda.c \
        build/{layer_cuda,cuda_memory,host_memory}.o
    $build HAVE_CUDA=1 CUARCH=sm_90 HAVE_MPI=0 SYSTEM=lopsided CFLAGS=-O0 PREFIX=lopsided
    cp no-gpu/pingpong-cuda.so lopsided
    cc -shared -fPIC -o hfi1.so stand-ins/hfi1.c
    cc -shared -fPIC -o stuck.so stand-ins/{hfi1,stuck_psm2}.c
"""


@pytest.fixture(scope="module")
def built(images, tmp_path_factory):
    tree = copy_source(tmp_path_factory.mktemp("layers") / "pingpong")
    shutil.copytree(WORKLOAD_TESTS / "stand-ins", tree / "stand-ins")
    (tree / "systems/lopsided.mk").write_text("GPUS := 0 1\nHCAS := lo absent0\n")
    assert images.run("toolchain", BUILD, tree, cuda="12.9").stderr == ""
    return tree


@pytest.fixture
def run(images, built):
    """Runs command lines in one container; gives each one's status, output and JUnit problems."""

    def run(*commands, image="runtime", before="", **values):
        images.run(image, before + script_for(commands), built, **values)
        return outcomes(built, commands)

    return run


def test_every_layer_passes_when_both_ranks_share_a_busy_core(run):
    commands = [*LAUNCHES.values(), f"{MPIRUN} bin/pingpong --layer ucp"]
    crowd = """
        core=$(awk '/Cpus_allowed_list/ {print $2 + 0}' /proc/self/status)
        taskset -pc $core $$
        while :; do :; done > /dev/null 2>&1 &
        trap "kill $!" EXIT
    """
    sizes = " --min-size 3 --max-size 256K --milliseconds 2 --window 4"
    ended = run(*(line + sizes for line in commands), before=crowd)
    for command, (status, output, problems) in zip(commands, ended, strict=True):
        assert status == 0, f"{command}\n{output}"
        assert problems == {f"{3 << power} bytes": None for power in range(17)}


@pytest.mark.parametrize("layer", LAUNCHES)
def test_a_damaged_payload_fails_its_size_and_no_other(run, layer):
    ended = run(*(f"{LAUNCHES[layer]} {DAMAGED} --fault {fault}" for fault in FAULTS))
    for outcome, fault in zip(ended, FAULTS, strict=True):
        assert_only_the_damaged_size_failed(outcome, fault)


def test_a_fault_in_the_set_up_is_an_error_that_names_it(run):
    expected = {
        "bin/pingpong --layer cuda": "libcudart.so.12: cannot open",
        "no-plugin/pingpong --layer cuda": "no-plugin/pingpong-cuda.so: cannot open",
        "NO_KERNEL=1 no-gpu/pingpong --layer cuda": "launching the fill kernel on GPU 0",
        "IDLE_KERNEL=1 no-gpu/pingpong --layer cuda": "miss a planted error",
        "UCX_TLS=absent bin/pingpong --layer ucp": "ucp_init",
        "bin/pingpong --layer ibverbs": "there is no RDMA device here",
        "bin/pingpong --layer psm2": "needs an Omni-Path card",
        f"{PSM2},hfi bin/pingpong --layer psm2": "no hfi units are active",
        f"{PSM2} PSM2_DEVICES=self bin/pingpong --layer psm2": "both ranks one address",
        f"{PSM2} lopsided/pingpong --layer psm2": "device lo, which is no Omni-Path card",
        "bin/pingpong": "only under a launcher",
        f"{MPIRUN.replace('-n 2', '-n 3')} bin/pingpong": "exactly 2 ranks, not 3",
        f"{MPIRUN} no-gpu/pingpong --memory cuda": "MPIX_Query_cuda_support says no",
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


@pytest.mark.parametrize("layer", ["ucp", "psm2"])
def test_a_polling_rank_notices_that_the_other_died(run, layer):
    killed_soon = """
        first() {
            bin/pingpong "$@" &
            until grep -q -e latency -e pingpong: $output; do sleep 0.05; done
            kill -KILL $(cat /proc/$!/task/$!/children)
            wait $!
        }
    """
    command = f"{PSM2} first --layer {layer} --milliseconds 600000"
    variant = {"ucp": f"UCX_TLS=tcp {command}", "psm2": command.replace("hfi1.so", "stuck.so")}
    commands = [command, f"{command} --min-size 4M", variant[layer]]
    for status, output, problems in run(*commands, before=killed_soon):
        assert status == 1, output
        assert "the other rank has gone" in problems["run"]


def test_a_death_that_the_transport_notices_first_is_still_named(run):
    erred, aborted = run(*(f"OWNER_DIES={sign} {LAUNCHES['cuda']}" for sign in ("error", "abort")))
    assert (erred[0], aborted[0]) == (1, 1)
    assert erred[2]["run"].startswith("the other rank has gone (cudaIpcOpenMemHandle")
    assert aborted[2]["run"] == "the other rank has gone (the transport aborted)"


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


def test_each_rank_has_its_context_before_mpi_starts_as_smcuda_needs(run):
    [(_, output, _)] = run(f"{MPIRUN} no-gpu/pingpong --memory cuda")
    assert output.count("a context, before MPI_Init") == 2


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
    script = container + "".join(blocks("../workloads/pingpong/README.md", "sh"))
    done = images.run("toolchain", script, tree, cuda="12.9")
    assert "mpi\ntcp\ncuda\n" in done.stdout
    assert "payload mismatch at 2 bytes" in done.stderr
    for name, sizes in [("mpi.xml", 23), ("ucp.xml", 17), ("tcp.xml", 11)]:
        suite = ElementTree.parse(tree / name).find("testsuite")
        assert [suite.get(key) for key in ("tests", "failures", "errors")] == [str(sizes), "0", "0"]
