"""Usage: verdicts.py FOLDER GPU DRIVER_CUDA, in the kit's folder.

Runs each program of the folder, and says in TAP whether `linkmatrix check` foresaw how it ends.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

# The other rules would judge the host's C library, which these programs do not use.
RULES = ("runs-on", "stub-in-rpath")
DRIVER_PATH = os.environ.get("DRIVER_PATH", "")


def refusals(program: Path, policy: Path) -> list[str]:
    check = [sys.executable, "-m", "linkmatrix", "check", "--json", "--policy", str(policy)]
    answer = json.loads(subprocess.run([*check, program], stdout=subprocess.PIPE).stdout)
    errors = [each for each in answer["findings"] if each["severity"] == "error"]
    return [each["message"] for each in errors if each["rule"] in RULES]


def failure(program: Path) -> str | None:
    loader = ["system/ld.so", "--library-path", f"system:{DRIVER_PATH}".rstrip(":")]
    command = [*([] if program.name == "fully-static" else loader), str(program)]
    env = {**os.environ, "LD_LIBRARY_PATH": DRIVER_PATH}
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    if done.returncode == 0:
        return None
    return f"exit status {done.returncode}: {' '.join((done.stdout + done.stderr).split())}"


def disagreement(program: Path, policy: Path) -> str | None:
    refused, failed = refusals(program, policy), failure(program)
    if refused and not failed:
        return f"{program.name} runs, but check refuses it: {refused[0]}"
    if failed and not refused:
        return f"{program.name} fails, but check passes it: {failed}"
    return None


def main(folder: str, gpu: str, driver_cuda: str) -> None:
    policy = Path(os.environ["RESULTS"], "policy.yaml")
    machine = {"gpu": gpu, "driver_cuda": driver_cuda}
    policy.write_text(json.dumps({"runs_on": [machine]}), encoding="utf-8")
    programs = sorted(path for path in Path(folder).iterdir() if path.is_file() and not path.suffix)
    if not programs:
        sys.exit(f"{folder} holds no program")
    print(f"1..{len(programs)}")
    for number, program in enumerate(programs, 1):
        if DRIVER_PATH and program.name == "finds-the-stub":
            print(f"ok {number} - {program.name} # SKIP LD_LIBRARY_PATH finds the driver first")
            continue
        fault = disagreement(program, policy)
        print(f"{'not ok' if fault else 'ok'} {number} - {program.name}")
        if fault:
            print(f"# {fault}")


if __name__ == "__main__":
    main(*sys.argv[1:])
