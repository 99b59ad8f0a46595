"""Frees the hosts of what a store sent there and has not used lately."""

from pathlib import Path

from linkmatrix.engines.docker.engine import DockerEngine
from linkmatrix.errors import InfrastructureError
from linkmatrix.spec.hosts import load_hosts
from linkmatrix.store.store import IN_USE, Store


def clear_hosts(
    file: Path, store: Store, unused_seconds: float, *, dry_run: bool
) -> dict[str, int]:
    """Gives how many things went from each Docker host. Tries all, even if one is down."""
    cleared, faults = {}, []
    hosts = {name: host for name, host in load_hosts(file).items() if host.engine == "docker"}
    with store.lock(IN_USE):
        for name, host in hosts.items():
            try:
                with (engine := DockerEngine(host, store)).connect():
                    cleared[name] = engine.clear(unused_seconds, dry_run=dry_run)
            except InfrastructureError as error:
                faults.append(f"host {name} was not cleared: {error}")
    if faults:
        raise InfrastructureError("; ".join(faults))
    return cleared
