"""What MPI's ranks need of their container: each other's memory, and for RoCE the network."""

from pathlib import Path

import pytest

from linkmatrix.hosts import hardware

MEMLOCK = {"name": "memlock", "soft": 65536, "hard": 65536}  # which any engine may grant

# Its own process_vm_readv comes before libc's, so that no quiet fall-back hides a refusal.
RANKS = r"""
    #include <mpi.h>
    #include <stdio.h>
    #include <string.h>
    #include <sys/syscall.h>
    #include <unistd.h>

    long process_vm_readv(int pid, void *to, long n, void *from, long m, long flags)
    {
        long copied = syscall(SYS_process_vm_readv, pid, to, n, from, m, flags);
        printf("attach copied %ld\n", copied);
        return copied;
    }

    int main(void)
    {
        static char message[1 << 22];
        int rank;
        MPI_Init(NULL, NULL);
        MPI_Comm_rank(MPI_COMM_WORLD, &rank);
        if (rank == 0)
            memset(message, 7, sizeof message);
        MPI_Bcast(message, sizeof message, MPI_CHAR, 0, MPI_COMM_WORLD);
        MPI_Finalize();
        return message[sizeof message - 1] != 7;
    }
"""


def test_ranks_of_open_mpi_read_each_others_memory(in_docker, images):
    in_docker.write("source/ranks.c", RANKS)
    in_docker.HEAD = f"version: 1\nimages: {{mpi: {{ref: '{images.id('toolchain')}'}}}}\n"
    in_docker.matrix("""
        tests:
          t:
            image: mpi
            source: {dir: source}
            memory: 1g
            timeout: 2m
            run: |
              mpicc -rdynamic ranks.c -o ranks
              mpirun -n 2 --allow-run-as-root --oversubscribe ./ranks
    """)
    job = in_docker.run().job("t")
    said = in_docker.log(job)
    assert job["status"] == "passed", said
    assert "attach copied" in said and "attach copied -1" not in said


@pytest.mark.parametrize(
    ("link", "options", "shares_network"),
    [("Ethernet", (), True), ("InfiniBand", (), False), ("Ethernet", ("--untrusted",), None)],
)
def test_a_job_on_roce_gets_the_hosts_network_unless_it_is_untrusted(
    site, monkeypatch, link, options, shares_network
):
    # The probe reads a stand-in /sys, and /dev/null stands in for the device file.
    adapter = f"""
        port=/tmp/mlx5_0/ports/1; mkdir -p $port; echo '1: CA' >/tmp/mlx5_0/node_type
        echo '4: ACTIVE' >$port/state; echo {link} >$port/link_layer
    """
    probe = adapter + hardware.PORTS.replace("/sys/class/infiniband", "/tmp")
    monkeypatch.setattr(hardware, "PORTS", probe)
    monkeypatch.setattr(hardware, "VERBS", "/dev/null")
    monkeypatch.setattr("linkmatrix.engines.docker.resources.Ulimit", lambda **_: MEMLOCK)
    site.hosts(here={})
    site.matrix("tests: {t: {image: base, requires: rdma, run: ls -l /proc/self/ns/net}}")
    job = site.run(*options).job("t")
    if shares_network is None:
        assert (job["status"], "`network: true`" in job["reason"]) == ("skipped", True)
    else:
        assert job["status"] == "passed", job["reason"]
        assert (f"[{Path('/proc/self/ns/net').stat().st_ino}]" in site.log(job)) == shares_network


def test_untrusted_code_goes_to_the_host_that_needs_no_network(site, monkeypatch):
    """The first host's adapter is RoCE, and the second's InfiniBand."""
    first = {}

    def offer(self, *_):
        return hardware.Offer(roce=first.setdefault("host", self) is self)

    monkeypatch.setattr(hardware.Hardware, "offer", offer)
    site.hosts(roce={}, infiniband={})
    site.matrix("tests: {t: {image: base, requires: rdma, run: 'true'}}")
    job = site.run("--untrusted").job("t")
    assert (job["status"], job["host"]) == ("passed", "infiniband")
