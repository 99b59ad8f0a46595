import pytest

from linkmatrix.linkcheck import globs


@pytest.mark.parametrize(
    ("policy", "says"),
    [
        ("forbid_neded: libcuda*", "forbid_needed"),
        ("cuarch: 90", "not an architecture"),
        ("cudart: dynamic", "static"),
        ("runs_on: {gpu: sm_90a, driver_cuda: 13.0}", "not a GPU"),
        ("runs_on: {gpu: sm_90, driver_cuda: 580.65.06}", "not a CUDA version"),
        ("max_versions: {GLIBC: GLIBC_2.28}", "not a version"),
        ("ignore: {rule: exec-stack}", "reason"),
        ("ignore: {rule: execstack, reason: old}", "not a rule"),
        ("ignore: {rule: no-match, reason: old}", "cannot be ignored"),
        ("pytest: absent.py", "absent.py"),
        ("- a list", "policy.yaml"),
    ],
)
def test_a_bad_policy_is_bad_input(shop, policy, says):
    shop.write("policy.yaml", policy)
    status, output = shop.command("check", ".", "--policy", "policy.yaml")
    assert status == 2
    assert says in output


@pytest.mark.parametrize(
    "words",
    [["absent"], [""], ["x" * 5000], [".", "--root", "absent"], [".", "--policy", "absent"]],
)
def test_a_missing_path_is_bad_input(shop, words):
    assert shop.command("check", *words)[0] == 2


def test_a_policy_saved_on_windows_keeps_its_versions_as_typed(shop):
    shop.library("liba.so", "int gettid(void); int f(void) { return gettid(); }")
    for version, errors in (("2.30", []), ("2.3", ["max-versions"])):
        shop.write("saved.yaml", f"\ufeffmax_versions:\r\n\r\n  GLIBC: {version}\r\n")
        assert shop.check("liba.so", "--policy", "saved.yaml").errors == errors


@pytest.mark.parametrize(
    ("glob", "path", "expected"),
    [
        ("lib/*.so", "lib/a.so", True),
        ("lib/*.so", "lib/plugins/a.so", False),
        ("lib/**/*.so", "lib/a.so", True),
        ("lib/**/*.so", "lib/x/y/a.so", True),
        ("*.so", "lib/plugins/a.so", True),
        ("./a.so", "lib/a.so", False),
        ("lib", "lib/a.so", True),
        ("lib/", "lib/a.so", True),
        ("lib/*", "lib/plugins/a.so", False),
        ("lib/**", "lib/plugins/a.so", True),
        ("lib*", "lib/plugins/a.so", False),
        ("*.jar", "share/a.jar!/native/a.so", True),
        ("share/*", "share/a.jar!/native/a.so", True),
        ("*.jar!/native/*.so", "a.jar!/native/a.so", True),
        ("a [1].so", "a [1].so", True),
    ],
)
def test_globs(glob, path, expected):
    assert globs.matches(glob, path) == expected
