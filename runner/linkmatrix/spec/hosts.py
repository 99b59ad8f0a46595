"""hosts.yaml: a site's machines, kept apart from what runs on them."""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field, PositiveInt, model_validator

from linkmatrix.errors import InputError
from linkmatrix.spec.fields import Many, Name, Text
from linkmatrix.spec.model import Entry
from linkmatrix.spec.slurm import Slurm
from linkmatrix.spec.yamlfile import load_model

PROBED = ("gpu", "rdma", "omnipath", "portals")


class HostEntry(Entry):
    engine: Literal["docker", "host", "apptainer"] = "docker"
    address: Text | None = None
    tls: Path | None = None  # the folder of ca.pem, cert.pem and key.pem
    slots: PositiveInt | None = None
    labels: Many[Text] = ()
    slurm: Slurm | None = None

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.engine != "docker" and (self.address or self.tls):
            raise ValueError("address and tls go with the docker engine")
        if self.slurm and self.engine != "apptainer":
            raise ValueError("slurm goes with `engine: apptainer`")
        for label in self.labels:
            if label.partition(":")[0].lower() in PROBED:
                raise ValueError(f"{label} is probed, never assumed, so it cannot be a label")
        return self


class HostsFile(Entry):
    version: Literal["1"] = "1"
    hosts: dict[Name, HostEntry] = Field(min_length=1)


def load_hosts(path: Path) -> dict[str, HostEntry]:
    hosts = load_model(path, HostsFile).hosts
    if len(hosts) > 1 and any(host.engine == "host" for host in hosts.values()):
        raise InputError(
            f"{path}: the host engine builds for this machine's own paths, "
            "so it cannot share a file with other hosts"
        )
    return {
        name: host.model_copy(update={"tls": path.parent / host.tls.expanduser()})
        if host.tls
        else host
        for name, host in hosts.items()
    }
