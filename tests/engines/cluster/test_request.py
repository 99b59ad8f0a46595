from pathlib import Path

import pytest

from linkmatrix.engines.base import DeviceUnavailable, Mount, Task
from linkmatrix.engines.slurm.nodes import Node, meets, sizes_with
from linkmatrix.engines.slurm.request import sbatch_options
from linkmatrix.errors import InputError
from linkmatrix.spec.hosts import Slurm, load_hosts


def asked(site, node_sizes=(4, 4, 4, 4), cpus=1, **fields):
    task = Task("true", None, Mount(Path(), "/src", "private"), **fields)
    return sbatch_options(task, Slurm(**site), cpus, node_sizes)


@pytest.mark.parametrize(
    ("stated", "gpus", "expected"),
    [
        ("gpu:h100:4", ("all",), "gpu:h100:4"),
        ("gpu:h100:4", ("a", "b"), "gpu:h100:2"),
        ("gpu:4", ("a",), "gpu:1"),
        ("gpu:h100", ("a",), "gpu:h100:1"),
        ("gpu", ("a",), "gpu:1"),
        ("nic:1,gpu:4", ("a",), "gpu:1,nic:1"),
        ("nic:1,gpu:4", (), "nic:1"),
        ("gpu:4", (), None),
    ],
)
def test_a_task_asks_for_only_the_gpus_that_it_wants(stated, gpus, expected):
    assert asked({"gres": stated}, gpus=gpus).get("gres") == expected


def test_a_host_that_states_no_gpus_has_none():
    with pytest.raises(DeviceUnavailable):
        asked({"gres": "nic:1"}, gpus=("all",))


@pytest.mark.parametrize(
    ("time", "timeout", "minutes"),
    [(None, None, None), ("1h", None, 60), ("1h", 61, 4), ("10m", 3600, 10), ("5", None, 1)],
)
def test_the_time_limit_is_the_shorter_one_in_whole_minutes(time, timeout, minutes):
    assert asked({"time": time}, timeout=timeout).get("time") == minutes


@pytest.mark.parametrize(
    ("nodes", "ranks", "expected"),
    [(None, None, (1, 1)), (2, None, (2, 2)), (2, 8, (2, 8)), (None, 8, ("1-8", 8))],
)
def test_nodes_and_ranks_are_totals(nodes, ranks, expected):
    options = asked({}, nodes=nodes, ranks=ranks)
    assert (options["nodes"], options["ntasks"]) == expected
    assert options.get("use-min-nodes", False) == (expected[0] == "1-8")


@pytest.mark.parametrize(
    ("fields", "nodes", "ranks_of_a_node"),
    [
        ({}, 1, 1),
        ({"ranks": 4}, 1, 4),
        ({"ranks": 6}, 2, 3),
        ({"ranks": 4, "cpus": 3}, 4, 1),
        ({"ranks": 4, "nodes": 2}, 2, 2),
        ({"ranks": 8, "node_sizes": (4, 4, 64)}, 2, 4),
        ({"ranks": 32, "node_sizes": (4, 4, 64)}, 1, 32),
        ({"ranks": 9, "node_sizes": (4,)}, 3, 3),  # which Slurm refuses
    ],
)
def test_a_measurement_leaves_slurm_no_choice_of_layout(fields, nodes, ranks_of_a_node):
    options = asked({}, alone=True, **fields)
    assert (options["nodes"], options["ntasks-per-node"]) == (nodes, ranks_of_a_node)


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ('{partition: "a\\nb"}', "no spaces"),
        ("{gres: 'GPU:2'}", "spells them gpu"),
        ("{gres: 'gpu 2'}", "not a GRES"),
        ("{gres: 'gpu:a100:1,gpu:h100:1'}", "a host of its own"),
        ("{time: '01:00:00'}", "not a time"),
        ("{partiton: main}", "partition"),
    ],
)
def test_a_bad_entry_is_refused(tmp_path, entry, message):
    (tmp_path / "hosts.yaml").write_text(f"hosts: {{hpc: {{engine: apptainer, slurm: {entry}}}}}")
    with pytest.raises(InputError, match=message):
        load_hosts(tmp_path / "hosts.yaml")


@pytest.mark.parametrize(
    ("constraint", "expected"),
    [
        ("h100", True),
        ("h10", False),
        ("h100&ib", True),
        ("h100,eth", False),
        ("a100|h100", True),
        ("[a100|v100]", False),
        ("h100|a100&eth", False),
        ("h100|(a100&eth)", True),
        ("[a100*1&h100*2]", True),
    ],
)
def test_a_nodes_features_are_held_against_a_constraint(constraint, expected):
    assert meets(constraint, ["h100", "ib"]) == expected


@pytest.mark.parametrize(
    ("gres", "sizes"),
    [("", [32, 64, 128]), ("gpu:1", [64, 128]), ("gpu:h100:2", [128]), ("gpu,nic:1", [128])],
)
def test_only_the_nodes_that_have_the_gres_count(gres, sizes):
    nodes = [Node(32, "(null)"), Node(64, "gpu:4"), Node(128, "gpu:h100:4(S:0-1),nic:1")]
    assert sizes_with(gres, nodes) == sizes
