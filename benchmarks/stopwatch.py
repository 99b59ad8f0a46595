"""Usage: stopwatch.py FILE COMMAND... Writes its status, seconds, CPU seconds and peak KiB there.

It is a program of its own because Linux counts a parent's memory toward the peak of its child.
"""

import os
import sys
import time
from pathlib import Path

if __name__ == "__main__":
    file, *command = sys.argv[1:]
    started = time.perf_counter()
    _, status, used = os.wait4(os.posix_spawnp(command[0], command, os.environ), 0)
    seconds = time.perf_counter() - started
    cpu = used.ru_utime + used.ru_stime
    Path(file).write_text(f"{os.waitstatus_to_exitcode(status)} {seconds} {cpu} {used.ru_maxrss}")
