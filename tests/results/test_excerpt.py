import subprocess
import tracemalloc

import pytest

from linkmatrix.results.log import SEARCHED_BYTES, telling_lines

NOISE = "".join(f"  CC  error_{number}.o\n" for number in range(50))


@pytest.fixture
def tell(tmp_path):
    def tell(content):
        (tmp_path / "log").write_bytes(content if isinstance(content, bytes) else content.encode())
        return telling_lines(tmp_path / "log")

    return tell


@pytest.mark.parametrize(
    ("source", "flags", "cause"),
    [
        ("int main(void) { return absent; }", "", "undeclared"),
        ("#include <absent.h>", "", "absent.h: No such file"),
        ("int absent(void); int main(void) { return absent(); }", "", "undefined reference to"),
        ("int main(void) { return 0; }", "-labsent", "cannot find -labsent"),
    ],
)
def test_the_cause_is_found_in_the_middle_of_a_real_build(tmp_path, tell, source, flags, cause):
    (tmp_path / "a.c").write_text(source)
    (tmp_path / "Makefile").write_text(
        "all: before a after\nbefore after:\n\t@seq 100\n"
        f"a:\n\tgcc -fdiagnostics-color=always a.c {flags}\n"
    )
    make = subprocess.run(
        "LC_ALL=C make -k 2>&1", shell=True, cwd=tmp_path, capture_output=True, check=False
    )
    lines = tell(make.stdout)
    assert cause in "\n".join(lines)
    assert "not remade because of errors" in lines[-1]
    assert len(lines) <= 14
    assert "\x1b" not in "".join(lines)


@pytest.mark.parametrize(
    "cause",
    [
        "configure: error: Cannot continue",
        'fill.cu(12): error: identifier "n" is undefined',
        "nvcc fatal   : Unsupported gpu architecture 'compute_70'",
        "nvlink error   : Undefined reference to 'f' in 'a.o'",
        "CMake Error at CMakeLists.txt:3 (find_package):",
        "./ring: error while loading shared libraries: libcuda.so.1",
        "Makefile:9: *** CUARCH is required.  Stop.",
        "E: Unable to locate package absent",
    ],
)
def test_each_tools_error_comes_with_its_context(tell, cause):
    lines = tell(f"{NOISE}before\n{cause}\n\nafter\n{NOISE}")
    assert lines[2:5] == ("before", cause, "after")
    assert lines[-4:] == ("…", *NOISE.splitlines()[-3:])


def test_the_first_error_of_a_compiler_wins_over_later_ones_and_over_make(tell):
    log = f"make: *** [x] Error 1\n{NOISE}a.c:1: error: first\n{NOISE}b.c:1: error: second\n{NOISE}"
    assert [line for line in tell(log) if "rror:" in line or "***" in line] == [
        "a.c:1: error: first"
    ]


@pytest.mark.parametrize("length", range(10))
def test_a_short_log_is_given_whole(tell, length):
    lines = ("a.c:1: error: x", *map(str, range(length)))
    assert tell("\n".join(lines)) == lines


def test_with_no_error_in_sight_the_tail_is_given(tell):
    log = f"a.c:1: warning: x [-Werror=y]\n{NOISE}Killed\n\n\n"
    assert tell(log) == (*NOISE.splitlines()[-11:], "Killed")
    assert tell("") == ()


def test_bad_bytes_and_terminal_codes_become_plain_text(tell):
    assert tell(b"\x1b]0;title\x07\x1b[2Jcaf\xe9\x00\r\nend") == ("caf\ufffd", "end")


def test_a_gigabyte_of_log_takes_bounded_memory(tmp_path):
    with (tmp_path / "log").open("wb") as log:
        log.seek(1 << 30)
        log.write(b"x" * SEARCHED_BYTES + b"\nKilled\n")
    tracemalloc.start()
    lines = telling_lines(tmp_path / "log")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert lines[-1] == "Killed"
    assert max(map(len, lines)) <= 400
    assert peak < 16 * SEARCHED_BYTES


def test_a_starred_warning_of_configure_is_not_taken_for_makes_error(tmp_path):
    error = "make: *** No rule to make target 'a.c', needed by 'a'.  Stop."
    log = tmp_path / "log"
    log.write_text("configure: WARNING: *** No Fortran\n" + "checking... no\n" * 20 + error)
    assert telling_lines(log) == (*["checking... no"] * 3, error)
