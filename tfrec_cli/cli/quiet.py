"""Hides TensorFlow's log lines while a command runs."""

import logging
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr

_STDERR = 2


@contextmanager
def quiet_tensorflow() -> Iterator[None]:
    """Silences native code and Python's logs. `sys.stderr`, and so a progress bar, still reaches the user."""
    # The variable covers threads that log after this block. Start-up lines ignore it.
    os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
    sys.stderr.flush()
    with (
        open(os.dup(_STDERR), "w", buffering=1, errors="backslashreplace") as real,
        open(os.devnull, "w") as sink,
    ):
        os.dup2(sink.fileno(), _STDERR)
        logging.disable(logging.CRITICAL)
        try:
            ours = real if sys.stderr is sys.__stderr__ else sys.stderr
            with warnings.catch_warnings(action="ignore"), redirect_stderr(ours):
                yield
        finally:
            logging.disable(logging.NOTSET)
            os.dup2(real.fileno(), _STDERR)
