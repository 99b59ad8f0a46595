from pathlib import Path

import pytest

from linkmatrix.linkcheck.check import check
from linkmatrix.linkcheck.loader.sysroot import directory_root
from linkmatrix.linkcheck.policy import Policy
from linkmatrix.results.model import RULE_CLASSNAME

CHECKS = """
def test_soname(binary):
    assert binary.soname.endswith(".so.1")

def test_cell(values, binaries):
    assert values == {"cuda": "12.9"}
    assert "libc.so.6" in [library.name for library in binaries["liba.so.1"].libraries]
"""


def test_a_users_cases_join_the_rules_whatever_lies_around_the_file(shop, monkeypatch):
    shop.library("out/liba.so.1")
    shop.library("out/libb.so")
    shop.write("policy/checks.py", CHECKS)
    shop.write("policy/conftest.py", "raise SystemExit")
    shop.write("policy/pytest.ini", "[pytest]\naddopts = -k nothing\n")
    monkeypatch.setenv("PYTEST_ADDOPTS", "-k cell")
    before = set(Path("policy").rglob("*"))
    checked = check(
        [str(shop.folder / "out")],
        Policy(pytest="checks.py"),
        directory_root(Path("/")),
        scratch=shop.folder,
        values={"cuda": "12.9"},
        policy_folder=Path("policy"),
    )
    assert {it.name: it.outcome for it in checked.cases if it.classname != RULE_CLASSNAME} == {
        "test_soname[liba.so.1]": "passed",
        "test_soname[libb.so]": "failed",
        "test_cell": "passed",
    }
    assert not checked.passed
    assert set(Path("policy").rglob("*")) == before


@pytest.mark.parametrize(
    ("source", "says"),
    [
        ("", "holds no test"),
        ("import pytest\ndef test_a(): pytest.skip('later')", "was skipped"),
        ("def test_a(): assert 0, 'my words'", "my words"),
        ("import absent_module", "absent_module"),
        ("import os\ndef test_a(): os._exit(0)", "did not run to its end"),
        (
            "import pytest\ndef test_a(): pass\ndef test_b(): pytest.exit('', returncode=0)",
            "did not run to its end",
        ),
    ],
)
def test_a_file_that_fails_crashes_or_runs_no_test_never_passes(shop, source, says):
    shop.library("liba.so")
    shop.write("linkcheck.py", source)  # the class name of the rules' own cases
    shop.write("policy.yaml", "pytest: linkcheck.py")
    status, output = shop.command("check", "liba.so", "--policy", "policy.yaml")
    assert status == 1
    assert says in output
