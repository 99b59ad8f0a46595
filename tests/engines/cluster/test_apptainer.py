import os
import shutil
import socket
from pathlib import Path
from threading import Event

import pytest

from linkmatrix.engines.apptainer.launch import Launch
from linkmatrix.engines.base import DeviceUnavailable, Mount, Task
from linkmatrix.engines.log import open_log
from linkmatrix.engines.registry import make_engine
from linkmatrix.images.model import Recipe
from linkmatrix.spec.hosts import HostEntry
from linkmatrix.store.store import Store


def test_a_job_sees_what_it_would_under_docker_and_nothing_of_the_caller(in_apptainer, monkeypatch):
    project = in_apptainer
    secret = project.write("home/secret", "mine")
    monkeypatch.setenv("HOME", str(secret.parent))
    monkeypatch.setenv("APPTAINER_BIND", str(secret.parent))
    monkeypatch.setenv("APPTAINERENV_LEAK", "leaked")
    monkeypatch.setenv("CALLERS", "leaked")
    project.write("source/file", "text")
    project.matrix(f"""
        axes: {{value: ['$(echo no) `echo no` "a",''b'' \\n $HOME']}}
        builds:
          lib:
            image: base
            source: {{dir: source}}
            run: cp file "$OUT"; echo "in $PWD for $OUT"; echo "<$VALUE>"; env
        tests:
          it:
            needs: [lib]
            run: |
              test "$(cat /opt/linkmatrix/lib/file)" = text
              if touch "$OUT_LIB/more"; then exit 1; fi
              test ! -e {secret}
              test "$(grep -c : /proc/net/dev)" = 1
              head -c 100M /dev/zero | tee /tmp/large >/dev/shm/large
        """)
    ran = project.run()
    assert ran.status == 0, ran.said
    log = project.log(ran.job("lib"))
    assert "in /src for /opt/linkmatrix/lib" in log
    assert """<$(echo no) `echo no` "a",'b' \\n $HOME>""" in log
    assert "leaked" not in log
    assert "APPTAINER" not in log
    again = project.run()
    assert again.built == []
    assert "converting" not in project.log(again.job("it"))


def test_no_value_of_env_is_on_a_command_line(in_apptainer, monkeypatch):
    in_apptainer.matrix("""
        tests:
          it:
            image: base
            env: {API_TOKEN: made-up}
            run: echo "$API_TOKEN"; cat /proc/[0-9]*/cmdline | tr a-z A-Z
        """)
    launched, judge = [], Launch.judge

    def note(launch, ended):
        launched.append((launch.folder / "launch").read_text())
        return judge(launch, ended)

    monkeypatch.setattr(Launch, "judge", note)
    log = in_apptainer.log(in_apptainer.run().job("it"))
    assert "***" in log.splitlines()
    assert "made-up" not in (log + "".join(launched)).lower()


def test_only_a_job_that_asks_reaches_the_hosts_network(in_apptainer):
    with socket.create_server(("127.0.0.1", 0)) as server:
        run = f"': >/dev/tcp/127.0.0.1/{server.getsockname()[1]}'"
        in_apptainer.matrix(f"""
            tests:
              asks: {{image: base, network: true, run: {run}}}
              does-not: {{image: base, run: {run}}}
            """)
        ran = in_apptainer.run()
    assert (ran.job("asks")["status"], ran.job("does-not")["status"]) == ("passed", "failed")


def test_a_jobs_own_faults_are_failures_even_with_apptainers_status(in_apptainer):
    in_apptainer.matrix("""
        tests:
          exits: {image: base, run: exit 255}
          typo: {image: base, run: 'if then'}
          hangs: {image: base, timeout: 1, run: sleep 600}
        """)
    ran = in_apptainer.run()
    assert [ran.job(name)["status"] for name in ("exits", "typo", "hangs")] == ["failed"] * 3
    assert ran.job("hangs")["reason"] == "timed out after 1 s"
    assert "syntax error" in in_apptainer.log(ran.job("typo"))


def refusing(project, monkeypatch, option, message):
    """The real Apptainer behind a site's policy."""
    wrapper = project.write(
        "site/apptainer",
        f"""\
        #!/bin/bash
        for word; do [[ $word != {option} ]] || {{ echo "FATAL: {message}" >&2; exit 255; }}; done
        PATH={Path(shutil.which("apptainer")).resolve().parent}:$PATH
        exec apptainer "$@"
        """,
    )
    wrapper.chmod(0o755)
    monkeypatch.setenv("PATH", f"{wrapper.parent}:{os.environ['PATH']}")
    project.matrix("tests: {it: {image: base, memory: 1g, run: 'true'}}")
    return project.run().job("it")


def test_the_log_says_when_a_site_keeps_the_network_on(in_apptainer, monkeypatch):
    it = refusing(in_apptainer, monkeypatch, "--net", "Failed to create network namespace")
    assert it["status"] == "passed"
    assert "the job had this host's network" in in_apptainer.log(it)


def test_a_container_that_does_not_start_is_an_error(in_apptainer, monkeypatch):
    it = refusing(in_apptainer, monkeypatch, "exec", "no loop devices available")
    assert (it["status"], "no loop devices" in it["reason"]) == ("error", True)


def test_a_missing_image_says_how_to_get_it(project):
    project.engine = "apptainer"
    project.matrix("tests: {it: {image: base, run: 'true'}}")
    ran = project.run()
    assert (ran.status, ran.job("base")["status"]) == (3, "error")
    assert f"--keep-images --store {project.store}" in ran.job("base")["reason"]


def test_a_machine_without_apptainer_says_so(project, monkeypatch):
    monkeypatch.setenv("PATH", str(project.folder))
    project.engine = "apptainer"
    project.matrix("tests: {it: {image: base, run: 'true'}}")
    ran = project.run()
    assert (ran.status, "needs apptainer" in ran.said) == (3, True)


@pytest.fixture
def run_task(store_with_base, tmp_path):
    def run(script, **fields):
        engine = make_engine(HostEntry(engine="apptainer"), Store(store_with_base))
        with engine.connect(), open_log(tmp_path / "log") as log:
            recipe = Recipe("base", debian="trixie")
            image = engine.image(recipe, log, Event(), refresh=False, keep=False)
            task = Task(script, image, Mount(tmp_path, "/src", "write"), **fields)
            return engine.run(task, log, Event()).status

    return run


def test_a_task_is_shown_its_own_gpus_and_the_driver(run_task):
    script = '[[ "$CUDA_VISIBLE_DEVICES $LD_LIBRARY_PATH" = "GPU-a,GPU-b /mine:/.sing"*/libs ]]'
    assert run_task(script, gpus=("GPU-a", "GPU-b"), env={"LD_LIBRARY_PATH": "/mine"}) == 0


def test_a_task_gets_the_device_and_name_that_it_asks_for(run_task):
    assert run_task("test -c /dev/full") == 1
    script = 'test -c /dev/full; test "$HOSTNAME" = other'
    assert run_task(script, devices=("/dev/full",), hostname="other") == 0
    with pytest.raises(DeviceUnavailable, match="there is no /dev/no-such"):
        run_task("true", devices=("/dev/no-such",))
