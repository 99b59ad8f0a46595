"""The SYCL workload through matrix.yaml: its link check and the CPU device must agree."""

import pytest
from docs_examples import blocks
from workload_variants import Variant

pytestmark = pytest.mark.long  # the image of DPC++ takes minutes to make


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    store = tmp_path_factory.mktemp("store")
    return lambda broken: Variant("sycl", "sycl", broken, tmp_path_factory.mktemp("sycl"), store)


def test_a_kernel_calls_the_device_function_of_another_binary(run):
    ran = run("")
    assert (ran.status, ran.failed) == (0, set())
    assert ran.findings("sycl-images") == {}
    assert "1024 results are right" in ran.log("sycl-on-the-cpu")


@pytest.mark.parametrize("broken", ["no-device-exports", "host-only"])
def test_a_provider_with_no_device_exports_links_is_caught_and_aborts(run, broken):
    ran = run(broken)
    assert (ran.status, ran.failed) == (1, {"sycl-images", "sycl-on-the-cpu"})
    ((rule, message),) = ran.findings("sycl-images").items()
    assert rule == "sycl-unresolved-import"
    (example,) = [
        text.strip() for text in blocks("reference/device-code.md", "text") if "SYCL" in text
    ]
    assert example in message
    assert "build lib/libtriangle.so with" in message
    assert "No device image found for external symbol _Z8trianglei" in ran.log("sycl-on-the-cpu")
