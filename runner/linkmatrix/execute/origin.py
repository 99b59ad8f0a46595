"""What is remembered of a finished job, and who had a hand in it."""

from enum import IntEnum
from typing import Any

Record = dict[str, Any]


class Origin(IntEnum):
    """What is made from several records has the highest of their origins."""

    TRUSTED = 0
    UNTRUSTED = 1  # an untrusted run on this store; it is shared only with untrusted runs
    FOREIGN = 2  # an untrusted run elsewhere; even in this store, no trusted run sees it
