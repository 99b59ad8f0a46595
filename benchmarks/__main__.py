"""Measure linkmatrix beside its peers. Exits 1 if any work failed, but not for a missed goal."""

import argparse
import compileall
import json
import os
import sys
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

import linkmatrix
from benchmarks import machine
from benchmarks.bench import Bench
from benchmarks.goals import Line, as_json, table
from benchmarks.race import NotDone, Timing
from benchmarks.rows import cold, links, one_line, planning, queue, reporting, trivial, unchanged
from linkmatrix.errors import InfrastructureError, InputError
from linkmatrix.store import tree

CHECKOUT = Path(__file__).parent.parent
ROWS = {
    "cold": cold.measure,
    "unchanged": unchanged.measure,
    "one-line": one_line.measure,
    "queue": queue.measure,
    "trivial": trivial.measure,
    "links": links.measure,
    "planning": planning.measure,
    "reporting": reporting.measure,
}


def main(words: list[str]) -> int:
    args = _parse(words)
    compileall.compile_dir(linkmatrix.__path__[0], quiet=1)  # as pip leaves an installed package
    now = datetime.now(UTC)
    saved = args.reports / f"benchmarks-{now:%Y%m%dT%H%M%SZ}.json"
    args.reports.mkdir(parents=True, exist_ok=True)
    cores = len(os.sched_getaffinity(0))
    about = {"started": f"{now:%Y-%m-%dT%H:%M:%SZ}", "cores": cores, **machine.describe()}
    scratch = Path(tempfile.mkdtemp(prefix="linkmatrix-benchmarks-"))
    store = args.store or scratch / "store"
    bench = Bench(scratch, cores, args.rounds, args.file, store, args.repo, args.base, _say)
    rows: dict[str, list[Line]] = {}
    try:
        for name in dict.fromkeys(args.names or ROWS):
            rows[name] = _measure(name, bench)
            results = {row: [as_json(line) for line in lines] for row, lines in rows.items()}
            saved.write_text(json.dumps({"machine": about, "rows": results}, indent=2))
    finally:
        tree.remove(scratch)
    lines = [line for row in rows.values() for line in row]
    print(table(lines))
    _say(f"Every sample, and the versions: {saved}")
    return int(any(line.verdict == "invalid" for line in lines))


def _measure(name: str, bench: Bench) -> list[Line]:
    """A row that cannot be set up is invalid, and the others still run."""
    _say(name)
    started = time.monotonic()
    lines: list[Line] = []
    try:
        for line in ROWS[name](bench):
            lines.append(line)
    except (NotDone, OSError, InputError, InfrastructureError) as error:
        _say(f"  failed: {error}")
        lines.append(Line(name, Timing("linkmatrix", (), str(error)), None, "seconds"))
    _say(f"  the row took {time.monotonic() - started:.0f} s")
    return lines


def _parse(words: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="nox -s benchmarks --", description=__doc__)
    add = parser.add_argument
    add("names", metavar="NAME", nargs="*", help=f"{', '.join(ROWS)} (default: all)")
    add("--rounds", metavar="N", type=int, help="default: each row's own")
    add(
        "-f", "--file", type=_path, default=CHECKOUT / "matrix.yaml", help="a variant of the matrix"
    )
    add("--store", metavar="DIR", type=_path, help="keeps what is built before the clock starts")
    add("--repo", metavar="DIR", type=_path, help="a git checkout of Open MPI")
    add("--base", metavar="REF", default="HEAD", help="its commit to start from (default: HEAD)")
    add("--reports", metavar="DIR", type=_path, default=CHECKOUT / "reports", help="for the JSON")
    args = parser.parse_intermixed_args(words)
    if unknown := [name for name in args.names if name not in ROWS]:
        parser.error(f"{unknown[0]!r} is not one of {', '.join(ROWS)}")
    if args.rounds is not None and args.rounds < 1:
        parser.error("--rounds must be at least 1")
    return args


def _path(text: str) -> Path:
    return Path(text).resolve()


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


if __name__ == "__main__":
    # Where `install-peers` puts buildx, and where lddtree finds a Python with pyelftools.
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    sys.exit(main(sys.argv[1:]))
