"""Times contenders in turn. A time counts only if the work behind it is found to be done."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

from linkmatrix.store import tree

Words = Sequence[str | Path]


class NotDone(Exception):
    """A command failed, or did not do the work that its time would stand for."""


def require(condition: object, complaint: str) -> None:
    if not condition:
        raise NotDone(complaint)


@dataclass(frozen=True)
class Trial:
    command: Words
    verify: Callable[[str], object]  # gets the standard output, and raises NotDone
    env: Mapping[str, str] = field(default_factory=dict)
    statuses: tuple[int, ...] = (0,)


@dataclass(frozen=True)
class Contender:
    name: str
    prepare: Callable[[Path], Trial]  # not timed; gets the empty folder in which the trial runs
    once: bool = False  # where it is too long to repeat


@dataclass(frozen=True)
class Sample:
    seconds: float
    cpu_seconds: float  # of the command and its children, so not of containers
    megabytes: float  # the peak of the largest process


@dataclass(frozen=True)
class Timing:
    name: str
    samples: tuple[Sample, ...]
    failure: str | None = None

    @property
    def seconds(self) -> float:
        return median(sample.seconds for sample in self.samples)

    @property
    def megabytes(self) -> float:
        return max(sample.megabytes for sample in self.samples)


def race(
    contenders: Sequence[Contender], rounds: int, scratch: Path, say: Callable[[str], None]
) -> list[Timing]:
    """The first round is in the given order, and each later one starts a contender further on."""
    samples: dict[str, list[Sample]] = {each.name: [] for each in contenders}
    failures: dict[str, str] = {}
    for number in range(rounds):
        first = number % len(contenders)
        for each in (*contenders[first:], *contenders[:first]):
            if each.name in failures or (each.once and number):
                continue
            folder = Path(tempfile.mkdtemp(dir=scratch))
            try:
                trial = each.prepare(folder)
                sample, output = _time(trial, folder)
                samples[each.name].append(sample)
                say(f"  {each.name}: {sample.seconds:.2f} s (own CPU {sample.cpu_seconds:.2f} s)")
                trial.verify(output)
            except (NotDone, OSError, ValueError, LookupError) as error:
                failures[each.name] = str(error) if isinstance(error, NotDone) else repr(error)
                say(f"  {each.name} failed: {failures[each.name]}")
            finally:
                tree.remove(folder)
    return [Timing(name, tuple(taken), failures.get(name)) for name, taken in samples.items()]


def run(trial: Trial, scratch: Path) -> Sample:
    """One trial, outside any race."""
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        sample, output = _time(trial, Path(folder))
        trial.verify(output)
    return sample


def output_of(*command: str | Path, given: str = "", env: Mapping[str, str] | None = None) -> str:
    done = subprocess.run(
        command, input=given, env={**os.environ, **(env or {})}, capture_output=True, text=True
    )
    require(not done.returncode, f"{' '.join(map(str, command))}: {done.stderr.strip()[-2000:]}")
    return done.stdout


def _time(trial: Trial, folder: Path) -> tuple[Sample, str]:
    out, err, times = (folder / name for name in ("stdout", "stderr", "times"))
    stopwatch = [sys.executable, "-IS", str(Path(__file__).with_name("stopwatch.py")), str(times)]
    with out.open("wb") as stdout, err.open("wb") as stderr:
        subprocess.run(
            [*stopwatch, *trial.command],
            cwd=folder,
            env={**os.environ, **trial.env},
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
        )
    output = out.read_text(errors="replace")
    said = f"{output[-1000:]}\n{err.read_text(errors='replace')[-2000:]}".strip()
    require(times.exists(), f"it did not start: {said}")
    status, seconds, cpu, kibibytes = times.read_text().split()
    require(int(status) in trial.statuses, f"exit status {status}: {said}")
    return Sample(float(seconds), float(cpu), int(kibibytes) * 1024 / 1e6), output
