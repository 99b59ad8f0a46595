"""Who had a hand in a record."""

from enum import IntEnum


class Origin(IntEnum):
    """What is made from several records has the highest of their origins."""

    TRUSTED = 0
    UNTRUSTED = 1  # an untrusted run on this store; it is shared only with untrusted runs
    FOREIGN = 2  # an untrusted run elsewhere; even in this store, no trusted run sees it
