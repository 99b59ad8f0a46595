import pytest

from linkmatrix.cuda import loads_on, parse_architecture

GPUS = [70, 75, 80, 86, 87, 89, 90, 100, 101, 103, 110, 120, 121]


@pytest.mark.parametrize(
    ("architecture", "gpus"),
    [
        ("sm_70", [70, 75]),
        ("sm_80", [80, 86, 89]),
        ("sm_86", [86, 89]),
        ("sm_87", [87]),
        ("sm_90", [90]),
        ("sm_90a", [90]),
        ("compute_90a", [90]),
        ("sm_100", [100, 103]),
        ("sm_100a", [100]),
        ("sm_100f", [100, 103]),
        ("compute_100f", [100, 103]),
        ("compute_103f", [103]),
        ("sm_120f", [120, 121]),
        ("compute_89", [89, 90, 100, 101, 103, 110, 120, 121]),
        ("lto_90", []),
    ],
)
def test_code_loads_on_exactly_its_compatible_gpus(architecture, gpus):
    assert [gpu for gpu in GPUS if loads_on(architecture, f"sm_{gpu}")] == gpus


def test_letter_case_and_padding_do_not_matter():
    assert str(parse_architecture(" SM_90A ")) == "sm_90a"


@pytest.mark.parametrize("name", ["", "90", "sm90", "sm_9", "sm_90b", "sm_090", "sm_90,sm_80"])
def test_a_bad_architecture_is_refused(name):
    with pytest.raises(ValueError, match="not a CUDA architecture"):
        loads_on(name, "sm_90")


@pytest.mark.parametrize("name", ["9.0", "compute_90", "sm_90a"])
def test_a_gpu_is_named_by_its_compute_capability(name):
    with pytest.raises(ValueError, match="compute capability"):
        loads_on("sm_90", name)
