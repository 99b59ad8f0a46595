"""Drives `git bisect run` in a private clone that borrows the repository's objects."""

import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Literal

from linkmatrix import git
from linkmatrix.errors import InfrastructureError

Judgement = Literal["good", "bad", "skip"]

_STATUS = {"good": b"0\n", "bad": b"1\n", "skip": b"125\n"}
_QUESTION = b"judge "
# git's script only relays, so that one runner serves every step. With no answer it ends the search.
_RELAY = 'echo "judge $(git rev-parse BISECT_HEAD)"; read -r status || exit 255; exit "$status"'


def first_bad_candidates(
    repository: Path, good: str, bad: str, judge: Callable[[str], Judgement]
) -> list[str]:
    """The commits that may be the first bad one, oldest first: several where some were skipped."""
    with tempfile.TemporaryDirectory() as name:
        clone = Path(name)
        _borrow(repository, clone, bad)
        _git(clone, "bisect", "start", "--no-checkout", bad, good, "--")
        if len(_candidates(clone)) > 1:
            _run(clone, judge)
        return _candidates(clone)


def _borrow(repository: Path, clone: Path, commit: str) -> None:
    kind = git.line(repository, "rev-parse", "--show-object-format")
    _git(clone, "init", "--bare", "--template=", f"--object-format={kind}")
    git.borrow_objects(clone, git.object_folder(repository))
    _git(clone, "update-ref", "HEAD", commit)


def _run(clone: Path, judge: Callable[[str], Judgement]) -> None:
    said = []
    with subprocess.Popen(
        git.command(clone, "bisect", "run", "sh", "-c", _RELAY),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env=git.environment() | git.NO_USER_CONFIG,
    ) as bisect:
        assert bisect.stdin and bisect.stdout
        for line in bisect.stdout:
            if line.startswith(_QUESTION):
                bisect.stdin.write(_STATUS[judge(line.removeprefix(_QUESTION).decode().strip())])
                bisect.stdin.flush()
            else:
                said.append(line.decode(errors="replace"))
    # git also fails when it ends among skipped commits, which is an answer.
    skipped = _git(clone, "for-each-ref", "--format=%(objectname)", "refs/bisect/skip-*")
    if not set(_candidates(clone)[:-1]) <= set(skipped):
        raise InfrastructureError(f"git bisect stopped early: {''.join(said[-3:]).strip()}")


def _candidates(clone: Path) -> list[str]:
    remaining = ("refs/bisect/bad", "--not", "--glob=refs/bisect/good-*")
    return _git(clone, "rev-list", "--reverse", "--topo-order", *remaining)


def _git(clone: Path, *arguments: str) -> list[str]:
    done = git.attempt(clone, *arguments, env=git.NO_USER_CONFIG)
    if done.returncode:
        raise InfrastructureError(f"git {arguments[0]} failed: {git.complaint(done)}")
    return done.stdout.decode(errors="replace").split()
