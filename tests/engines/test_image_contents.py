"""Which differences make an image another one to a test that is measured in it."""

import io
import json
import tarfile

import pytest
from lock_projects import tar_of

from linkmatrix.errors import InfrastructureError
from linkmatrix.images.contents import contents_of
from linkmatrix.images.model import Image
from linkmatrix.store.store import Store, key_of


@pytest.fixture
def contents(tmp_path):
    def of(name="usr/lib/libx.so", content=b"code", config=None, **header):
        member, layer = tarfile.TarInfo(name), io.BytesIO()
        for field, value in {"size": len(content), **header}.items():
            setattr(member, field, value)
        with tarfile.open(fileobj=layer, mode="w") as tar:
            tar.addfile(member, io.BytesIO(content))
        archive = tar_of(
            {
                "manifest.json": json.dumps([{"Config": "c", "Layers": ["l"]}]),
                "c": json.dumps({"config": config}),
                "l": layer.getvalue(),
            }
        )
        image = Image("id", key_of(archive.hex()))
        return contents_of(image, Store(tmp_path), lambda: [archive])

    return of


@pytest.mark.parametrize(
    "change",
    [
        {"name": "usr/lib/liby.so"},
        {"content": b"edoc"},
        {"mode": 0o755},
        {"uid": 7},
        {"pax_headers": {"SCHILY.xattr.security.capability": "x"}},
        {"config": {"Env": ["OMP_NUM_THREADS=1"]}},
    ],
    ids=str,
)
def test_files_rights_and_settings_count(contents, change):
    assert contents(**change) != contents()


def test_the_target_of_a_link_counts(contents):
    link = {"content": b"", "type": tarfile.SYMTYPE}
    assert contents(**link, linkname="fast") != contents(**link, linkname="slow")


def test_times_and_labels_do_not(contents):
    assert contents(mtime=12.5, config={"Labels": {"built": "today"}}) == contents()


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("var/log/apt/term.log", False),
        ("var/log/dpkg.log", False),
        ("var/cache/ldconfig/aux-cache", False),
        ("var/cache/apt/pkgcache.bin", False),
        ("var/cache/fontconfig/1-le64.cache-9", False),
        ("etc/shadow", False),
        ("etc/machine-id", False),
        ("etc/ssh/ssh_host_ed25519_key.pub", False),
        ("opt/env/conda-meta/history", False),
        ("var/log/app/sample.log", True),
        ("var/cache/app/index", True),
        ("data/var/log/dpkg.log", True),
        ("etc/ssh/sshd_config", True),
    ],
)
def test_only_what_installers_leave_of_their_run_is_passed_over(contents, name, counts):
    assert (contents(name, b"monday") != contents(name, b"tuesday")) == counts


def test_of_compiled_python_only_the_code_counts(contents):
    first = contents("a.pyc", b"1" * 16 + b"code")
    assert contents("a.pyc", b"2" * 16 + b"code") == first
    assert contents("a.pyc", b"1" * 16 + b"edoc") != first


def test_an_image_is_exported_once(tmp_path):
    archive = tar_of({"manifest.json": '[{"Config": "c", "Layers": []}]', "c": "{}"})
    image, store = Image("id", key_of("digest")), Store(tmp_path)
    with pytest.raises(InfrastructureError, match="cannot read the image's files"):
        contents_of(image, store, lambda: [archive[:100]])
    assert contents_of(image, store, lambda: [archive]) == contents_of(image, store, list)
