"""Frees the engines of the images that a store made there and has not used lately."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from linkmatrix.engines.docker import made_images
from linkmatrix.engines.docker.client import connected
from linkmatrix.engines.docker.connection import address_of
from linkmatrix.errors import InfrastructureError
from linkmatrix.spec.hosts import HostEntry
from linkmatrix.store.store import Store


@dataclass
class FreedImages:
    tags: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)  # why an engine's images stay


def free_images(
    hosts: Iterable[HostEntry], store: Store, unused_seconds: float, *, dry_run: bool
) -> FreedImages:
    """An engine in which the store made nothing is not asked. One that is down stops no other."""
    freed, asked = FreedImages(), set()
    for host in hosts:
        if host.engine != "docker":
            continue
        try:
            address = address_of(host)
            if str(address) in asked or not made_images.has_any(store, address):
                continue
            asked.add(str(address))
            with connected(host) as clients, clients.faults():
                made = made_images.MadeImages(clients, store)
                freed.tags += made.free(unused_seconds, dry_run=dry_run)
        except InfrastructureError as error:
            freed.faults.append(str(error))
    return freed
