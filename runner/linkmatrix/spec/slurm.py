"""The `slurm` entry of a host."""

from linkmatrix.spec.fields import Seconds, Text
from linkmatrix.spec.model import Entry


class Slurm(Entry):
    partition: Text | None = None
    account: Text | None = None
    gres: Text | None = None
    time: Seconds | None = None
