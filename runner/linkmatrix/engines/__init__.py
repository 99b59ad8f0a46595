"""Engines run a job's command: in a container, or on the bare host."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:  # every Slurm job imports this package on its node
    from linkmatrix.engines.task import Engine
    from linkmatrix.spec.hosts import HostEntry
    from linkmatrix.store import Store

NAMES = ("docker", "host", "apptainer")


def make_engine(host: "HostEntry", store: "Store") -> "Engine":
    if host.engine == "host":
        from linkmatrix.engines.host import HostEngine

        return HostEngine(store)
    if host.slurm is not None:
        from linkmatrix.engines.slurm.engine import SlurmEngine

        return SlurmEngine(host.slurm, store)
    if host.engine == "apptainer":
        from linkmatrix.engines.apptainer import ApptainerEngine

        return ApptainerEngine(store)
    from linkmatrix.engines.docker import DockerEngine

    return DockerEngine(host, store)
