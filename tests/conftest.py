import os

import pytest
from click.testing import CliRunner
from hypothesis import settings

from tfrec_cli.cli.main import main

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """Returns one worker more than there are cores, since tests also wait: for processes, and for tf.data to stop."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores + 1, 8)  # each holds its own TensorFlow


@pytest.fixture
def cli():
    """Runs the command in this process, checks its exit code and gives click's result."""

    def run(*arguments, code=0):
        result = CliRunner().invoke(main, [str(word) for word in arguments], catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    return run
