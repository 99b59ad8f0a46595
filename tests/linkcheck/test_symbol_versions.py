"""Which symbol versions a comparison of two builds calls higher."""

import pytest

from linkmatrix.compare.abi import abi_changes
from linkmatrix.results.model import JobResult, Library, Status


def build_that_needs(version):
    library = Library("liba.so", "liba.so", (), (), needed_versions=(version,), device_code=())
    return JobResult("a", "build", "a", {}, Status.PASSED, libraries=(library,))


@pytest.mark.parametrize(
    ("older", "newer"),
    [
        ("OPENSSL_1_0_2", "OPENSSL_1_1_0"),
        ("OPENSSL_1_1_1", "OPENSSL_3.0.0"),
        ("GLIBC_2.9", "GLIBC_2.28"),
        ("NCURSES6_5.9", "NCURSES6_6.1"),
        ("libcudart.so.11.0", "libcudart.so.12"),
        ("V9", "V10"),
    ],
)
def test_only_a_newer_version_is_higher(older, newer):
    old, new = build_that_needs(older), build_that_needs(newer)
    assert [change.higher_versions for change in abi_changes(old, new, ())] == [(newer,)]
    assert list(abi_changes(new, old, ())) == []
