import shutil
import socket

import pytest
from docs_examples import blocks

from linkmatrix.cli import main
from linkmatrix.errors import InputError
from linkmatrix.spec.hosts import load_hosts

MATRIX = "tests: {t: {image: base, run: 'head -c 3000000 /dev/zero; echo the-end'}}"


def refusal(site, **host):
    """The tests' own engine is up all the while, and must not be taken instead."""
    site.matrix(MATRIX)
    site.hosts(only=host)
    ran = site.run()
    assert (ran.status, ran.job("t")["status"]) == (3, "error")
    return ran.report["errors"][0]


def passes_on(site, **host):
    site.hosts(near={}, far={**host, "labels": ["far"]})
    site.matrix(MATRIX.replace("image: base", "image: base, requires: far"))
    job = site.run().job("t")
    assert (job["status"], job["host"]) == ("passed", "far"), job["reason"]
    assert site.log(job) == "\0" * 3_000_000 + "the-end\n"


def test_a_job_runs_over_tls(site, far, certificates):
    shutil.copytree(certificates, site.folder / "certificates")
    passes_on(site, address=f"tcp://127.0.0.1:{far.port}", tls="certificates")


def test_ssh_follows_the_users_configuration_to_the_machines_default_engine(site, far, sshd):
    (sshd.folder / "default.sock").symlink_to(far.socket)
    passes_on(site, address="ssh://an-alias")


def test_tls_is_verified_both_ways(site, far, certificates):
    address, folder = f"tcp://127.0.0.1:{far.port}", site.folder / "tls"
    assert "HTTPS" in refusal(site, address=address)
    assert "there is no tls/ca.pem" in refusal(site, address=address, tls="tls")
    shutil.copytree(certificates, folder)
    assert "mismatch" in refusal(site, address=f"tcp://localhost:{far.port}", tls="tls")
    shutil.copy(folder / "stranger.pem", folder / "cert.pem")
    shutil.copy(folder / "stranger.key", folder / "key.pem")
    assert "no Docker engine answers" in refusal(site, address=address, tls="tls")
    shutil.copy(folder / "stranger.pem", folder / "ca.pem")
    assert "certificate verify failed" in refusal(site, address=address, tls="tls")


@pytest.mark.parametrize(
    ("address", "cause"),
    [
        ("ssh://unknown", "Host key verification failed"),
        ("ssh://secret-login@stranger", "Permission denied"),
        ("ssh://known/no/such.sock", "/no/such.sock"),
    ],
)
def test_ssh_asks_no_question_and_its_complaint_is_shown(site, sshd, address, cause):
    said = refusal(site, address=address)
    assert cause in said.partition("(")[2]
    assert "secret-login" not in said


def test_an_engine_that_is_absent_or_silent_is_not_replaced_by_another(site):
    assert "No such file" in refusal(site, address=f"unix://{site.folder}/none")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        assert "no answer for 2 s" in refusal(site, address=address, lost_after=2)


def test_a_password_in_an_address_is_refused_and_never_shown(site, monkeypatch, capfd):
    site.matrix(MATRIX)
    site.hosts(only={"address": "ssh://me:hunter2@127.0.0.1"})
    assert main(site.words()) == 2
    said = capfd.readouterr().err
    with monkeypatch.context() as patch:
        patch.setenv("DOCKER_HOST", "tcp://me:hunter2@127.0.0.1:1")
        said += refusal(site)
    site.hosts(only="ssh://me:hunter2@127.0.0.1")
    assert main(site.words()) == 2
    said += capfd.readouterr().err
    assert (said.count("takes no password"), said.count("expected a mapping")) == (2, 1)
    assert "hunter2" not in said


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("address: gpu1", "an address is unix://"),
        ("address: 'ssh://-oProxyCommand=x'", "an address is"),
        ("address: 'tcp://gpu1:99999'", "an address is"),
        ("address: 'tcp://gpu1..example.org'", "an address is"),
        ("address: 'tcp://gpu1', tls: ~no-such-user/certs", "~no-such-user is nobody's home"),
        ("address: 'unix://relative'", "an address is"),
        ("address: 'ssh://gpu1', tls: certs", "tls goes with a tcp:// address"),
        ("engine: host, address: 'ssh://gpu1'", "go with the docker engine"),
        ("labels: ['GPU:sm_90']", "probed, never assumed"),
        ("adress: 'ssh://gpu1'", "did you mean 'address'"),
        ("slots: 0", "greater than 0"),
    ],
)
def test_a_bad_host_is_named_with_its_line(project, entry, message):
    with pytest.raises(InputError, match=rf"hosts\.yaml:2\b.*{message}"):
        load_hosts(project.write("hosts.yaml", f"hosts:\n  a: {{{entry}}}\n"))


def test_the_manuals_file_loads_however_it_was_saved(tmp_path):
    file = tmp_path / "hosts.yaml"
    text = blocks("guides/hosts.md", "yaml")[0].replace("ssh://", "SSH://")
    file.write_text(text, encoding="utf-8-sig", newline="\r\n")
    hosts = load_hosts(file)
    assert hosts["volta"].address.startswith("ssh://")
    assert hosts["hopper"].tls == tmp_path / "certificates/hopper"
