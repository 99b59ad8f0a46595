import ssl
import subprocess
from contextlib import closing
from pathlib import Path

import docker
import pytest

from linkmatrix.errors import InputError
from linkmatrix.site import network

PROXY = "http://builder:hunter2@proxy.example:3128"


def test_a_plain_site_needs_no_arguments(host_apt):
    assert network.build_args() == {}


def test_a_proxy_is_given_in_both_letter_cases(host_apt, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", PROXY)
    assert network.build_args() == {"https_proxy": PROXY, "HTTPS_PROXY": PROXY}


@pytest.mark.parametrize(("setting", "proxy"), [(PROXY, PROXY), ("DIRECT", None)])
def test_apts_proxy_serves_where_the_environment_has_none(host_apt, setting, proxy):
    (host_apt / "apt.conf.d/proxy").write_text(f'Acquire::http::Proxy "{setting}";\n')
    assert network.build_args().get("http_proxy") == proxy


@pytest.mark.parametrize(
    "address",
    [
        "https://builder:hunter2@site.example/repo",
        "https://builder:hun@ter2@site.example/repo",
        "https://hunter2@site.example/repo",
        "https://site.example/t/hunter2/repo",
        "https://site.example/repo?token=hunter2",
    ],
)
@pytest.mark.parametrize("name", ["PIP_INDEX_URL", "CONDA_CHANNEL_ALIAS"])
def test_a_mirror_is_given_without_its_credentials(host_apt, monkeypatch, name, address):
    monkeypatch.setenv(name, address)
    assert network.build_args() == {name: "https://site.example/repo"}


def test_the_system_bundle_serves_where_none_is_chosen(monkeypatch):
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    bundle = network.context_files()[".linkmatrix/ca-certificates.crt"]
    assert ssl.create_default_context(cadata=bundle.decode()).get_ca_certs()


def test_a_private_key_beside_the_certificates_stays_behind(tmp_path, monkeypatch):
    make = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=site -keyout key -out certificate"
    subprocess.run(make.split(), cwd=tmp_path, check=True)
    certificate = (tmp_path / "certificate").read_bytes()
    both = b"\xef\xbb\xbf" + certificate + (tmp_path / "key").read_bytes()
    (tmp_path / "both").write_bytes(both.replace(b"\n", b"\r\n"))
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "both"))
    assert network.context_files() == {network.CA_BUNDLE: certificate}


@pytest.mark.parametrize("file", ["absent.pem", __file__])
def test_a_chosen_bundle_that_is_none_is_named(tmp_path, monkeypatch, file):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / file))
    with pytest.raises(InputError, match=Path(file).name):
        network.context_files()


def test_a_build_step_sees_the_proxys_password_and_the_image_does_not(
    host_apt, tmp_path, monkeypatch
):
    context = tmp_path / "context"
    context.mkdir()
    (context / "Dockerfile").write_text(
        'FROM scratch\nCOPY probe /\nARG PIP_INDEX_URL\nRUN ["/probe"]\n'
    )
    probe = "#include <stdlib.h>\n#include <string.h>\n"
    probe += f'int main(void) {{ return strlen(getenv("https_proxy")) != {len(PROXY)}; }}'
    gcc = ["gcc", "-static", "-xc", "-", "-o", context / "probe"]
    subprocess.run(gcc, input=probe.encode(), check=True)
    with closing(docker.from_env()) as engine:
        with monkeypatch.context() as site:
            site.setenv("https_proxy", PROXY)
            site.setenv("PIP_INDEX_URL", "https://builder:hunter2@site.example/simple")
            arguments = network.build_args()
        image, log = engine.images.build(
            path=str(context),
            buildargs=arguments,
            network_mode="none",
            nocache=True,
            forcerm=True,
            container_limits={"memory": 2**28},
        )
        try:
            kept = b"".join(image.save()) + repr((image.history(), list(log))).encode()
        finally:
            image.remove()
    assert b"site.example/simple" in kept
    assert b"hunter2" not in kept
