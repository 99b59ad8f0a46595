import shlex
import shutil

from docs_examples import blocks
from lock_projects import commit

from linkmatrix.cli import main
from linkmatrix.lock.file import read_lock


def test_the_commands_of_the_page_carry_a_locked_run_to_another_store(project, monkeypatch):
    upstream = project.folder / "upstream"
    commit(upstream, "one")
    source = f'{{git: "{upstream.as_uri()}", ref: main}}'
    project.matrix(f"tests: {{it: {{source: {source}, run: grep one word}}}}")
    locking, saving, offline = blocks("guides/releases.md", "sh")
    for store, example in (("here", locking + saving), ("there", offline)):
        monkeypatch.setenv("LINKMATRIX_STORE", str(project.store / store))
        for line in example.splitlines():
            assert main([*shlex.split(line)[1:], "--engine", "host"]) == 0, line
        shutil.rmtree(upstream, ignore_errors=True)


def test_the_lock_on_the_page_is_valid(project):
    (text,) = blocks("guides/releases.md", "json")
    assert "cuda[cuda=12.9]" in read_lock(project.write("matrix.lock", text)).images["x86_64"]
