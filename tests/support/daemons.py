"""For tests that start real services."""

import os
import time

import pytest


def need_root(what):
    if os.geteuid():
        pytest.skip(f"only root can {what}")


def wait_for(condition, what, seconds=180):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.1)
    return found
