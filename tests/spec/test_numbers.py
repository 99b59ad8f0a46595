import pytest

from linkmatrix.errors import InputError
from linkmatrix.plan.planner import make_plan
from linkmatrix.spec.matrix import load


@pytest.fixture
def job_with(tmp_path):
    def job(keys):
        text = f"version: 1\naxes: {{a: [1]}}\ntests:\n  t: {{run: x, {keys}}}\n"
        (tmp_path / "matrix.yaml").write_text(text)
        return make_plan(load(tmp_path / "matrix.yaml")).jobs[0]

    return job


def metric(keys):
    return f"metrics: {{m: {{pattern: '(?P<value>.)', {keys}}}}}"


@pytest.mark.parametrize(
    ("keys", "requires"),
    [
        ("gpus: 2", ("gpu",)),
        ("gpus: 2, requires: rdma", ("rdma", "gpu")),
        ("gpus: 2, requires: 'gpu:sm_90'", ("gpu:sm_90",)),
        ("gpus: 1, requires: [{name: 'gpu:sm_90', when: false}]", ("gpu",)),
        ("ranks: 2", ()),
    ],
)
def test_a_job_that_takes_gpus_requires_one(job_with, keys, requires):
    assert job_with(keys).requires == requires


@pytest.mark.parametrize(("text", "fraction"), [("0.05", 0.05), ("5%", 0.05), ("150 %", 1.5)])
def test_a_threshold_is_a_fraction_or_a_percentage(job_with, text, fraction):
    assert job_with(metric(f"threshold: {text}")).spec.metrics["m"].threshold == fraction


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ("gpus: 0", "gpus: expected greater than or equal to 1"),
        ("gpus: many", "gpus: expected a whole number"),
        ("nodes: 4, ranks: 2", "4 nodes need at least as many ranks"),
        ("repeat: 1001", "repeat: expected less than or equal to 1000"),
        ("warmup: -1", "warmup: expected greater"),
        ("retries: 11", "retries: expected less"),
        ("cost: long", "is not a time"),
        (metric("min: 2, max: 1"), "min 2 is above max 1"),
        (metric("max: nan"), "max: expected a finite number"),
        (metric("threshold: 0%"), "threshold: expected greater than 0"),
        (metric("threshold: 5"), "would be 500%"),
    ],
)
def test_a_number_out_of_range_is_refused_with_its_line(job_with, keys, cause):
    with pytest.raises(InputError, match=rf"matrix.yaml:4.*{cause}"):
        job_with(keys)
