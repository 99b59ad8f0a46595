"""The `slurm` entry of a host."""

import re
from typing import Annotated

from pydantic import AfterValidator

from linkmatrix.spec.fields import Bytes, Count, Seconds
from linkmatrix.spec.model import Entry


def _word(text: str) -> str:
    if not re.fullmatch(r"[\w.,:=+*&|@/()\[\]-]+", text):
        raise ValueError(f"{text!r} is not a name that Slurm takes; write it with no spaces")
    return text


def _gres(text: str) -> str:
    items = text.split(",")
    if not all(re.fullmatch(r"[\w.-]+(:[\w.+-]+){0,2}", item) for item in items):
        raise ValueError(f"{text!r} is not a GRES; write gpu:2 or gpu:h100:4")
    kinds = [item.split(":")[0] for item in items]
    if any(kind != "gpu" and kind.lower() in ("gpu", "gpus") for kind in kinds):
        raise ValueError(f"{text!r} names no GPU that Slurm knows; it spells them gpu")
    if kinds.count("gpu") > 1:
        raise ValueError("give each type of GPU a host of its own, so that tests can choose")
    return text


Word = Annotated[str, AfterValidator(_word)]


class Slurm(Entry):
    partition: Word | None = None
    account: Word | None = None
    qos: Word | None = None
    constraint: Word | None = None
    reservation: Word | None = None
    gres: Annotated[str, AfterValidator(_gres)] | None = None
    time: Seconds | None = None
    cpus: Count = 1  # this and `memory` serve the jobs that state none
    memory: Bytes | None = None
