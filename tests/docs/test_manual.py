"""The README's examples, and the links between the pages."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from docs_examples import DOCS, blocks

REPOSITORY = DOCS.parent
PAGES = [*sorted(DOCS.rglob("*.md")), *sorted(REPOSITORY.glob("workloads/*/README.md"))]


def test_the_readmes_test_command_is_the_one_that_ci_runs():
    commands = [
        line.partition("#")[0].strip() for line in blocks("../README.md", "sh")[0].splitlines()
    ]
    assert commands[0] == "./bootstrap nox -s matrix"  # test_default_profile.py runs the session
    assert f"exec {commands[1]}\n" in (REPOSITORY / ".ci/run").read_text()


def test_the_readmes_own_project_runs_in_an_empty_folder(project):
    env = {**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    script = blocks("../README.md", "sh")[1]
    done = subprocess.run(["bash", "-ec", script], env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "4 passed" in done.stdout


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize(
    "page",
    [*sorted(REPOSITORY.glob("*.md")), *PAGES],
    ids=lambda page: str(page.relative_to(REPOSITORY)),
)
def test_every_link_leads_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", page.read_text()):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_lists_every_page():
    readme = (REPOSITORY / "README.md").read_text()
    assert [page for page in PAGES if str(page.relative_to(REPOSITORY)) not in readme] == []


def test_each_command_for_open_mpi_names_a_profile_since_the_default_one_does_not_build_it():
    text = "\n".join(page.read_text() for page in PAGES)
    commands = re.findall(r"^linkmatrix (?:backport|bisect|run) .*\bompi\b.*", text, re.MULTILINE)
    assert commands
    assert [command for command in commands if "--profile" not in command] == []
