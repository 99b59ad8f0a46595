"""Tells whether a full disk is why a script failed, though the disk has some room again.

A compiler removes the output that it could not finish. Its words alone will not do, since a test
may speak of a full disk on purpose. Only of a quota are they the sole sign.
"""

import errno
import io
import os

from linkmatrix.engines.base import Mount, Task
from linkmatrix.engines.log import Log
from linkmatrix.execute.context import JobContext
from linkmatrix.store.disk_space import DiskFull, Room

SEARCHED_BYTES = 1 << 20
SCARCE_BYTES = 1 << 30
PROBE = "stat -f -c '%a %S %d %c' /tmp ."
PROBE_SECONDS = 60


def refuse_if_full(context: JobContext, room: Room, log_start: int) -> None:
    with context.log_path.open("rb") as log:
        size = log.seek(0, os.SEEK_END)
        log.seek(max(log_start, size - SEARCHED_BYTES))
        said = log.read().decode(errors="replace").lower()
    if os.strerror(errno.EDQUOT).lower() in said:  # a quota shows in no count of free blocks
        raise DiskFull("its log says that a quota is used up")
    if os.strerror(errno.ENOSPC).lower() in said:
        room.refuse_if_below(SCARCE_BYTES)
        if not context.engine.allocates and _is_scarce_inside(context):
            raise DiskFull("that of its /tmp, or of the engine")


def _is_scarce_inside(context: JobContext) -> bool:
    """As a job sees it, which may be on another machine."""
    answer = io.BytesIO()
    with context.store.scratch() as scratch:
        probe = Task(PROBE, context.image, Mount(scratch, "/src", "private"), timeout=PROBE_SECONDS)
        context.engine.run(probe, Log(answer), context.stop)
    for words in map(bytes.split, answer.getvalue().splitlines()):
        if len(words) == 4 and all(map(bytes.isdigit, words)):
            blocks, size, free_files, files = map(int, words)
            if blocks * size < SCARCE_BYTES or free_files < files // 100:
                return True
    return False
