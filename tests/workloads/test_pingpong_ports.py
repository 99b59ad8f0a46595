"""Which port and GID the ibverbs layer takes, among stand-ins for adapters."""

import shutil

import pytest
from pingpong_runs import SOURCE, WORKLOAD_TESTS

# The HCAs of the two ranks, and --gid-index.
CHOICES = {
    "any ib_10 -1": "ib_1:2 to LID 12",
    "ib_10 ib_1:2 -1": "ib_10:2 to LID 11",
    "ib_1 virtual -1": "ib_1:2 to LID 13, GID 0 to fe80::13",
    "virtual ib_1 -1": "virtual:2 to LID 11, GID 0 to fe80::11",
    "roce roce -1": "roce:2 to LID 0, GID 6 to ::ffff:192.0.2.2",
    "roce6 roce6 -1": "roce6:2 to LID 0, GID 2 to 2001:db8::3",
    "roce roce6 0": "roce:2 to LID 0, GID 0 to fe80::3",
}
REFUSALS = {
    "ib_1:1 ib_1 -1": "ib_1:1 is not active",
    "ib_1:3 ib_1 -1": "names the HCA ib_1:3, which cannot be used",
    "ib ib_1 -1": "names the HCA ib, which cannot be used",
    "iwarp ib_1 -1": "iwarp is neither InfiniBand nor RoCE",
    "locked ib_1 -1": "locked cannot be opened",
    "bare roce -1": "bare:2 has no GID",
    "roce roce 3": "roce:2 has no GID at --gid-index",
    "any roce 7": "no RDMA port can be used",
    "ib_1 roce -1": "one rank's port is InfiniBand and the other's is RoCE",
    "ib_1 elsewhere -1": "different InfiniBand subnets",
}


@pytest.fixture(scope="module")
def answers(images, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ports")
    for file in [*SOURCE.glob("src/verbs_port.*"), SOURCE / "src/failure.h"]:
        shutil.copy(file, folder)
    shutil.copy(WORKLOAD_TESTS / "stand-ins/adapters.c", folder)
    questions = [*CHOICES, *REFUSALS]
    script = "cc -o adapters *.c\n" + "".join(f"./adapters {words}\n" for words in questions)
    lines = images.run("toolchain", script, folder).stdout.splitlines()
    return dict(zip(questions, lines, strict=True))


def test_it_takes_the_named_or_first_active_port_and_a_gid_that_routes(answers):
    assert {words: answers[words] for words in CHOICES} == CHOICES


@pytest.mark.parametrize("words", REFUSALS)
def test_it_says_why_a_port_cannot_be_used(answers, words):
    assert REFUSALS[words] in answers[words]
