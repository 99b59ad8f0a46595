"""Which of a host's GPUs a job may take, by a stand-in nvidia-smi on the host engine."""

import json
from threading import Event

import pytest
from docs_examples import DOCS
from gpu_answers import gpus, nvidia_smi

from linkmatrix.cli import main
from linkmatrix.engines.host.engine import HostEngine
from linkmatrix.errors import InfrastructureError, InputError
from linkmatrix.hosts.pool import HostPool, NoSuitableHost
from linkmatrix.plan.planner import make_plan
from linkmatrix.spec.hosts import load_hosts
from linkmatrix.spec.matrix import load
from linkmatrix.store.store import Store

FOUR = [f"GPU-c1c1{n}-00{line[40:]}" for n, line in enumerate(gpus(*["A100"] * 4))]


def uuid_of(line):
    return line.split(",")[0]


@pytest.fixture
def machine(project, monkeypatch):
    """Gives a function that says which GPUs a job is given, by index, or why it is skipped."""
    monkeypatch.setenv("PATH", f"{project.folder}/bin", prepend=":")

    def install(lines=FOUR, entry="", **options):
        project.write("bin/nvidia-smi", nvidia_smi(lines, **options)).chmod(0o755)
        project.write("hosts.yaml", f"hosts: {{here: {{engine: host, {entry}}}}}")
        pool = HostPool(load_hosts(project.folder / "hosts.yaml"), Store(project.store), Event())

        def given(job=None, **keys):
            if not job:
                project.matrix(f"tests: {json.dumps({'t': {'run': 'true', **keys}})}")
                (job,) = make_plan(load(project.folder / "matrix.yaml")).jobs
            try:
                with pool.place(job, None) as placement:
                    return [list(map(uuid_of, lines)).index(gpu.uuid) for gpu in placement.gpus]
            except NoSuitableHost as lack:
                return str(lack)

        return given

    return install


@pytest.mark.parametrize(
    ("value", "indexes"),
    [
        ("3", [3]),
        ("3, 1,", [3, 1]),
        ("0,2,-1,1", [0, 2]),
        ("2,7,1", [2]),
        ("1,1", [1]),
        ("GPU-c1c13-00,GPU-C1C12", [3, 2]),
    ],
)
def test_the_callers_choice_is_all_that_a_job_can_get(machine, monkeypatch, value, indexes):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", value)
    given = machine()
    assert given(gpus=len(indexes)) == indexes
    assert f"has {len(indexes)} that suit" in given(gpus=len(indexes) + 1)


@pytest.mark.parametrize("value", ["", "-1", "NoDevFiles", "4,0", "GPU-c1c1", "MIG-c1c10"])
def test_a_choice_that_cuda_finds_no_gpu_in_is_a_skip(machine, monkeypatch, value):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", value)
    assert f"none that CUDA_VISIBLE_DEVICES={value!r} allows" in machine()(gpus=1)


def test_indexes_among_several_models_need_an_order(machine, monkeypatch):
    lines = gpus("T4", "H200")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1")
    with pytest.raises(InfrastructureError, match="CUDA_DEVICE_ORDER=PCI_BUS_ID"):
        machine(lines)(gpus=1)
    for value in ("1,0", uuid_of(lines[0])):
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", value)
        assert machine(lines)(gpus=1) == [0]
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1")
    monkeypatch.setenv("CUDA_DEVICE_ORDER", "PCI_BUS_ID")
    assert machine(lines)(gpus=1) == [1]


def test_indexes_count_the_gpus_that_the_caller_sees_not_those_of_the_engine(
    machine, project, monkeypatch
):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    given = machine()
    project.write("confined/nvidia-smi", nvidia_smi(FOUR[2:])).chmod(0o755)
    monkeypatch.setenv("PATH", f"{project.folder}/confined", prepend=":")
    assert given(gpus=1) == [2]


def test_a_caller_who_sees_no_gpu_has_none_to_count(machine, project, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    given = machine()
    project.write("confined/nvidia-smi", nvidia_smi(["No devices were found"], 6)).chmod(0o755)
    monkeypatch.setenv("PATH", f"{project.folder}/confined", prepend=":")
    assert "none that CUDA_VISIBLE_DEVICES='0' allows" in given(gpus=1)


def test_a_gpu_in_an_error_state_is_passed_over_and_is_no_mere_lack(machine):
    broken = gpus("A100", compute_mode="[GPU requires reset]", mig="[GPU requires reset]")
    assert machine([*broken, *gpus("A100")])(gpus=1) == [1]
    with pytest.raises(InfrastructureError, match=f"reports an error for {uuid_of(broken[0])}"):
        machine(broken)(gpus=1)


def test_the_drivers_folder_reaches_only_the_jobs_that_require_a_gpu(machine, project, monkeypatch):
    machine()
    needs_it = "\n[[ $LD_LIBRARY_PATH == */driver ]] || exit 12\n"
    project.write("bin/nvidia-smi", nvidia_smi(FOUR).replace("\n", needs_it, 1))
    driver = project.write("driver/libnvidia-ml.so.1", "").parent
    monkeypatch.setenv("LD_LIBRARY_PATH", f"/other::{driver}")
    project.matrix("""
        tests:
          unasked: {run: &say 'echo "${LD_LIBRARY_PATH-}"'}
          asked: {gpus: 1, env: {LD_LIBRARY_PATH: /own}, run: *say}
    """)
    ran = project.run()
    said = [project.log(ran.job(name)) for name in ("unasked", "asked")]
    assert said == ["\n", f"/own:{driver}\n"]


def test_the_callers_choice_says_nothing_of_another_machine(machine, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setattr("linkmatrix.store.tree.boot", lambda: "another boot")
    assert machine()(gpus=1) == [0]


def test_no_script_on_the_host_engine_escapes_the_choice(machine, project, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3")
    machine()
    project.matrix("""
        tests:
          unasked: {run: 'echo "$CUDA_VISIBLE_DEVICES"'}
          asked: {gpus: 1, env: {CUDA_VISIBLE_DEVICES: 0}, run: 'echo "$CUDA_VISIBLE_DEVICES"'}
    """)
    ran = project.run()
    assert [project.log(ran.job(name)) for name in ("unasked", "asked")] == [
        "3\n",
        "GPU-c1c13-00\n",
    ]


def test_a_hosts_list_hides_every_gpu_from_a_script_that_requires_none(machine, project):
    machine(entry="gpus: [3]")
    project.matrix("""
        tests:
          unasked: {run: &say 'echo "${CUDA_VISIBLE_DEVICES-all}"'}
          asked: {gpus: 1, run: *say}
    """)
    assert main(["run", "--hosts=hosts.yaml", f"--store={project.store}"]) == 0
    jobs = json.loads((project.folder / "reports/latest/report.json").read_text())["jobs"]
    said = {job["name"]: project.log(job) for job in jobs}
    assert said == {"unasked": "\n", "asked": "GPU-c1c13-00\n"}


@pytest.mark.parametrize(
    ("keys", "status"),
    [
        ("run: 'echo no device; false'", 3),
        (r"""tap: true, run: 'printf "1..2\nok 1 # SKIP\nnot ok 2 - no device\n"'""", 3),
        (r"""tap: true, run: 'printf "1..2\nok 1\nnot ok 2 - no device\n"'""", 0),
    ],
)
def test_a_known_failure_is_no_proof_of_a_gpu_unless_a_case_passed(machine, project, keys, status):
    machine()
    project.matrix(f"""
        tests:
          it: {{gpus: 1, {keys}}}
        known_failures: [{{job: it, match: no device, reason: the driver is broken}}]
    """)
    ran = project.run("--require", "gpu")
    assert (ran.job("it")["status"], ran.status) == ("known", status)


def test_a_hosts_entry_lists_its_gpus(machine, monkeypatch):
    assert machine(entry="gpus: [2, GPU-c1c11]")(gpus=2) == [2, 1]
    assert "lists none in its `gpus`" in machine(entry="gpus: []")(gpus=1)
    with pytest.raises(InfrastructureError, match=r"4 in the host's `gpus`.* 3 is GPU-c1c13"):
        machine(entry="gpus: [0, 4]")(gpus=1)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,3")
    assert machine(entry="gpus: '2, 3'")(gpus=1) == [3]


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("gpus: 2", "a count or an index"),
        ("gpus: [a100]", "neither the index nor the UUID"),
        ("engine: apptainer, slurm: {}, gpus: [0]", "Slurm chooses"),
    ],
)
def test_a_bad_list_is_refused(project, entry, message):
    with pytest.raises(InputError, match=message):
        load_hosts(project.write("hosts.yaml", f"hosts: {{here: {{{entry}}}}}"))


@pytest.mark.parametrize("label", ["CUDA Version", "CUDA UMD Version"])
def test_a_driver_must_support_the_cuda_version(machine, label):
    given = machine(banner=f"{label}: 12.8")
    for version in ("11.8", "12", "12.8", "12.8.1"):
        assert given(requires=f"driver:{version}") == [0]
    for version in ("12.9", "12.10", "13.0"):
        reason = given(requires=f"driver:12 driver:{version}")
        assert f"for CUDA {version}, and this host has driver 595.91.07, for CUDA 12.8" in reason


def test_a_driver_of_no_known_version_is_an_error_where_it_matters(machine):
    given = machine(banner="CUDA Version: N/A")
    assert given(requires="gpu") == [0]
    with pytest.raises(InfrastructureError, match="names no CUDA version"):
        given(requires="driver:12")


def test_a_gpu_in_a_mode_that_cannot_serve_is_passed_over(machine):
    useless = gpus("A100", mig="Enabled") + gpus("A100", compute_mode="Prohibited")
    exclusive = gpus("A100", compute_mode="Exclusive_Process")
    assert "only GPUs in MIG or prohibited mode" in machine(useless)(gpus=1)
    given = machine(useless + exclusive + gpus("H200", mig="[N/A]"))
    assert (given(gpus=1), given(gpus=2)) == ([3], [2, 3])
    assert "has 1 that suit" in given(gpus=2, requires="gpu:shared")


def test_an_exclusive_gpu_serves_one_process(machine, monkeypatch):
    monkeypatch.setattr(HostEngine, "allocates", True)
    given = machine(gpus("A100", "A100", compute_mode="Exclusive_Process"))
    assert given(gpus=1) == given(gpus=1, nodes=2, ranks=2) == [0]
    assert given(gpus=2, ranks=2) == [0, 1]
    for reason in (given(requires="gpu:shared"), given(gpus=1, ranks=2)):
        assert "only GPUs in exclusive mode" in reason


@pytest.mark.parametrize(
    ("model", "cuda", "expected"),
    [
        ("T4", "13.2", {"12.9 sm_70"}),
        ("A100", "12.2", {"12.9 sm_80"}),
        ("H200", "13.0", {"12.9 sm_90", "13.2 sm_90", "12.9 compute_80"}),
        ("B200", "13.2", {"12.9 compute_80", "13.2 compute_80"}),
    ],
)
def test_the_bundled_tests_take_only_gpus_on_which_their_binaries_load(
    machine, model, cuda, expected
):
    given = machine(gpus(model), banner=f"CUDA Version: {cuda}")
    plan = make_plan(load(DOCS.parent / "matrix.yaml"), profile="nightly")
    placed = {"benchmark": set(), "jni-on-a-gpu": set(), "openmpi-device-buffers": set()}
    for job in plan.jobs:
        if job.requires and given(job) == [0]:
            placed[job.name].add("{cuda} {cuarch}".format(**job.values))
    assert placed.pop("benchmark") == expected
    machine_code = {each for each in expected if each.endswith(("sm_80", "sm_90"))}
    assert list(placed.values()) == [machine_code, machine_code]
