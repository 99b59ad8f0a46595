"""Tries a user's regular expression on a log.

One that backtracks can take for ever, and nothing interrupts it inside this process: it holds the
interpreter's lock against every other job, and against Ctrl-C. So it gets a process of its own.
"""

import json
import signal
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryFile

from linkmatrix.errors import InfrastructureError
from linkmatrix.results.log import lines

MAX_SECONDS = 30  # of processor time, so that a busy machine does not change the result

_SEARCH = """
import itertools, json, re, signal, sys
pattern, most, seconds = json.loads(sys.argv[1])
signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
search = re.compile(pattern).search
log = enumerate(open(0, encoding="utf-8"), 1)
found = ((n, match.groupdict()) for n, line in log if (match := search(line[:-1])))
print(json.dumps(list(itertools.islice(found, most))))
"""


def first_matches(pattern: str, log: Path, most: int) -> list[tuple[int, dict[str, str | None]]]:
    """The number and the named groups of each line that matches. TimeoutError past the limit."""
    command = [sys.executable, "-I", "-S", "-c", _SEARCH, json.dumps([pattern, most, MAX_SECONDS])]
    with TemporaryFile("w+", encoding="utf-8") as text:
        text.writelines(f"{line}\n" for line in lines(log))
        text.seek(0)
        # In its own session, since Ctrl-C is for the run to handle.
        done = subprocess.run(command, stdin=text, capture_output=True, start_new_session=True)
    if done.returncode == -signal.SIGVTALRM:
        raise TimeoutError
    if done.returncode:
        raise InfrastructureError(f"the search of the log ended with status {done.returncode}")
    return [(number, groups) for number, groups in json.loads(done.stdout)]
