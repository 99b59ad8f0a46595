"""In a matrix, a build's output may hold links to another build's files, or to the image's."""

from pathlib import Path

import pytest

from linkmatrix.linkcheck.check import check
from linkmatrix.linkcheck.loader.sysroot import directory_root
from linkmatrix.linkcheck.policy import Policy


@pytest.fixture
def found(shop):
    """Checks the build `app`, which needs `core`."""

    def found(**keys):
        builds = {name: str(shop.folder / name) for name in ("app", "core")}
        where = {"scratch": shop.folder, "policy_folder": shop.folder, "builds": builds}
        checked = check([builds["app"]], Policy(**keys), directory_root(Path("/")), **where)
        return sorted((it.severity, it.rule) for it in checked.findings)

    (shop.folder / "core").mkdir()
    return found


@pytest.mark.parametrize("files", [[], ["bin/tool"]])
def test_a_link_to_a_need_is_a_binary_of_the_output(shop, found, files):
    shop.link("app/bin/tool", shop.program("core/bin/tool"))
    assert found(files=files) == []


@pytest.mark.parametrize("files", [[], ["libexec/*"]])
def test_a_link_out_of_the_builds_hides_no_fault(shop, found, files):
    shop.program("app/libexec/own")
    shop.link("app/libexec/other", shop.program("image/other", "-Wl,-z,execstack"))
    assert found(files=files) == [("error", "exec-stack"), ("warning", "no-match")]


def test_a_sound_link_beside_a_binary_of_its_own_fails_nothing(shop, found):
    shop.program("app/bin/own")
    shop.link("app/bin/python", shop.program("image/python"))
    assert found(files="bin/*") == [("warning", "no-match")]
    assert found(files="bin/python") == [("error", "no-match"), ("warning", "no-match")]


def test_a_key_does_not_hold_by_a_file_that_no_build_made(shop, found):
    shop.run("ar", "rc", "liba.a", shop.compile("a.o", "int f;", "-c"))
    shop.write("app/liba.a", Path("liba.a").read_bytes())
    shop.link("app/tool", shop.program("image/tool"))
    assert ("error", "forbid-needed") in found(forbid_needed="libcuda.so*")
