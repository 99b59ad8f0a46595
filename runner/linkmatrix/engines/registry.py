"""Engines run a job's command: in a container, or on the bare host."""

from linkmatrix.engines.apptainer.engine import ApptainerEngine
from linkmatrix.engines.base import Engine
from linkmatrix.engines.docker.engine import DockerEngine
from linkmatrix.engines.host.engine import HostEngine
from linkmatrix.engines.slurm.engine import SlurmEngine
from linkmatrix.spec.hosts import HostEntry
from linkmatrix.store.store import Store

NAMES = ("docker", "host", "apptainer")


def make_engine(host: HostEntry, store: Store) -> Engine:
    if host.engine == "host":
        return HostEngine(store)
    if host.slurm is not None:
        return SlurmEngine(host.slurm, store)
    if host.engine == "apptainer":
        return ApptainerEngine(store)
    return DockerEngine(host, store)
