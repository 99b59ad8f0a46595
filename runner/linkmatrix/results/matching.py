"""Tries a user's regular expression on a log.

One that backtracks can take for ever, and nothing interrupts it inside this process: it holds the
interpreter's lock against every other job, and against Ctrl-C. So it gets a process of its own.
"""

import json
import signal
import subprocess
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from tempfile import TemporaryFile

from linkmatrix.errors import InfrastructureError

MAX_SECONDS = 30  # of processor time, so that a busy machine does not change the result

_SEARCH = """
import itertools, json, re, signal, sys
pattern, most, seconds = json.loads(sys.argv[1])
signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
search = re.compile(pattern).search
log = enumerate(open(0, encoding="utf-8"), 1)
matches = ((n, match) for n, line in log if (match := search(line[:-1])))
for n, match in itertools.islice(matches, most):
    spans = {name: match.span(name) for name, text in match.groupdict().items() if text is not None}
    print(json.dumps([n, match.string, match.end(), spans]))
"""


@dataclass(frozen=True, slots=True)
class Match:
    number: int  # of the line, from 1
    line: str
    end: int
    spans: dict[str, tuple[int, int]]  # of the named groups that took part


def first_matches(pattern: str, lines: Iterable[str], most: int) -> list[Match]:
    """The first match in each line that has one. TimeoutError past the limit."""
    command = [sys.executable, "-I", "-S", "-c", _SEARCH, json.dumps([pattern, most, MAX_SECONDS])]
    with TemporaryFile("w+", encoding="utf-8") as text:
        text.writelines(f"{line}\n" for line in lines)
        text.seek(0)
        # In its own session, since Ctrl-C is for the run to handle.
        done = subprocess.run(command, stdin=text, capture_output=True, start_new_session=True)
    if done.returncode == -signal.SIGVTALRM:
        raise TimeoutError
    if done.returncode:
        raise InfrastructureError(f"the search of the log ended with status {done.returncode}")
    matches = []
    for row in done.stdout.splitlines():
        number, line, end, spans = json.loads(row)
        groups = {name: (first, last) for name, (first, last) in spans.items()}
        matches.append(Match(number, line, end, groups))
    return matches
