import subprocess
from dataclasses import dataclass, replace

import pytest
from git_projects import write

from linkmatrix.compare.runs import Comparison, compare
from linkmatrix.execute.jobs.libraries import files_in, libraries_in
from linkmatrix.results.model import CellResult, JobResult, Run, Status
from linkmatrix.store.store import Store
from linkmatrix.workflows.backport.markdown import page
from linkmatrix.workflows.backport.verdict import Evidence, judge
from linkmatrix.workflows.output_diffs import with_diffs


@dataclass
class Compared:
    found: Comparison
    verdict: str
    page: str


class Builds:
    """Each build has a folder of its own, as on the host engine."""

    def __init__(self, folders):
        self._folders = folders
        self.store = Store(folders.mktemp("store"))

    def make(self, script, files=None, *edits, **fields):
        """Each edit is a text and its replacement, in all the files."""
        files = dict(files or {})
        for old, new in edits:
            assert any(old in text for text in files.values()), old
            files = {name: text.replace(old, new) for name, text in files.items()}
        folder = write(self._folders.mktemp("build"), files)
        out = folder / "out"
        out.mkdir()
        subprocess.run(["bash", "-ec", script], cwd=folder, check=True)
        digest = self.store.digest(out)
        fields |= {"libraries": libraries_in(out, digest, self.store), "files": files_in(out)}
        return JobResult("lib", "build", "lib", {}, Status.PASSED, output=digest, **fields)

    def compare(self, base, head, *ignore):
        evidence = Evidence(compare(*self.runs(base, replace(head, abi_ignore=ignore))))
        return Compared(evidence.comparison, judge(evidence)[0], page(evidence))

    def runs(self, base, head):
        old = self.run(base)
        return old, with_diffs(old, self.run(head), self.store, print)

    def run(self, job):
        cell = CellResult("one", {}, Status.PASSED, (job.id,))
        return Run("id", Status.PASSED, "", 0, (cell,), (job,))


@pytest.fixture(scope="session")
def builds(tmp_path_factory):
    return Builds(tmp_path_factory)
