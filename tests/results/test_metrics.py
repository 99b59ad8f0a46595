import tracemalloc

import pytest

from linkmatrix.errors import InputError
from linkmatrix.results import metrics
from linkmatrix.results.model import Metric, Point

TABLE = r"^(?P<x>\d+) +(?P<value>\S+)$"


@pytest.fixture
def read(tmp_path):
    def read(content, pattern=TABLE):
        (tmp_path / "log").write_bytes(content)
        return metrics.read_metric("latency", pattern, "us", "lower", tmp_path / "log")

    return read


@pytest.mark.parametrize(
    "log",
    [
        b"# size latency\n1 0.25\n4096  1e2\ndone\n",
        b"\xef\xbb\xbf1 0.25\r\n\r\n4096 100",
        b"\xff\xfe noise\n\x1b[32m1 0.25\x1b[0m\nwarming up\r4096 100\n",
    ],
)
def test_each_matching_line_is_a_point(read, log):
    assert read(log) == Metric("latency", "us", "lower", (Point(1, 0.25), Point(4096, 100)))


def test_a_pattern_needs_no_x_and_matches_anywhere_in_a_line(read):
    assert read(b"rank 0 took 3.5 s\n", r"took (?P<value>\S+)").points == (Point(None, 3.5),)


def test_a_metric_that_was_not_printed_has_no_points(read):
    assert read(b"Segmentation fault\n").points == ()


@pytest.mark.parametrize("value", ["nan", "-inf", "1e999", "fast", "1,5"])
def test_a_value_that_is_no_finite_number_is_refused(read, value):
    with pytest.raises(InputError, match=f"latency: line 2 of the log gives '{value}'"):
        read(f"1 2\n2 {value}\n".encode())


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [("(", "not valid"), (r"\d", "no group"), (r"(?P<x>\w+) (?P<value>\d)", "'big'")],
)
def test_a_pattern_that_cannot_work_is_refused(read, pattern, cause):
    with pytest.raises(InputError, match=cause):
        read(b"big 1\n", pattern)


def test_too_many_points_are_refused(read, monkeypatch):
    monkeypatch.setattr(metrics, "MAX_POINTS", 3)
    assert len(read(b"1 1\n" * 3).points) == 3
    with pytest.raises(InputError, match="more than 3 lines"):
        read(b"1 1\n" * 4)


def test_an_endless_line_takes_little_memory_and_its_end_is_no_new_line(read):
    log = b"x" * (16 << 20) + b"7 7\n1 2\n"
    tracemalloc.start()
    points = read(log).points
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert points == (Point(1, 2),)
    assert peak < 2 << 20
