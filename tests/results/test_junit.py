import codecs
import csv
import os
import random
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from linkmatrix.errors import InputError
from linkmatrix.results import junit
from linkmatrix.results.junit import DETAIL_LENGTH, read_cases
from linkmatrix.results.model import Case

SAMPLES = Path(__file__).parents[3] / "shared" / "junit"
CLEAN = """\
<?xml version="1.0" encoding="UTF-8"?>
<testsuite name="ring">
  <testcase name="größe" time="0.25"><failure message="no">one
two</failure></testcase>
</testsuite>
"""


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "cases.xml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_cases(path)

    return read


def outcomes(cases):
    return [case.outcome for case in cases]


@pytest.mark.skipif(not SAMPLES.is_dir(), reason="the JUnit files of other tools are absent")
def test_files_of_other_tools_give_their_known_counts():
    with (SAMPLES / "expected.tsv").open() as table:
        rows = {row["file"]: row for row in csv.DictReader(table, delimiter="\t")}
    kinds = ("passed", "failed", "error", "skipped")
    expected = {name: Counter({k: int(row[k]) for k in kinds}) for name, row in rows.items()}
    found = {path.name: Counter(outcomes(read_cases(path))) for path in SAMPLES.glob("*.xml")}
    assert found == expected


@pytest.mark.parametrize(
    ("attributes", "content", "outcome"),
    [
        ("", "<system-err>error</system-err>", "passed"),
        ("", "<flakyFailure/><flakyError/>", "passed"),
        ("", "<failure/><failure/>", "failed"),
        ("", "<error/>", "error"),
        ("", "<skipped/>", "skipped"),
        ("", "<skipped/><failure/>", "failed"),
        ("", "<skipped/><error/>", "error"),
        ("", "<error/><failure/>", "failed"),
        ("", "<rerunFailure/>", "failed"),
        ("", "<Failure/>", "failed"),
        ("", "<j:failure/>", "failed"),
        ('status="run" result="completed"', "", "passed"),
        ('status="passed"', "<failure/>", "failed"),
        ('status="fail"', "", "failed"),
        ('Status="FAILED"', "<skipped/>", "failed"),
        ('status="errored"', "", "error"),
        ('status="notrun"', "", "skipped"),
        ('status="Not Run"', "", "skipped"),
        ('status="disabled"', "", "skipped"),
        ('status="run" result="skipped"', "", "skipped"),
        ('result="fail"', "", "failed"),
        ('status="exploded"', "", "error"),
        ('status="notrun"', '<skipped message="SKIP_RETURN_CODE=77"/>', "skipped"),
        ('status="notrun"', '<skipped message="Unable to find executable"/>', "failed"),
        ('status="notrun"', '<skipped message="Required Files Missing"/>', "failed"),
    ],
)
def test_a_case_takes_the_worst_that_it_says(read, attributes, content, outcome):
    cases = read(f"<testsuite><testcase {attributes}>{content}</testcase></testsuite>")
    assert outcomes(cases) == [outcome]


def test_cases_are_found_at_any_depth_and_suites_of_one_name_are_not_fused(read):
    cases = read("""<testsuites name="all" tests="99"><testcase name="a"/>
        <testsuite name="s"><testsuite name="inner"><testcase name="b"/></testsuite>
          <testcase name="c" classname="own"/></testsuite>
        <testsuite name="s"><testcase name="c" classname="own"/><testcase/></testsuite>
      </testsuites>""")
    assert [f"{case.classname}.{case.name}" for case in cases] == [
        *("all.a", "inner.b", "own.c", "own.c", "s.(unnamed)")
    ]


def test_an_error_on_a_suite_is_a_case(read):
    cases = read('<testsuite name="s"><testcase/><error message="crash">trace</error></testsuite>')
    assert cases[1:] == [Case("s", "(suite)", "error", "crash", "trace")]


@pytest.mark.parametrize(
    ("xml", "expected"),
    [
        ('<testsuite failures="1"><testcase/></testsuite>', ["passed", "failed"]),
        ('<testsuites errors="1"><testsuite errors="1"/></testsuites>', ["error"]),
        ('<testsuites failures="2"><testsuite/></testsuites>', ["failed"]),
        ('<testsuite failures="4"><testcase><error/></testcase></testsuite>', ["error"]),
        ('<testsuite failures="0"><testcase><failure/></testcase></testsuite>', ["failed"]),
        ('<testsuite tests="5" failures="" errors="0"/>', []),
    ],
)
def test_a_header_counts_only_when_it_claims_a_fault_that_no_case_shows(read, xml, expected):
    assert outcomes(read(xml)) == expected


@pytest.mark.parametrize(
    ("time", "seconds"),
    [("0,160", 0.16), ("1,234.5", 1234.5), ("1.234,5", 1234.5), ("1.7e-05", 1.7e-05), ("3", 3)]
    + [(odd, 0) for odd in ("", "nan", "inf", "-1", "soon")],
)
def test_times_are_read_in_any_locale(read, time, seconds):
    assert read(f'<testsuite><testcase time="{time}"/></testsuite>')[0].seconds == seconds


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode(),
        codecs.BOM_UTF8 + CLEAN.encode(),
        CLEAN.replace("\n", "\r\n").encode(),
        f"\n\n{CLEAN}\n\n".encode(),
        CLEAN.replace("UTF-8", "UTF-16").encode("utf-16"),
        CLEAN.replace("UTF-8", "ISO-8859-1").encode("latin-1"),
        CLEAN.replace("<testsuite ", '<!DOCTYPE testsuite><testsuite xmlns="urn:x" ').encode(),
        CLEAN.replace("one", "\x1b[1;31mone\x1b[0m\x00\x07").encode(),
        CLEAN.replace("one", "&#27;[31mone&#x1B;[m&#x0;&#8;").encode(),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(read, saved):
    assert read(saved) == [Case("ring", "größe", "failed", "no", "one\ntwo", 0.25)]


def test_a_failure_keeps_its_messages_and_output(read):
    first, alone = read("""<testsuites><testcase><skipped message="later"/>
        <failure>left != right\nat a.c:3</failure><system-out>seed 7</system-out></testcase>
        <testsuite><testcase><error/></testcase><system-out>Traceback</system-out></testsuite>
      </testsuites>""")
    assert first.message == "left != right"
    assert first.detail == "left != right\nat a.c:3\n\nlater\n\nseed 7"
    assert alone.detail == "Traceback"


def test_a_long_detail_keeps_both_its_ends(read):
    (case,) = read(f"<testsuite><testcase><error>A{'x' * 10**6}Z</error></testcase></testsuite>")
    assert len(case.detail) <= DETAIL_LENGTH
    assert case.detail[0] + case.detail[-1] == "AZ"


def test_reads_what_pytest_writes(tmp_path):
    (tmp_path / "test_it.py").write_text(
        "import pytest\ndef test_a(): pass\ndef test_b(): assert 0\n"
        "def test_c(absent): pass\ndef test_d(): pytest.skip()\n"
    )
    command = [sys.executable, "-m", "pytest", "--junitxml=out.xml"]
    subprocess.run(command, cwd=tmp_path, capture_output=True, check=False)
    assert outcomes(read_cases(tmp_path / "out.xml")) == ["passed", "failed", "error", "skipped"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("ok 1 - ring", "not valid XML"),
        (CLEAN[:-14], "cut short"),
        (CLEAN + CLEAN, "line 6"),
        (CLEAN.encode("latin-1"), "declared encoding"),
        (CLEAN.replace("UTF-8", "nonesuch"), "encoding cannot be read"),
        ("<html><testcase/></html>", "not JUnit: its root is <html>"),
        ('<!DOCTYPE t [<!ENTITY a "b">]><testsuite name="&a;"/>', "declares entities"),
    ],
)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(read, content, cause):
    with pytest.raises(InputError, match=rf"cases\.xml: .*{cause}"):
        read(content)


def test_what_is_no_small_file_is_refused_unread(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "huge").touch()
    os.truncate(tmp_path / "huge", junit.MAX_BYTES + 1)
    for name, cause in {"pipe": "not a file", "huge": "64 MiB", "absent": "no such file"}.items():
        with pytest.raises(InputError, match=cause):
            read_cases(tmp_path / name)


def test_a_damaged_file_is_refused_or_still_fails(read):
    generator = random.Random(1)
    refused = 0
    for _ in range(300):
        damaged = bytearray(CLEAN.encode())
        damaged[generator.randrange(len(damaged))] = generator.randrange(256)
        try:
            assert outcomes(read(bytes(damaged))) == ["failed"]
        except InputError:
            refused += 1
    assert 0 < refused < 300
