from dataclasses import replace

import pytest
from sample_runs import NO_GPU, job, report_document, run_of, two_matrices

from linkmatrix.results.model import Status
from linkmatrix.results.status import exit_status, headline, not_run


@pytest.mark.parametrize(
    ("statuses", "fields", "code", "words", "status"),
    [
        ("passed", {}, 0, "Passed", "passed"),
        ("passed skipped", {}, 0, "Passed, with jobs not run", "passed"),
        ("known", {}, 0, "Passed, with known failures", "passed"),
        ("passed failed error blocked", {}, 1, "Failed", "failed"),
        ("failed", {"errors": ("no gpu test ran",)}, 1, "Failed", "failed"),
        ("passed error", {}, 3, "Error", "error"),
        ("error", {}, 3, "Error", "error"),
        ("passed blocked", {}, 3, "Error", "error"),
        ("passed", {"errors": ("no gpu test ran",)}, 3, "Error", "error"),
        ("skipped", {}, 3, "Nothing ran", "error"),
        ("", {}, 0, "Passed, with images only", "passed"),
        ("failed", {"interrupted": True}, 130, "Interrupted", "failed"),
        ("passed", {"interrupted": True}, 130, "Interrupted", "error"),
    ],
)
def test_exit_status_headline_and_status_agree(statuses, fields, code, words, status):
    jobs = [job(each, Status(each)) for each in statuses.split()]
    run = run_of(job("base", kind="image"), *jobs, **fields)
    assert (exit_status(run), headline(run)) == (code, words)
    assert report_document(run)["status"] == status


def test_a_run_with_no_job_has_not_passed():
    assert (exit_status(run_of()), headline(run_of())) == (3, "Nothing ran")


def test_a_failed_job_fails_the_run_whatever_its_status_says():
    run = replace(run_of(job(status=Status.FAILED)), status=Status.PASSED)
    assert (exit_status(run), report_document(run)["status"]) == (1, "failed")


def test_skipped_jobs_are_grouped_by_reason():
    groups = not_run(two_matrices())
    assert {reason: len(jobs) for reason, jobs in groups.items()} == {NO_GPU: 6}
