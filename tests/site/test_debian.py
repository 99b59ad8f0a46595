import subprocess
import tarfile

import pytest

from linkmatrix.errors import InfrastructureError, InputError
from linkmatrix.images.packages import apt_preferences
from linkmatrix.site import apt, debian


def make_without_packages(folder, variant="custom", extra=(), preferences=""):
    """The real mmdebstrap and command, but for a variant that the empty mirror can satisfy."""
    with (folder / "log").open("wb") as log:

        def run(command):
            log.write(" ".join(command).encode() + b"\n")
            log.flush()
            words = [word.replace("--variant=apt", f"--variant={variant}") for word in command]
            words += extra
            return subprocess.call(words, stdout=log, stderr=log)

        try:
            debian.make_rootfs("trixie", folder / "root.tar", log, run, preferences)
        finally:
            print((folder / "log").read_text())
    return folder / "root.tar"


def member(tar, name):
    with tarfile.open(tar) as tree:
        return tree.extractfile(f".{name}").read().decode()


@pytest.mark.parametrize("login", ["mirror", "proxy"])
def test_a_login_is_used_but_reaches_no_layer_command_or_log(
    mirror, host_apt, tmp_path, monkeypatch, login
):
    if login == "proxy":
        monkeypatch.setenv(apt.MIRROR_VARIABLE, f"http://{mirror.address}/debian")
        proxy = f'Acquire::http::Proxy "http://builder:hunter2@{mirror.address}/";\n'
        (host_apt / "apt.conf.d/proxy").write_text(proxy)
    tar = make_without_packages(tmp_path)
    assert b"hunter2" not in tar.read_bytes() + (tmp_path / "log").read_bytes()
    sources = member(tar, "/etc/apt/sources.list")
    assert sources == f"deb http://{mirror.address}/debian trixie main\n"


def test_the_image_follows_the_hosts_snapshot_and_security_updates(
    mirror, host_apt, tmp_path, monkeypatch
):
    monkeypatch.delenv(apt.MIRROR_VARIABLE)
    address = f"http://builder:hunter2@{mirror.address}/debian"
    (host_apt / "sources.list").write_text(
        f"deb {address} bookworm-updates main\ndeb {address} bookworm-security main\n"
    )
    (host_apt / "apt.conf.d/snapshot").write_text('Acquire::Check-Valid-Until "no";\n')
    tar = make_without_packages(tmp_path)
    assert " trixie-security main" in member(tar, "/etc/apt/sources.list")
    assert 'Check-Valid-Until "false"' in member(tar, "/etc/apt/apt.conf.d/99mmdebstrap")


@pytest.mark.parametrize(("locked", "version"), [({}, "2"), ({"word": "1 sha256:00"}, "1")])
def test_a_locked_version_is_taken_beside_a_newer_one(mirror, tmp_path, locked, version):
    preferences = apt_preferences({"debian": locked})
    tar = make_without_packages(tmp_path, "extract", ["--include=word"], preferences)
    assert member(tar, "/word") == version


def test_a_failure_gives_the_remedy_and_leaves_no_tar(mirror, tmp_path):
    # Faced with a suite that has no packages, mmdebstrap prints its sources.
    with (tmp_path / "log").open("wb") as log, pytest.raises(InfrastructureError) as raised:
        debian.make_rootfs("empty", tmp_path / "root.tar", log)
    assert apt.MIRROR_VARIABLE in str(raised.value)
    assert mirror.address in (tmp_path / "log").read_text()
    assert "hunter2" not in (tmp_path / "log").read_text()
    assert not (tmp_path / "root.tar").exists()


def test_without_mmdebstrap_the_error_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InfrastructureError, match="install the packages mmdebstrap"):
        debian.make_rootfs("trixie", tmp_path / "root.tar", None)


@pytest.mark.parametrize("suite", ["", "--help", "trixie main", "../trixie"])
def test_what_is_no_suite_is_bad_input(tmp_path, suite):
    with pytest.raises(InputError, match="Debian suite"):
        debian.make_rootfs(suite, tmp_path / "root.tar", None)


@pytest.mark.long
def test_debian_made_twice_is_the_same_bytes(tmp_path):
    with (tmp_path / "log").open("wb") as log:
        for name in ("first.tar", "second.tar"):
            debian.make_rootfs("trixie", tmp_path / name, log)
    assert "trixie" in member(tmp_path / "first.tar", "/usr/lib/os-release")
    subprocess.run(["cmp", "first.tar", "second.tar"], cwd=tmp_path, check=True)
