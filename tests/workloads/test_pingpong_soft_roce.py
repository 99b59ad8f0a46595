"""The ibverbs layer on the kernel's own RDMA stack: Soft-RoCE, in a guest of QEMU."""

import os
import re
import shutil
import subprocess

import pytest
from pingpong_runs import (
    DAMAGED,
    FAULTS,
    WORKLOAD_TESTS,
    assert_only_the_damaged_size_failed,
    copy_source,
    outcomes,
    script_for,
)

from linkmatrix.hosts import hardware
from linkmatrix.site.network import build_args

pytestmark = pytest.mark.long  # an emulated machine

BUILD = """
    for system in generic veth two-rails; do
        make -s -j2 install HAVE_MPI=0 HAVE_IBVERBS=1 SYSTEM=$system PREFIX=../job/$system
    done
"""
PRELUDE = """
    bash probe > run-probe
    once_measuring() {
        action=$1; shift
        "$@" &
        until grep -q -e latency -e 'pingpong: [^r]' $output; do sleep 1; done
        eval "$action"
        wait $!
    }
"""
ONE_DEVICE = "generic/pingpong --layer ibverbs --timeout 300"
TWO_DEVICES = "veth/pingpong --layer ibverbs --timeout 300"
BRIEF, ENDLESS = "--max-size 2 --iterations 2", "--milliseconds 600000"
NO_NETWORK = """unshare -n sh -c 'ip link set lo up; "$@"' -"""
LITTLE_LOCKED_MEMORY = """unshare -r sh -c 'ulimit -l 8192; "$@"' -"""
COMMANDS = {
    "every size": f"{TWO_DEVICES} --iterations 1 --window 2",
    "widest window": f"{TWO_DEVICES} {BRIEF} --window 1024",
    "one device": f"{ONE_DEVICE} {BRIEF}",
    "no network": f"{NO_NETWORK} {ONE_DEVICE} {BRIEF}",
    "IPv6": f"{ONE_DEVICE} {BRIEF} --gid-index 0",
    **{fault: f"{TWO_DEVICES} {DAMAGED} --fault {fault}" for fault in FAULTS},
    "absent GID": f"{ONE_DEVICE} --gid-index 9",
    "absent HCA": "two-rails/pingpong --layer ibverbs",
    "locked memory": f"{LITTLE_LOCKED_MEMORY} {ONE_DEVICE}",
    "killed": f"once_measuring 'kill -9 $(cat /proc/$!/task/$!/children)' {ONE_DEVICE} {ENDLESS}",
    "cut": f"once_measuring 'ip link set veth1 down' {TWO_DEVICES} {ENDLESS}",
}


def docker(*words):
    done = subprocess.run(["docker", *map(str, words)], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


@pytest.fixture(scope="module")
def job(images, tmp_path_factory):
    """The folder that the guest has run, with what it wrote."""
    folder = tmp_path_factory.mktemp("soft-roce")
    guest = shutil.copytree(WORKLOAD_TESTS / "soft-roce", folder / "guest")
    tree = copy_source(folder / "pingpong")
    (tree / "systems/veth.mk").write_text("GPUS := 0 0\nHCAS := rxe0 rxe1:1\n")
    images.run("toolchain", "cd pingpong" + BUILD, folder)

    (folder / "job/probe").write_text(hardware.PORTS)
    (folder / "job/script").write_text(PRELUDE + script_for(COMMANDS.values()))
    arguments = {**build_args(), "BASE": images.id("runtime")}
    options = [f"--build-arg={name}={value}" for name, value in arguments.items()]
    image = docker("build", "--quiet", "--network=host", *options, guest)
    options = ["--rm", "--network=none", "--memory=2g", f"--user={os.getuid()}:{os.getgid()}"]
    docker("run", *options, "-v", f"{folder}:/w", "-w", "/w", image, "guest/boot")
    return folder / "job"


@pytest.fixture(scope="module")
def ended(job):
    return dict(zip(COMMANDS, outcomes(job, COMMANDS), strict=True))


def test_every_size_crosses_the_wire_between_the_hcas_of_the_system(ended):
    status, output, problems = ended["every size"]
    assert status == 0, output
    assert problems == {f"{1 << power} bytes": None for power in range(23)}
    assert "rank 0 uses rxe0:1 (RoCE), GID 1" in output
    assert "rank 1 uses rxe1:1 (RoCE), GID 1" in output


@pytest.mark.parametrize("name", ["widest window", "one device", "no network", "IPv6"])
def test_it_also_passes_with(ended, name):
    status, output, problems = ended[name]
    assert (status, problems) == (0, {"1 bytes": None, "2 bytes": None}), output
    assert ("GID 0" in output) == (name == "IPv6")


@pytest.mark.parametrize("fault", FAULTS)
def test_a_damaged_payload_fails_its_size_and_no_other(ended, fault):
    assert_only_the_damaged_size_failed(ended[fault], fault)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("absent GID", "rxe0:1 has no GID at --gid-index"),
        ("absent HCA", "names the HCA mlx5_0:1"),
        ("locked memory", "32768 KiB, which `ulimit -l` must allow"),
        ("killed", "the other rank has gone"),
        ("cut", "pingpong: (sending|receiving): "),
    ],
)
def test_a_fault_is_an_error_that_names_it(ended, name, message):
    status, output, problems = ended[name]
    assert (status, list(problems)) == (1, ["run"])
    assert re.search(message, output)


def test_the_runner_finds_both_devices(job):
    assert hardware.read_ports((job / "run-probe").read_text()) == {"rxe0": True, "rxe1": True}
