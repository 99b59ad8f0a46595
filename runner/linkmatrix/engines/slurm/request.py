"""What a task asks of Slurm."""

import math
from collections.abc import Sequence

from linkmatrix.engines.apptainer.launch import rank_count
from linkmatrix.engines.base import DeviceUnavailable, Task
from linkmatrix.spec.hosts import Slurm

# The job's own timeout must strike before Slurm's does.
SPARE_SECONDS = 120

Options = dict[str, str | int | bool]


def cpus_for(task: Task, site: Slurm, largest_node: int) -> int:
    return min(math.ceil(task.cpus or site.cpus), largest_node)


def sbatch_options(task: Task, site: Slurm, cpus: int, node_sizes: Sequence[int]) -> Options:
    limits = [site.time, task.timeout and task.timeout + SPARE_SECONDS]
    seconds = min(filter(None, limits), default=None)
    memory = task.memory or site.memory
    options = {
        "partition": site.partition,
        "account": site.account,
        "qos": site.qos,
        "constraint": site.constraint,
        "reservation": site.reservation,
        "gres": gres_for(task, site),
        "time": seconds and math.ceil(seconds / 60),
        "mem": memory and f"{math.ceil(memory / 2**20)}M",
        **_layout(task, cpus, node_sizes),
        "ntasks": rank_count(task) or 1,
        "cpus-per-task": cpus,
        "exclusive": task.alone,
        "no-requeue": True,  # a second run would find the first one's files
        "propagate": "NONE",  # a login node's limits are too tight for RDMA's locked memory
        "signal": "B:CONT@1",  # submitit always asks for one, and its own would kill the ranks
    }
    return {name: value for name, value in options.items() if value}


def _layout(task: Task, cpus: int, node_sizes: Sequence[int]) -> Options:
    """A measurement's is fixed, since figures within a node and between nodes do not compare."""
    ranks = rank_count(task) or 1
    if task.alone:
        nodes = task.nodes or _nodes_for(ranks, cpus, node_sizes)
        return {"nodes": nodes, "ntasks-per-node": math.ceil(ranks / nodes)}
    if task.nodes or ranks == 1:
        return {"nodes": task.nodes or 1}
    # Of a range, Slurm would else take as many as it can.
    return {"nodes": f"1-{ranks}", "use-min-nodes": True}


def _nodes_for(ranks: int, cpus: int, node_sizes: Sequence[int]) -> int:
    """Counted for the smallest kind of node that will do, since Slurm may give any kind."""
    for size in sorted({size for size in node_sizes if size >= cpus}):
        nodes = math.ceil(ranks / (size // cpus))
        if nodes <= sum(other >= size for other in node_sizes):
            break
    return nodes


def srun_prefix(task: Task, cpus: int) -> list[str]:
    if not (ranks := rank_count(task)):
        return []
    srun = ["srun", "--mpi=pmix", "--kill-on-bad-exit=1", "--export=ALL"]
    srun += [f"--ntasks={ranks}", f"--cpus-per-task={cpus}"]
    if not task.alone:
        return srun
    # Evenly, whatever the cluster's default. srun warns of a number for each node that is too high.
    return ["env", "--unset=SLURM_NTASKS_PER_NODE", *srun, "--distribution=block,NoPack"]


def gres_for(task: Task, site: Slurm) -> str:
    """The host's own, with as many GPUs on each node as the task wants."""
    stated = site.gres.split(",") if site.gres else []
    gpus = [item for item in stated if item.split(":")[0] == "gpu"]
    others = [item for item in stated if item not in gpus]
    if not task.gpus:
        return ",".join(others)
    if not gpus:
        raise DeviceUnavailable("this host states none in the `gres` of its `slurm` entry")
    if task.gpus != ("all",):
        kind, _, last = gpus[0].rpartition(":")
        gpus = [f"{kind if last.isdigit() else gpus[0]}:{len(task.gpus)}"]
    return ",".join([*gpus, *others])
