"""The command line, killed at a chosen step: `mortal.py PHASE NUMBER WORDS...`.

A step is a call that changes a file, starts a process or asks the engine. Counting steps, not
seconds, gives the same moments on a fast machine and on a slow one. With the phase `none` it
lives, and its last line has the number of steps in each phase.
"""

import json
import os
import signal
import sys
from collections import Counter

from linkmatrix.cli import main
from linkmatrix.engines.log import Log

STEPS = {
    *("os.mkdir", "os.rename", "os.remove", "os.rmdir", "os.chmod", "os.symlink", "os.utime"),
    *("shutil.copyfile", "subprocess.Popen", "http.client.send", "sqlite3.connect/handle"),
}
# By the innermost of these on the stack.
PHASES = {
    "linkmatrix.sources.snapshot": "source",
    "linkmatrix.execute.jobs.script": "command",
    "linkmatrix.execute.jobs.failed_trees": "command",
    "linkmatrix.execute.jobs.build": "build",
    "linkmatrix.execute.jobs.check": "check",
    "linkmatrix.execute.jobs.test": "test",
    "linkmatrix.workflows.run_state": "report",
}

wanted, number, *words = sys.argv[1:]
steps = Counter()


def die(phase, site):
    os.write(1, f"\n{json.dumps([phase, site])}\n".encode())
    os.kill(os.getpid(), signal.SIGKILL)


def step(event, arguments):
    if event not in STEPS and not (event == "open" and arguments[2] & os.O_CREAT):
        return
    frames, frame = [], sys._getframe(1)
    while frame:
        if (module := frame.f_globals.get("__name__", "")).startswith("linkmatrix."):
            frames.append((module, frame.f_lineno))
        frame = frame.f_back
    if not frames or "__pycache__" in str(arguments[0]):
        return
    phase = next((PHASES[module] for module, _ in frames if module in PHASES), "between")
    steps[phase] += 1
    if (phase, steps[phase]) == (wanted, int(number)):
        die(phase, frames)


def write(log, data, real=Log.write):
    real(log, data)
    if b"halfway" in data:
        die("script", [])


Log.write = write
sys.addaudithook(step)
status = main(words)
if wanted != "none":  # this run took fewer steps than the one that was counted
    die("end", [])
print(json.dumps(steps))
sys.exit(status)
