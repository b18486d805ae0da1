"""The product as a newcomer gets it: in a clean environment, away from the checkout."""

import shutil
import subprocess
import sys

import pytest
from PIL import Image

from tests.folders import SAMPLE_DATA

pytestmark = pytest.mark.heavy


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_a_clean_install_builds_inspects_and_previews(tmp_path, origin):
    def run(*words):
        result = subprocess.run(list(map(str, words)), cwd=tmp_path, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return result

    run(sys.executable, "-m", "venv", "venv")
    pip, tfrec, package = tmp_path / "venv/bin/pip", tmp_path / "venv/bin/tfrec", f"git+{SAMPLE_DATA.parent.as_uri()}"
    if origin == "wheel":
        run(pip, "wheel", "--no-deps", SAMPLE_DATA.parent)
        (package,) = tmp_path.glob("*.whl")
    run(pip, "install", "--no-compile", package)
    run(tfrec, "build", SAMPLE_DATA / "pairs")
    assert "arrow" in run(tfrec, "inspect", "shards", "--html", "page.html").stdout
    assert run(tfrec, "preview", "--aug", "shards").stderr == ""
    assert len(Image.open(tmp_path / "preview.png").getcolors(2**24)) > 1000
    shutil.rmtree(tmp_path / "venv")
