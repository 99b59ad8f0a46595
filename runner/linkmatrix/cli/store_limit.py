"""The size under which a command leaves the store."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from linkmatrix.errors import InputError
from linkmatrix.spec.amounts import parse_bytes
from linkmatrix.store import limit
from linkmatrix.store.store import Store

VARIABLE, DEFAULT, NO_LIMIT = "LINKMATRIX_STORE_MAX_SIZE", "50g", "none"


@contextmanager
def size_limited(store: Store) -> Iterator[None]:
    """To be entered after `Store.in_use`, so that the command's own results stay."""
    setting = os.environ.get(VARIABLE, "").strip() or DEFAULT
    if setting.lower() == NO_LIMIT:
        limit.forget(store)
        yield
        return
    size = _size(setting)
    yield
    try:
        collected = limit.enforce(store, size)
    except OSError as error:  # the command's verdict stands
        print(f"warning: cannot keep the store under {setting}: {error}", file=sys.stderr)
        return
    if collected and collected.kept_bytes > size:
        print(
            f"warning: the store holds {collected.kept_bytes / 1e6:,.1f} MB that are in use or "
            f"that only `linkmatrix gc` removes, but {VARIABLE} is {setting}",
            file=sys.stderr,
        )


def _size(setting: str) -> int:
    try:
        size = parse_bytes(setting)
    except ValueError as error:
        raise InputError(f"{VARIABLE}: {error}") from None
    if not size:
        raise InputError(
            f"{VARIABLE}: {setting!r} may mean no limit or no cache; write {NO_LIMIT} or 1b"
        )
    return size
