"""A compilation as files of a folder. Successive builds share most of its zips."""

import gzip
import json
from pathlib import Path

from linkmatrix.reach.compilation import Compilation, SeenFile, Step

_INDEX = "compilation-3.json.gz"  # a build that was stored in another format is made again


def save(compiled: Compilation, folder: Path) -> None:
    index = {
        "unwatched": compiled.unwatched,
        "unread": sorted(compiled.unread),
        "files": [
            [f.path, f.digest, sorted(f.printed), sorted(f.emptied), sorted(f.drops)]
            for f in compiled.files
        ],
        "steps": [
            [s.output, s.sources, s.objects, s.units, s.aliases, s.notes, s.failed]
            for s in compiled.steps
        ],
    }
    (folder / _INDEX).write_bytes(gzip.compress(json.dumps(index).encode(), 1, mtime=0))
    for number, packed in enumerate(compiled.zips):
        (folder / f"{number}.zip").write_bytes(packed)


def load(folder: Path) -> Compilation | None:
    if not (folder / _INDEX).exists():
        return None
    index = json.loads(gzip.decompress((folder / _INDEX).read_bytes()))
    files = [
        SeenFile(path, digest, frozenset(printed), frozenset(emptied), frozenset(drops))
        for path, digest, printed, emptied, drops in index["files"]
    ]
    steps = [
        Step(output, tuple(sources), tuple(objects), tuple(map(tuple, units)), *rest)
        for output, sources, objects, units, *rest in index["steps"]
    ]
    zips = [path.read_bytes() for path in sorted(folder.glob("*.zip"), key=lambda p: int(p.stem))]
    return Compilation(files, steps, zips, index["unwatched"], frozenset(index["unread"]))
