"""Engines run a job's command: in a container, or on the bare host."""

from linkmatrix.engines.task import Engine
from linkmatrix.store import Store

NAMES = ("docker", "host")


def make_engine(name: str, store: Store) -> Engine:
    if name == "host":
        from linkmatrix.engines.host import HostEngine

        return HostEngine(store)
    from linkmatrix.engines.docker import DockerEngine

    return DockerEngine(store)
