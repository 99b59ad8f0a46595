"""docs/getting-started.md, followed outside the checkout by a user who is not root."""

import json
import re
import shlex
import socket
import tarfile
import tempfile
from pathlib import Path

import pytest
from daemons import need_root
from docs_examples import blocks
from ordinary_user import UID, User

from linkmatrix.images.lists import context_files
from linkmatrix.spec.image import ImageSpec
from linkmatrix.spec.json_schema import schema_of

PIP, UV, PIPX, FIRST_MATRIX, EXPORT, SCHEMA = blocks("getting-started.md", "sh")
PERFTEST, CMOCKA, MARKUPSAFE, _ = blocks("getting-started.md", "yaml")
BIN = ".venvs/linkmatrix/bin"

WITH_CUDA = {"from": "base", "toolchains": "cuda=12.9"}
AWKWARD = """
version: 1
axes: {only: [one]}
images: {base: {debian: trixie}}
builds:
  shut:
    image: base
    keep_tree: true
    caches: c
    run: |
      for top in "$OUT" "$SRC" "$CACHE_C" "$HOME"; do
        mkdir -p "$top"/{fixed,shut}; touch "$top"/{fixed,shut}/file; cp /bin/true "$top/fixed"
        chmod -R a-w "$top/fixed"; chmod 0 "$top/shut/file" "$top/shut"
      done
  fails: {image: base, run: 'mkdir -p a/b "$OUT/a/b"; chmod 0 a "$OUT/a"; exit 1'}
checks:
  own: {build: shut, pytest: checks.py}
tests:
  reads:
    needs: shut
    run: cat "$OUT_SHUT/shut/file"; mkdir -p "$RESULTS/a/b"; chmod 0 "$RESULTS/a"
"""
MAKE_BASE = """
import subprocess, sys
from pathlib import Path
from linkmatrix.site.debian import make_rootfs

def run(command):
    return subprocess.call([*command, *sys.argv[1:]])

make_rootfs("trixie", Path("base.tar"), sys.stdout.buffer, run)
"""


@pytest.fixture(scope="module")
def user(images):
    need_root("become another user")
    images.id("base")
    with tempfile.TemporaryDirectory() as folder:
        user = User(Path(folder))
        # pip reads this as --no-compile, which spares the many modules that are never imported.
        user.run(PIP, PIP_COMPILE="0", **{"from": user.wheel()})
        user.env["PATH"] = f"{user.home / BIN}:{user.env['PATH']}"
        yield user


def installers(user):
    """The files from which the installed package would make an image with CUDA."""
    script = (
        "import json; from linkmatrix.images.lists import context_files, ImageSpec; "
        f"print(json.dumps(context_files(ImageSpec(**{WITH_CUDA!r}))))"
    )
    return json.loads(user.run(f"python -c {shlex.quote(script)}"))


def jobs(user, folder):
    report = json.loads((user.home / folder / "reports/latest/report.json").read_text())
    return {job["name"]: job["status"] for job in report["jobs"] if job["kind"] != "image"}


def test_the_first_matrix_passes_on_each_engine_and_all_files_are_the_users(user):
    assert "Cells: 4 passed" in user.run(f"umask 077; mkdir first; cd first\n{FIRST_MATRIX}")
    assert "Cells: 4 passed" in user.run("cd first; nox -s matrix -- --engine host", engine=False)
    assert user.run(f"find . ! -uid {UID}") == ""


def test_the_wheel_holds_the_schema_and_the_installers_of_the_toolchains(user):
    user.run(f"linkmatrix init --template cmake-cuda cuda; cd cuda; rm *.json\n{SCHEMA}")
    assert json.loads((user.home / "cuda/matrix.schema.json").read_text()) == schema_of("matrix")
    assert installers(user) == context_files(ImageSpec(**WITH_CUDA))


def test_where_nox_is_not_on_the_path_init_names_the_one_that_works(user):
    said = user.run(f"{BIN}/linkmatrix init 'off path'", PATH="/usr/bin:/bin")
    command = said.split("  or: ")[1].strip()
    assert "cell(link=shared,opt=O2)" in user.run(f"{command} -l", PATH="/usr/bin:/bin")


def test_init_in_anothers_folder_is_bad_input(user):
    assert "you may not write" in user.run(f"linkmatrix init {user.folder}", 2)


@pytest.mark.parametrize("command", ["run", "doctor"])
def test_a_user_who_may_not_open_the_socket_is_told_to_join_its_group(user, command):
    path = user.folder / f"{command}.sock"
    with socket.socket(socket.AF_UNIX) as closed:
        closed.bind(str(path))
        closed.listen()
        path.chmod(0o600)
        script = f"linkmatrix init {command}; cd {command}; linkmatrix {command}"
        said = user.run(script, 3, DOCKER_HOST=f"unix://{path}")
    assert "join the group that owns its socket" in said


@pytest.mark.parametrize("store", ["seen", "unseen"])
def test_a_job_has_a_user_name_whether_or_not_the_engine_sees_the_store(user, store):
    test = """tests: {it: {image: base, run: 'whoami; id -u; touch "$RESULTS/mine"'}}"""
    user.write(f"{store}/matrix.yaml", AWKWARD.split("builds:")[0] + test)
    hide = f"mkdir store; mount -t tmpfs -o uid={UID} none store" if store == "unseen" else ""
    first = ("unshare", "--mount", "bash", "-ec", f'cd {store}\n{hide}\nexec "$@"', "-")
    said = user.run("linkmatrix run --store store; cat reports/latest/logs/test-*", first=first)
    assert f"linkmatrix\n{UID}\n" in said
    assert user.run(f"stat -c %u {store}/reports/latest/files/*/mine") == f"{UID}\n"


@pytest.mark.parametrize("engine", ["docker", "host"])
def test_folders_that_a_job_shuts_are_still_stored_and_removed(user, engine):
    user.write(f"{engine}/matrix.yaml", AWKWARD)
    user.write(f"{engine}/checks.py", "def test_kind(binary, tmp_path): assert binary.kind")
    user.run(f"cd {engine}; linkmatrix run --engine {engine} --store ../{engine}-store", 1)
    passed = dict.fromkeys(["shut", "own", "reads"], "passed")
    assert jobs(user, engine) == {**passed, "fails": "failed"}
    user.run(f"linkmatrix gc --all --store {engine}-store; rm -r {engine}")
    assert user.run(f"find {engine}-store -name shut -o -name fixed -o -name a") == ""


def test_mmdebstrap_runs_with_no_subordinate_ids_unless_fakeroot_is_lacking(user):
    user.run(f"python -c {shlex.quote(MAKE_BASE)} --variant=extract --include=netbase")
    with tarfile.open(user.home / "base.tar") as tree:
        assert tree.getmember("./etc/services").uid == 0
    ask = "from linkmatrix.site import debian; print(debian.available())"
    lacking = f"mkdir few; ln -s /usr/bin/mmdebstrap few; PATH=few {BIN}/python -c '{ask}'"
    assert user.run(lacking) == "False\n"


@pytest.mark.long
def test_an_install_from_a_git_url_runs(user):
    install = 'pip install --force-reinstall --no-deps "$from"'
    user.run(f"{install}; linkmatrix init --template cmake-cuda git", **{"from": user.git_url()})
    assert installers(user) == context_files(ImageSpec(**WITH_CUDA))
    assert user.run("cd git; linkmatrix plan").startswith("4 cells")


@pytest.mark.long
@pytest.mark.parametrize(
    ("name", "matrix", "built"),
    [
        ("perftest", PERFTEST, "perftest-cc=*/bin/ib_write_bw"),
        ("cmocka", CMOCKA, "cmocka-type=*/lib/libcmocka.so"),
        ("markupsafe", MARKUPSAFE, "wheel-opt=*/*-linux_*.whl"),
    ],
    ids=["autotools", "cmake", "python"],
)
def test_a_real_project_passes_under_a_short_matrix_and_gives_its_files(user, name, matrix, built):
    assert len(matrix.splitlines()) <= 30
    user.write(f"{name}/matrix.yaml", matrix)
    user.run(f"cd {name}\n{EXPORT}")
    assert len([*(user.home / name / "dist").glob(built)]) == 2
    skipped = {job for job, status in jobs(user, name).items() if status != "passed"}
    assert skipped <= {"writes"}


@pytest.mark.long
@pytest.mark.parametrize(("tool", "install"), [("uv", UV), ("pipx", PIPX)], ids=["uv", "pipx"])
def test_an_install_as_a_tool_puts_its_own_nox_on_the_path(user, tool, install):
    home = user.home / f"with-{tool}"
    user.run(f"mkdir {home}; python3 -m venv {home}/tool; {home}/tool/bin/pip install {tool}")
    env = {"HOME": str(home), "PATH": f"{home}/.local/bin:{home}/tool/bin:/usr/bin:/bin"}
    script = f"{install}cd; mkdir first; cd first\n{FIRST_MATRIX}"
    assert "Cells: 4 passed" in user.run(script, **env, **{"from": user.git_url()})


@pytest.mark.long
@pytest.mark.parametrize("mode", ["chrootless", "unshare"])
def test_an_ordinary_user_makes_a_base_with_the_packages_that_root_gets(user, images, mode):
    first = ()
    if mode == "unshare":  # an account and subordinate ids, in a mount namespace of its own
        script = f"""
            {{ cat /etc/passwd; echo user:x:{UID}:{UID}::/:/bin/sh; }} >{user.folder}/passwd
            echo user:200000:65536 | tee {user.folder}/subuid >{user.folder}/subgid
            for file in passwd subuid subgid; do mount --bind {user.folder}/$file /etc/$file; done
            exec "$@"
        """
        first = ("unshare", "--mount", "bash", "-ec", script, "-")
    assert mode in user.run(f"python -c {shlex.quote(MAKE_BASE)}", first=first)
    with tarfile.open(user.home / "base.tar") as tree:
        status = tree.extractfile("./var/lib/dpkg/status").read().decode()
    made = set(re.findall(r"^Package: (.*)\n(?:.+\n)*?Status: install ok installed", status, re.M))
    listed = images.run("base", r"dpkg-query -Wf '${Package}\n'", user.folder).stdout
    assert made == set(listed.split())
