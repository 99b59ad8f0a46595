"""Engines run a job's command: in a container, or on the bare host."""

from linkmatrix.engines.task import Engine
from linkmatrix.spec.hosts import HostEntry
from linkmatrix.store import Store

NAMES = ("docker", "host", "apptainer")


def make_engine(host: HostEntry, store: Store) -> Engine:
    if host.engine == "host":
        from linkmatrix.engines.host import HostEngine

        return HostEngine(store)
    from linkmatrix.engines.docker import DockerEngine

    return DockerEngine(host, store)
