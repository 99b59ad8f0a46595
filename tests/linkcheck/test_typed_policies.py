"""Policies as people type them."""

import pytest

BESIDE = "-Wl,-rpath,$ORIGIN/../lib"


@pytest.fixture
def tree(shop):
    """out/bin/app needs out/lib/libcudart.so.12, which exports f and g."""
    shop.library("out/lib/libcudart.so.12", "int f(void) { return 0; } int g(void) { return 0; }")
    shop.program("out/bin/app", "out/lib/libcudart.so.12", BESIDE, calls=["f"])
    return shop


def refusal(shop, policy):
    shop.write("policy.yaml", policy)
    status, output = shop.command("check", "out", "--policy", "policy.yaml")
    assert status == 2, (policy, output)
    return output


def test_a_library_is_known_by_each_of_its_names(tree):
    names = ["cudart", "-lcudart", "-l:libcudart.so.12", "libcudart", "libcudart.so", "cudart.so"]
    names += ["libCUDART.so*", " libcudart.so* ", "cuda*", "libcuda*.so", "libcudart.so\xa0"]
    for name in names:
        assert tree.check("out", forbid_needed=name).errors == ["forbid-needed"], name
        keys = {"require_needed": name, "resolves_from": {name: "lib"}}
        assert tree.check("out", files="bin/app", **keys).clean, name
    (tree.folder / "out/lib/libcudart.so.12").unlink()
    for name in [*names, "/usr/local/cuda/lib64/libcudart.so", "libz.so, cudart"]:
        assert tree.check("out", provided={"library": name, "symbols": "e, f"}).clean, name


def test_a_name_does_not_stand_for_another_library_or_version(tree):
    others = ["cuda", "libcuda.so", "rt", "libcudart.so.1", "libcudart.so.11", "*.so"]
    assert tree.check("out", forbid_needed=[*others, "libcudart.so.[3,4]"]).clean


def test_libraries_with_like_names_are_told_apart(shop):
    needed = ["libmpi.so.40", "libcublas.so.12", "libcufft.so.11", "libssl.so.3"]
    for name in needed:
        shop.library(name)
    shop.library("liba.so", "", *needed, "-Wl,-rpath,$ORIGIN")
    assert shop.check("liba.so", forbid_needed="libpmi libcblas libcufftw libssl3.so").clean


def test_a_name_need_not_hold_the_release_that_is_part_of_the_soname(shop):
    shop.library("libpython3.11.so.1.0")
    shop.library("liba.so", "", "libpython3.11.so.1.0", "-Wl,-rpath,$ORIGIN")
    assert shop.check("liba.so", forbid_needed="libpython.so*").errors == ["forbid-needed"]
    assert shop.check("liba.so", forbid_needed="libpython3.12").clean


@pytest.mark.parametrize("between", [", ", ",", " ", ";", "\n"])
def test_a_list_may_be_typed_as_one_text(tree, between):
    forbidden = f"libcuda.so*{between}libcudart.so*"
    assert tree.check("out", forbid_needed=[forbidden]).errors == ["forbid-needed"]
    symbols = {"require_exports": f"f{between}g", "allow_exports": f"f{between}g"}
    assert tree.check("out", files="lib", loaded_by=f"bin/app{between}bin/app", **symbols).clean
    verdict = tree.check("out", files=f"bin/app{between}lib/*", library_path=f"bin{between}lib")
    assert (verdict.clean, len(verdict.files)) == (True, 2)
    assert tree.check("out", files=f"bin/app{between}bin/gone").errors == ["no-match"]


def test_an_ignore_entry_may_list_files(tree):
    entry = {"rule": "Forbid_Needed", "file": "bin/other, bin/app", "reason": "not yet"}
    assert tree.check("out", forbid_needed="libcudart.so*", ignore=entry).errors == []


def test_a_path_keeps_its_spaces_and_may_begin_at_home(tree, monkeypatch):
    monkeypatch.setenv("HOME", str(tree.folder))
    tree.library("my libs/libown.so")
    tree.program("out/bin/a, b", "my libs/libown.so")
    places = {"library_path": "~/my libs", "resolves_from": {"own": "~/my libs"}}
    assert tree.check("out", files=" bin/a, b ", **places).clean


def test_what_could_never_match_is_refused_with_the_right_spelling(tree):
    for policy, says in [
        ("", "policy is empty"),
        ("# forbid_needed: cudart", "policy is empty"),
        ("forbid_needed: []", "checks nothing"),
        ("max_versions: {}", "checks nothing"),
        ("forbid_needed: ' , '", "cannot be empty"),
        ("forbid_needed: ~", "write a list"),
        ("forbid_needed: null", "write a list"),
        ("forbid_needed: 'libcuda{,rt}.so*'", "write a list"),
        ("forbid_needed: '.*cudart.*'", "only *, ? and"),
        ("forbid_needed: '^libcudart'", "only *, ? and"),
        ("forbid_needed: 'libcuda|libcudart'", "write a list"),
        ("forbid_needed: '[libcuda, libcudart]'", "write a list"),
        ("forbid_needed: \u201clibcudart\u201d", "write a list"),
        ("forbid_needed: CUDA::cudart", "CMake target"),
        ("forbid_needed: libcudart_static.a", "static library"),
        ("forbid_needed: /usr/local/cuda/*", "resolves_from"),
        ("forbid_needed: /usr/local/cuda/lib64", "resolves_from"),
        ("forbid_needed: /usr/lib/libcudart.so", "write libcudart.so.12"),
        ("forbid_needed: libcudart.so.12.4.127", "write libcudart.so.12"),
        ("forbid_needed: libcudart12", "write libcudart.so.12"),
        ("forbid_needed: libcudart.so.*.*", "write libcudart.so.12"),
        ("forbid_needed: libcudart.12", "write libcudart.so.12"),
        ("forbid_needed: libcudart.so12", "write libcudart.so.12"),
        ("forbid_needed: libcudrat", "write libcudart.so.12"),
        ("forbid_needed: cudrt.so*", "write libcudart.so.12"),
        ("max_versions: {GLIBC: 217}", "with its dots"),
        ("require_needed: lib/libcudart.so.12", "write libcudart.so.12"),
        ("allow_exports: api_ *", "every symbol"),
        ("require_exports: core::run", "mangled"),
        ("max_versions: {libc: 2.1}", "did you mean GLIBC"),
        ("max_versions: {GLIBX: 2.1}", "did you mean GLIBC"),
        ("max_versions: {GLIBC: 2.1, glibc: 9}", "given twice"),
    ]:
        assert says in refusal(tree, policy), policy


def test_a_family_of_versions_may_keep_its_underscore(tree):
    assert tree.check("out", max_versions={"GLIBC_": " 2.1"}).errors == ["max-versions"]


def test_a_matrix_check_reads_names_the_same_way(project):
    matrix = """
        x-usual: &usual {build: b, forbid_needed: "z, -lm"}
        builds:
          b:
            run: echo 'int main(void) {}' | gcc -xc - -Wl,--no-as-needed -lm -o "$OUT/app"
        checks:
          forbids: *usual
          undone: {<<: *usual, forbid_needed: []}
          bare: {build: b}
          unclear: {build: b, forbid_needed: /opt/libm.so}
        """
    project.matrix(matrix)
    ran = project.run()
    statuses = [ran.job(name)["status"] for name in ("forbids", "undone", "bare", "unclear")]
    assert statuses == ["failed", "passed", "passed", "error"]
    assert "write libm.so.6" in ran.job("unclear")["reason"]
    project.matrix(matrix.replace("{build: b}", "{build: b, cuarch: []}"))
    assert "cuarch is empty" in project.run().report["error"]
