"""Repositories laid out as Git LFS leaves them, with files that were never smudged."""

import shutil
from hashlib import sha256

import pytest
from git_projects import Project, contents, fingerprint, write

from linkmatrix.errors import InputError
from linkmatrix.store.tree import file_digest

REAL = "the real data\n"
OID = sha256(REAL.encode()).hexdigest()
POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{OID}\nsize {len(REAL)}\n"
OBJECT = f"objects/{OID[:2]}/{OID[2:4]}/{OID}"
FILES = {
    ".gitattributes": "*.bin filter=lfs diff=lfs merge=lfs -text\n",
    "data/big.bin": POINTER,
    "data/plain.bin": "committed before it was tracked",
    "data/example.txt": POINTER,
}


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "repo", FILES)


@pytest.fixture(params=["commit", "remote", "checkout", "folder in it"])
def data(request, project, take):
    """The files of the folder `data`, by each way to name the repository."""
    keys = {
        "commit": {"git": "repo", "ref": "main"},
        "remote": {"git": project.path.as_uri(), "ref": "main"},
        "checkout": {"dir": "repo"},
        "folder in it": {"dir": "repo/data"},
    }[request.param]

    def files(**more):
        taken = contents(take(**keys, **more).path)
        return {name.removeprefix("data/"): text for name, text in taken.items()}

    return files


def test_a_pointer_gives_its_object_and_a_lookalike_is_just_a_file(project, data):
    write(project.path / ".git/lfs", {OBJECT: REAL})
    before = fingerprint(project.path)
    files = data()
    assert (files["big.bin"], files["example.txt"]) == (REAL, POINTER)
    assert files["plain.bin"] == FILES["data/plain.bin"]
    assert fingerprint(project.path) == before


def test_a_missing_object_is_refused_until_it_is_ignored_or_fetched(project, data):
    with pytest.raises(InputError, match=r"big.bin is only a Git LFS pointer.*`git lfs.*`ignore`"):
        data()
    assert "big.bin" not in data(ignore=["big.bin"])
    write(project.path / ".git/lfs", {OBJECT: REAL})
    assert data()["big.bin"] == REAL


def test_a_damaged_object_is_refused(project, data):
    write(project.path / ".git/lfs", {OBJECT: REAL.upper()})
    with pytest.raises(InputError, match=f"is damaged: delete .*{OID}"):
        data()


def test_attributes_count_even_when_ignored_or_above_the_source(project, data):
    write(project.path / ".git/lfs", {OBJECT: REAL})
    assert data(ignore=[".git*"])["example.txt"] == POINTER
    project.commit({".gitattributes": "*.txt filter=lfs\n"})
    files = data(ignore=[".git*"])
    assert (files["example.txt"], files["big.bin"]) == (REAL, POINTER)


def test_an_object_that_an_extension_encodes_is_not_the_file(project, data):
    write(project.path / ".git/lfs", {OBJECT: REAL})
    project.commit({"data/big.bin": POINTER.replace("oid", f"ext-0-zip sha256:{'0' * 64}\noid")})
    with pytest.raises(InputError, match="extension"):
        data()


def test_a_commit_and_its_smudged_checkout_have_one_digest(project, take):
    (project.path / "data/big.bin").chmod(0o755)
    project.commit({})
    write(project.path, {f".git/lfs/{OBJECT}": REAL, "data/big.bin": REAL})
    assert take(git="repo", ref="main").digest == take(dir="repo").digest


def test_objects_are_found_where_git_lfs_looks(project, take, tmp_path):
    write(project.path / ".git/lfs", {OBJECT: REAL})
    project.git("worktree", "add", "-q", "../worktree")
    project.git("clone", "-q", "--shared", ".", "../borrower")
    project.git("clone", "-q", "--bare", "--config=lfs.storage=large", ".", "../bare")
    write(tmp_path / "bare/large", {OBJECT: REAL})
    for name in ("worktree", "borrower", "bare"):
        assert contents(take(git=name, ref="main", ignore=[name]).path)["data/big.bin"] == REAL


@pytest.mark.parametrize("keys", [{"git": "outer", "ref": "main"}, {"dir": "outer"}])
def test_a_submodule_has_attributes_and_objects_of_its_own(project, take, tmp_path, keys):
    outer = Project(tmp_path / "outer", {"own.bin": POINTER})
    outer.git("submodule", "add", "../repo", "lib")
    outer.commit({})
    with pytest.raises(InputError, match=r"lib/data/big\.bin is only a Git LFS pointer"):
        take(**keys)
    write(outer.path / ".git/modules/lib/lfs", {OBJECT: REAL})
    files = contents(take(**keys).path)
    assert (files["lib/data/big.bin"], files["own.bin"]) == (REAL, POINTER)


def test_an_export_with_pointers_is_refused(take, tmp_path):
    write(tmp_path / "export", FILES)
    archive = tmp_path / shutil.make_archive(tmp_path / "packed", "tar", tmp_path, "export")
    for keys in ({"dir": "export"}, {"url": archive.name, "sha256": file_digest(archive)}):
        with pytest.raises(InputError, match=r"data/big\.bin is only a Git LFS pointer"):
            take(**keys)
        assert contents(take(**keys, ignore=["*.bin"]).path)["data/example.txt"] == POINTER


def test_attributes_above_a_folder_of_an_unpacked_archive_count(take, tmp_path):
    write(tmp_path / "unpacked", FILES)
    with pytest.raises(InputError, match=r"^big\.bin is only a Git LFS pointer"):
        take(dir="unpacked/data")
    assert contents(take(dir="unpacked/data", ignore=["big.bin"]).path)["example.txt"] == POINTER
