"""The engines, by the name that a hosts file or `--engine` gives them."""

from collections.abc import Callable

from linkmatrix.engines.apptainer.engine import ApptainerEngine
from linkmatrix.engines.base import Engine
from linkmatrix.engines.docker.engine import DockerEngine
from linkmatrix.engines.host.engine import HostEngine
from linkmatrix.engines.slurm.engine import SlurmEngine
from linkmatrix.spec.hosts import HostEntry
from linkmatrix.store.store import Store


def _apptainer(host: HostEntry, store: Store) -> Engine:
    return SlurmEngine(host.slurm, store) if host.slurm else ApptainerEngine(store)


ENGINES: dict[str, Callable[[HostEntry, Store], Engine]] = {
    "docker": DockerEngine,
    "host": lambda host, store: HostEngine(store, lists_gpus=host.gpus is not None),
    "apptainer": _apptainer,
}
NAMES = tuple(ENGINES)


def make_engine(host: HostEntry, store: Store) -> Engine:
    return ENGINES[host.engine](host, store)
