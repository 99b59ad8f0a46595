"""Tells whether a full disk is why a script failed, when the disk has some room again.

A compiler removes the output that it could not finish. Its words alone will not do, since a test
may speak of a full disk on purpose. Only of a quota are they the sole sign.
"""

import errno
import io
import os

from linkmatrix.engines.log import Log
from linkmatrix.engines.task import Folder, Task
from linkmatrix.execute.work import Work
from linkmatrix.store.room import DiskFull, Room

SEARCHED_BYTES = 1 << 20
SCARCE_BYTES = 1 << 30
PROBE = "stat -f -c '%a %S %d %c' /tmp ."
PROBE_SECONDS = 60


def refuse_if_full(work: Work, room: Room, log_start: int) -> None:
    with work.log_path.open("rb") as log:
        log.seek(max(log_start, log.seek(0, os.SEEK_END) - SEARCHED_BYTES))
        said = log.read().decode(errors="replace").lower()
    if os.strerror(errno.EDQUOT).lower() in said:  # a quota shows in no count of free blocks
        raise DiskFull("its log says that a quota is used up")
    if os.strerror(errno.ENOSPC).lower() in said:
        room.refuse_if_below(SCARCE_BYTES)
        if not work.engine.allocates and _is_scarce_inside(work):
            raise DiskFull("that of its /tmp, or of the engine")


def _is_scarce_inside(work: Work) -> bool:
    """As a job sees it, which may be on another machine."""
    answer = io.BytesIO()
    with work.store.scratch() as scratch:
        probe = Task(PROBE, work.image, Folder(scratch, "/src", "private"), timeout=PROBE_SECONDS)
        work.engine.run(probe, Log(answer), work.stop)
    for words in map(bytes.split, answer.getvalue().splitlines()):
        if len(words) == 4 and all(map(bytes.isdigit, words)):
            blocks, size, free_files, files = map(int, words)
            if blocks * size < SCARCE_BYTES or free_files < files // 100:
                return True
    return False
