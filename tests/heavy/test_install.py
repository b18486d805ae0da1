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
UV = [sys.executable, "-m", "uv", "pip"]
# What Colab's images hold, by their Python. Kaggle's are built on them. gradio caps Pillow, and numba caps NumPy.
SHIPPED = "tensorflow==2.20.0 pillow==11.3.0 protobuf==5.29.6 fsspec==2025.3.0 gcsfs==2025.3.0 jinja2==3.1.6 "
NOTEBOOKS = {
    "3.12": SHIPPED + "numpy==2.0.2 numba==0.60.0 gradio==5.46.0 keras==3.10.0 click==8.2.1 markupsafe==3.0.2 "
    "opencv-python-headless==4.12.0.88 pycocotools==2.0.10 pyyaml==6.0.2 tqdm==4.67.1 dask==2025.5.0",
    "3.13": SHIPPED + "numpy==2.1.3 numba==0.61.2 gradio==6.24.0 keras==3.13.2 click==8.4.2 markupsafe==3.0.3 "
    "opencv-python-headless==5.0.0.93 pycocotools==2.0.11 pyyaml==6.0.3 tqdm==4.67.3 dask==2026.7.1",
}


@pytest.fixture
def shell(tmp_path):
    """Runs a script in a new virtual environment, `venv`, and gives what it prints."""

    def run(script, folder=tmp_path):
        environment = os.environ | {"PATH": f"{tmp_path}/venv/bin{os.pathsep}{os.environ['PATH']}"}
        result = subprocess.run(["sh", "-ec", script], cwd=folder, env=environment, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return result.stdout

    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    yield run
    shutil.rmtree(tmp_path / "venv")


def readme_block(word):
    blocks = re.findall(r"```text\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.S)
    (found,) = (block for block in blocks if word in block)
    return found


@pytest.mark.parametrize("python", NOTEBOOKS)
def test_it_resolves_from_wheels_beside_what_colab_and_kaggle_ship(tmp_path, python):
    pins = NOTEBOOKS[python].split()
    (tmp_path / "pins.txt").write_text("\n".join(pins))
    words = [*UV, "compile", ROOT / "pyproject.toml", tmp_path / "pins.txt", "--all-extras", "--only-binary", ":all:"]
    words += ["--python-version", python, "--python-platform", "x86_64-manylinux_2_35", "--python", sys.executable]
    result = subprocess.run(words, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    resolved = re.findall(r"^\S+==\S+", result.stdout, re.M)
    assert set(pins) <= set(resolved) and any(each.startswith("imagecodecs==") for each in resolved)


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
    else:  # pip fetches the dependencies in the other case; uv takes them from its cache, which is far quicker
        run(*UV, "install", "--python", "venv", "--requirements", ROOT / "pyproject.toml")
    run(pip, "install", "--no-compile", package)
    run(tfrec, "build", SAMPLE_DATA / "pairs")
    assert "arrow" in run(tfrec, "inspect", "shards", "--html", "page.html").stdout
    assert run(tfrec, "preview", "--aug", "shards").stderr == ""
    assert len(Image.open(tmp_path / "preview.png").getcolors(2**24)) > 1000
    shutil.rmtree(tmp_path / "venv")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="tensorflow-cpu has wheels only for x86-64")
def test_the_readmes_install_keeps_tensorflow_cpu(tmp_path, shell):
    def tensorflow_builds():
        packages = json.loads(shell("pip list --format json"))
        return {each["name"]: each["version"] for each in packages if re.fullmatch(TENSORFLOW_BUILD, each["name"])}

    older = "tensorflow-cpu==2.20.*"  # not the newest, so that an upgrade would show
    subprocess.run([*UV, "install", "--python", tmp_path / "venv", older], check=True)
    before = tensorflow_builds()
    shell(readme_block("tensorflow-cpu"), ROOT)
    assert len(before) == 1 and tensorflow_builds() == before
    shutil.copytree(SAMPLE_DATA / "pairs", tmp_path / "pairs")
    shell("tfrec build pairs; tfrec inspect --deep --aug shards")
    assert shell("python -c 'import tensorflow as tf; print(tf.test.is_built_with_cuda())'") == "False\n"


def test_the_readmes_install_changes_nothing_that_colab_ships(tmp_path, shell):
    pins = [*SHIPPED.split(), "numpy==2.1.3"]
    subprocess.run([*UV, "install", "--python", tmp_path / "venv", *pins], check=True)
    before = set(shell("pip freeze").split())
    # The newest pillow-heif asks for a newer Pillow.
    shell(readme_block("keep.txt").replace("install . ", f"install --no-compile '{ROOT}[heif]' "))
    assert len(before) > len(pins) and before < set(shell("pip freeze").split())
    shutil.copytree(SAMPLE_DATA / "pairs", tmp_path / "pairs")
    assert "arrow" in shell("tfrec build pairs; tfrec preview --aug shards; tfrec inspect shards")
