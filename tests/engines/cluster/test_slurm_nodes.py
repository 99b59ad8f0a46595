"""Where the ranks of a test go, on a real Slurm of three nodes with four cores each."""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import pytest
from daemons import wait_for
from slurm_nodes import NODES, running_nodes

pytestmark = pytest.mark.long

REPOSITORY = Path(__file__).parents[3]
WHERE = 'echo "rank on $HOSTNAME."; echo 1.5'
METRICS = "{time: {pattern: '^(?P<value>[0-9.]+)$', unit: s, better: lower}}"


@pytest.fixture(scope="module")
def _nodes():
    with tempfile.TemporaryDirectory(prefix="slurm-") as name, running_nodes(Path(name)) as cluster:
        yield cluster


@pytest.fixture
def nodes(_nodes, monkeypatch):
    monkeypatch.setenv("SLURM_CONF", str(_nodes.configuration))
    yield _nodes
    _nodes.ask("scancel", "--me")
    wait_for(lambda: not _nodes.queue(), "an empty queue")


def run(project, nodes, more_hosts=""):
    """From the login node. Gives the tests by name."""
    project.write("hosts.yaml", f"hosts: {{{more_hosts} hpc: {{engine: apptainer, slurm: {{}}}}}}")
    words = ["run", "--json", "--hosts=hosts.yaml", f"--store={project.store}"]
    command = [*nodes.on_login_node, sys.executable, "-m", "linkmatrix", *words]
    done = subprocess.run(command, capture_output=True, text=True, timeout=900)
    tests = {job["name"]: job for job in json.loads(done.stdout)["jobs"] if job["kind"] == "test"}
    assert done.returncode == 0, [done.stderr, *map(project.log, tests.values())]
    return tests


def layout(project, nodes, job):
    """The ranks of each node that the job held."""
    log = project.log(job)
    assert "srun:" not in log
    ranks = sorted(Counter(re.findall(r"rank on (\w+)\.", log)).values(), reverse=True)
    assert nodes.job(re.search(r"Slurm job (\d+) on", log)[1])["NumNodes"] == str(len(ranks))
    return ranks


def occupy(nodes, node, cpus, seconds):
    options = [f"--nodelist={node}", f"--cpus-per-task={cpus}", "--output=/dev/null"]
    job = nodes.ask("sbatch", "--parsable", *options, f"--wrap=sleep {seconds}")
    wait_for(lambda: job in nodes.queue("--states=RUNNING"), "someone else's job")


def test_ranks_take_no_more_nodes_than_they_need(in_apptainer, nodes):
    in_apptainer.matrix(f"tests: {{t: {{image: base, ranks: 4, run: '{WHERE}'}}}}")
    assert layout(in_apptainer, nodes, run(in_apptainer, nodes)["t"]) == [4]
    for node in NODES:
        occupy(nodes, node, cpus=2, seconds=600)
    assert layout(in_apptainer, nodes, run(in_apptainer, nodes)["t"]) == [2, 2]


def test_only_the_nodes_that_meet_the_constraint_are_counted(nodes):
    nodes.ask("scontrol", "update", "NodeName=node2,node3", "AvailableFeatures=ib,h100")
    script = """if True:
        from linkmatrix.engines.slurm.nodes import Slurm, nodes_of
        print([len(nodes_of(Slurm(constraint=each))) for each in (None, "h100&ib")])
    """
    said = subprocess.check_output([*nodes.on_login_node, sys.executable, "-c", script], text=True)
    assert said == "[3, 2]\n"


@pytest.mark.parametrize("busy", [False, True])
def test_a_measurement_has_one_layout_whatever_the_queue_holds(in_apptainer, nodes, busy):
    in_apptainer.matrix(f"""
        tests:
          four: &four {{image: base, ranks: 4, run: '{WHERE}', metrics: {METRICS}}}
          six: {{<<: *four, ranks: 6}}
          seven: {{<<: *four, ranks: 7}}
          spread: {{<<: *four, nodes: 3}}
    """)
    if busy:
        occupy(nodes, "node1", cpus=3, seconds=20)
        occupy(nodes, "node2", cpus=1, seconds=20)
    tests = run(in_apptainer, nodes)
    layouts = {name: layout(in_apptainer, nodes, job) for name, job in tests.items()}
    assert layouts == {"four": [4], "six": [3, 3], "seven": [4, 3], "spread": [2, 1, 1]}


def test_pingpong_runs_between_two_nodes(in_apptainer, nodes, images):
    project = in_apptainer
    shutil.copytree(REPOSITORY / "workloads/pingpong", project.folder / "source")
    images.run("toolchain", 'make -C source install HAVE_MPI=1 PREFIX="$PWD/bin"', project.folder)
    project.HEAD = f"version: 1\nimages: {{runtime: {{ref: '{images.id('runtime')}'}}}}\n"
    project.matrix(r"""
        tests:
          t:
            image: runtime
            source: {dir: bin}
            nodes: 2
            timeout: 5m
            junit: mpi.xml
            metrics: {latency: {pattern: '^(?P<x>\d+) +(?P<value>\S+)', unit: us, better: lower}}
            run: |
              echo "rank on $HOSTNAME."
              ./pingpong --layer mpi --max-size 1M --iterations 5 --junit "$RESULTS/mpi.xml"
    """)
    job = run(project, nodes, "builder: {engine: docker},")["t"]
    assert layout(project, nodes, job) == [1, 1]
    assert re.search(r"^1048576 +[0-9.]+ +[0-9.]+", project.log(job), re.M)
