import subprocess

import pytest

from linkmatrix.errors import InputError
from linkmatrix.site import apt


def test_debians_mirror_is_told_from_a_vendors_repository(host_apt):
    (host_apt / "sources.list").write_text(
        "deb https://vendor.example/debian bookworm main\n"
        "deb http://site.example/debian-security bookworm-security main\n"
        "deb http://site.example/debian bookworm main\n"
        "deb http://site.example/debian bookworm-updates main\n"
    )
    assert apt.mirror() == apt.Mirror(
        "http://site.example/debian/", "http://site.example/debian-security/"
    )


def test_a_mirror_is_known_by_its_origin_once_apt_has_read_it(mirror, host_apt, monkeypatch):
    monkeypatch.delenv(apt.MIRROR_VARIABLE)
    address = f"http://builder:hunter2@{mirror.address}/debian/"
    (host_apt / "sources.list").write_text(f"deb [signed-by={apt.KEYRING}] {address} trixie main\n")
    subprocess.run(["apt-get", "update", "--error-on=any"], check=True)
    assert apt.mirror() == apt.Mirror(f"http://{mirror.address}/debian/")
    assert apt.logins().endswith("/debian/ login builder password hunter2\n")


def test_a_cloud_images_list_of_mirrors_is_followed(host_apt):
    (host_apt / "debian.list").write_text("# nearest first\nhttps://cloud.example/debian\n")
    source = f"deb mirror+file://{host_apt}/debian.list trixie-updates main\n"
    (host_apt / "sources.list").write_text(source)
    assert apt.mirror() == apt.Mirror("https://cloud.example/debian")


def test_ubuntus_mirror_is_not_taken_for_debians(host_apt):
    (host_apt / "sources.list").write_text(
        "deb http://site.example/ubuntu noble main\n"
        "deb http://site.example/ubuntu noble-updates main\n"
    )
    assert apt.mirror() is None


def test_a_host_without_apt_has_no_mirror_and_no_settings(host_apt, monkeypatch):
    monkeypatch.setenv("PATH", str(host_apt))
    assert (apt.mirror(), apt.setting("Dir")) == (None, "")


@pytest.mark.parametrize("value", ["site.example/debian", "http://a.example trixie main"])
def test_a_chosen_mirror_must_be_one_address(host_apt, monkeypatch, value):
    monkeypatch.setenv(apt.MIRROR_VARIABLE, value)
    with pytest.raises(InputError, match=apt.MIRROR_VARIABLE):
        apt.mirror()
