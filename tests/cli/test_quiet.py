import subprocess
import sys

SCRIPT = """
import logging, os, sys, warnings
from tfrec_cli.cli.quiet import quiet_tensorflow

with quiet_tensorflow():
    os.write(2, b"native")
    logging.error("logged")
    warnings.warn("warned")
    print("progress", file=sys.stderr)
os.write(2, b"after")
"""


def test_only_our_own_writes_get_through():
    assert subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True).stderr == "progress\nafter"
