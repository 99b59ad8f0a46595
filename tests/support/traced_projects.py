"""A small project in git with one build and one test, and what `backport` says of a change."""

import json
import re
from pathlib import Path
from typing import NamedTuple

from git_projects import Project

from linkmatrix.report.json import load_run
from linkmatrix.results.model import JobResult

LIBRARY = """\
#include "lib.h"
int twice(int n) {
#ifdef DEBUG
    n += 0;
#endif
    if (n > 100)
        return 200;
    return 2 * n;
}
int unused(void) {
    return 1;
}
"""
FILES = {
    "lib.c": LIBRARY,
    "lib.h": "int twice(int);\n",
    "tool.c": '#include "lib.h"\nint main(void) { return twice(2) != 4; }\n',
    "ofi.c": "int ofi(void) {\n    return 0;\n}\n",
}
PLAIN = 'cc lib.c tool.c -o "$OUT/tool"'


class Built(NamedTuple):
    job: JobResult
    log: str
    compiled: list[str]


class Traced:
    def __init__(self, folder, cli):
        self.project, self._cli = Project(folder / "project", FILES), cli
        self.engine, self.images = "host", {}
        self.build = {"source": {"git": "../project", "ref": "main"}, "run": PLAIN}
        self.builds = {"lib": self.build}
        self.tests = {"t": {"needs": ["lib"], "run": '"$OUT_LIB/tool"'}}
        self._branches = 0

    def in_image(self, image):
        self.engine, self.images = "docker", {"toolchain": {"ref": image}}
        self.build |= {"image": "toolchain", "memory": "1g"}

    def start_from(self, files):
        self.project.commit(files)

    def edit(self, name, old, new):
        text = (self.project.path / name).read_text()
        assert old in text
        return {name: text.replace(old, new)}

    def write_matrix(self):
        jobs = {"images": self.images, "builds": self.builds, "tests": self.tests}
        Path("matrix.yaml").write_text(json.dumps({"version": 1, "axes": {"a": [1]}, **jobs}))

    def backport(self, files, *options):
        self._branches += 1
        self.project.git("switch", "-c", head := f"pr{self._branches}")
        self.project.commit(files)
        self.project.git("switch", "main")
        self.write_matrix()
        words = ["--base=main", f"--head={head}", "--skip-rule=no-cherry-pick-line", "--json"]
        return self._cli(
            "backport", "--repo=../project", f"--engine={self.engine}", *words, *options
        )

    def built(self, answer, side):
        folder = Path(answer["context"][f"{side}_report"])
        (job,) = (job for job in load_run(folder).jobs if (job.kind, job.name) == ("build", "lib"))
        log = (folder / job.log).read_text()
        compiled = {
            name
            for line in log.splitlines()
            if " -c " in line
            for name in re.findall(r"(\w+\.c)\b", line)
        }
        return Built(job, log, sorted(compiled))


def fates(answer, key="compiled"):
    """By `file:line`, with a minus before a removed line: whether any job is listed, or None."""
    found = {}
    for row in answer["reach"]:
        for line in range(row["first"], row["last"] + 1):
            name = f"{'-' if row['removed'] else ''}{row['file']}:{line}"
            found[name] = None if row[key] is None else bool(row[key])
    return found
