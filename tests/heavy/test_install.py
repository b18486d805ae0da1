"""The product as a newcomer gets it: in a clean environment, away from the checkout."""

import json
import os
import platform
import re
import shutil
import subprocess
import sys

import pytest
from PIL import Image

from tests.folders import SAMPLE_DATA

pytestmark = pytest.mark.heavy
ROOT = SAMPLE_DATA.parent
TENSORFLOW_BUILD = "tensorflow([-_]cpu)?"


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_a_clean_install_builds_inspects_and_previews(tmp_path, origin):
    def run(*words):
        result = subprocess.run(list(map(str, words)), cwd=tmp_path, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return result

    run(sys.executable, "-m", "venv", "venv")
    pip, tfrec, package = tmp_path / "venv/bin/pip", tmp_path / "venv/bin/tfrec", f"git+{ROOT.as_uri()}"
    if origin == "wheel":
        run(pip, "wheel", "--no-deps", ROOT)
        (package,) = tmp_path.glob("*.whl")
    run(pip, "install", "--no-compile", package)
    run(tfrec, "build", SAMPLE_DATA / "pairs")
    assert "arrow" in run(tfrec, "inspect", "shards", "--html", "page.html").stdout
    assert run(tfrec, "preview", "--aug", "shards").stderr == ""
    assert len(Image.open(tmp_path / "preview.png").getcolors(2**24)) > 1000
    shutil.rmtree(tmp_path / "venv")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="tensorflow-cpu has wheels only for x86-64")
def test_the_readmes_install_keeps_tensorflow_cpu(tmp_path):
    def shell(script, folder=tmp_path):
        environment = os.environ | {"PATH": f"{tmp_path}/venv/bin{os.pathsep}{os.environ['PATH']}"}
        result = subprocess.run(["sh", "-ec", script], cwd=folder, env=environment, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def tensorflow_builds():
        packages = json.loads(shell("pip list --format json"))
        return {each["name"]: each["version"] for each in packages if re.fullmatch(TENSORFLOW_BUILD, each["name"])}

    blocks = re.findall(r"```text\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.S)
    (install,) = (block for block in blocks if "tensorflow-cpu" in block)
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    shell("pip install --no-compile 'tensorflow-cpu==2.20.*'")  # not the newest, so that an upgrade would show
    before = tensorflow_builds()
    shell(install, ROOT)
    assert len(before) == 1 and tensorflow_builds() == before
    shutil.copytree(SAMPLE_DATA / "pairs", tmp_path / "pairs")
    shell("tfrec build pairs; tfrec inspect --deep --aug shards")
    assert shell("python -c 'import tensorflow as tf; print(tf.test.is_built_with_cuda())'") == "False\n"
    shutil.rmtree(tmp_path / "venv")
