"""Frees the hosts of what a store sent there and has not used lately."""

from collections.abc import Mapping

from linkmatrix.engines.registry import make_engine
from linkmatrix.errors import InfrastructureError
from linkmatrix.spec.hosts import HostEntry
from linkmatrix.store.store import IN_USE, Store


def clear_hosts(
    hosts: Mapping[str, HostEntry], store: Store, unused_seconds: float, *, dry_run: bool
) -> dict[str, int]:
    """Counts what went from each host that keeps any. One that is down stops no other."""
    cleared, faults = {}, []
    with store.lock(IN_USE):
        for name, host in hosts.items():
            try:
                count = make_engine(host, store).clear(unused_seconds, dry_run=dry_run)
                if count is not None:
                    cleared[name] = count
            except InfrastructureError as error:
                faults.append(f"host {name} was not cleared: {error}")
    if faults:
        raise InfrastructureError("; ".join(faults))
    return cleared
