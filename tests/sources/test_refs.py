"""A name that is both a tag and a branch."""

import pytest
from git_projects import Project, contents

from linkmatrix.cli import main
from linkmatrix.errors import InputError


@pytest.fixture
def repository(tmp_path):
    """The tag `v1` is at the commit that says `two`, and the branch `v1` at `three`."""
    repository = Project(tmp_path / "repo", {"word": "one"})
    repository.commit({"word": "two"})
    repository.git("tag", "-a", "-m", "Release", "v1")
    repository.commit({"word": "three"})
    repository.git("branch", "v1")
    return repository


@pytest.fixture(params=["local", "remote"])
def word(request, repository, take):
    location = repository.path.as_uri() if request.param == "remote" else "repo"
    return lambda ref: contents(take(git=location, ref=ref).path)["word"]


@pytest.mark.parametrize("suffix", ["", "~1", "^", "^{commit}", "~2"])
def test_it_is_refused_with_both_spellings(word, suffix):
    with pytest.raises(InputError, match="is ambiguous") as refusal:
        word(f"v1{suffix}")
    assert f"'refs/tags/v1{suffix}'" in str(refusal.value)
    assert f"'refs/heads/v1{suffix}'" in str(refusal.value)


def test_each_spelling_is_taken(word):
    refs = ("refs/tags/v1", "refs/heads/v1", "tags/v1", "heads/v1", "refs/heads/v1~2")
    assert list(map(word, refs)) == ["two", "three", "two", "three", "one"]


def test_it_is_taken_where_both_are_one_commit(word, repository):
    repository.git("update-ref", "refs/heads/v1", "main~1")
    assert (word("v1"), word("v1~1")) == ("two", "one")


def test_a_name_that_only_begins_another_is_taken(word, repository):
    repository.git("branch", "-m", "v1", "v1/fixes")
    assert word("v1") == "two"


def test_a_branch_does_not_shadow_a_remotes_branch(take, repository):
    repository.git("update-ref", "refs/remotes/origin/main", "main")
    repository.git("branch", "origin/main", "main~1")
    with pytest.raises(InputError, match=r"refs/heads/origin/main.*refs/remotes/origin/main"):
        take(git="repo", ref="origin/main")


@pytest.mark.parametrize(
    "words",
    [
        "run --source-ref lib=v1",
        "backport --repo ../repo --base v1 --head main",
        "backport --repo ../repo --base main~2 --head v1",
        "backport --repo ../repo --base main~2 --head main --upstream v1",
        "bisect --repo ../repo --good v1~1 --bad main",
        "bisect --repo ../repo --good main~2 --bad v1",
    ],
)
def test_every_option_that_takes_a_ref_refuses_it(project, repository, capfd, words):
    project.matrix("builds: {lib: {source: {git: ../repo, ref: main}, run: 'true'}}")
    assert main([*words.split(), *project.words()[1:]]) == 2
    assert "refs/heads/v1" in capfd.readouterr().err
