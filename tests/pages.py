"""Runs the manual's examples as they are written. `python -m tests.pages` writes their output into the pages."""

import contextlib
import io
import os
import re
import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from tests.folders import SAMPLE_DATA, read_back

ROOT = SAMPLE_DATA.parent


def run_page(page, folder, section=None, outputs=None):
    """Runs the sh and python blocks in order, and gives the names that they define.

    A block must print what the `output` block after it shows. With a list as `outputs`, that is collected instead.
    With a `section`, or several, only those and the page's opening run. No pretrained weights are downloaded.
    """
    text = (ROOT / page).read_text("utf-8").replace('weights="imagenet"', "weights=None")
    if outputs is not None:  # later blocks may need packages that are not installed
        text = text[: text.index("\n```", text.rindex("```output")) + 4]
    if section:
        opening, *sections = text.split("\n## ")
        chosen = [part for part in sections if part.startswith(section)]
        assert chosen, f"{page} has no section {section}"
        text = opening + "".join(chosen)
    shutil.copytree(SAMPLE_DATA, folder / "sample_data")
    names = {}
    with contextlib.chdir(folder):
        for language, code, shown in re.findall(r"```(python|sh)\n(.*?)```(?:\n\n(```output\n.*?)```)?", text, re.S):
            shown = shown and shown.removeprefix("```output\n") + "\n"
            printed = _run_shell(code, shown.startswith("Error")) if language == "sh" else _run_python(code, names)
            if shown and outputs is not None:
                outputs.append(printed)
            elif shown:
                assert _comparable(printed) == _comparable(shown), f"run make docs; {page} prints:\n{printed}"
    return names


def _run_shell(code, fails):
    with_tfrec = os.environ | {
        "PATH": sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"],
        "COLUMNS": "110",
    }
    run = subprocess.run(["sh", "-ec", f"exec 2>&1\n{code}"], env=with_tfrec, stdout=subprocess.PIPE, text=True)
    assert bool(run.returncode) == fails, run.stdout
    return run.stdout


def _run_python(code, names):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(code, names)
    return printed.getvalue()


def _comparable(text):
    """Sizes depend on the versions of the codecs."""
    return re.sub(r"[\d.]+ [kM]?B\b", "", text).split()


def write_outputs(page):
    outputs = []
    with tempfile.TemporaryDirectory() as folder:
        run_page(page, Path(folder), outputs=outputs)
    page.write_text(
        re.sub(r"(?s)```output\n.*?```", lambda _: f"```output\n{outputs.pop(0)}```", page.read_text("utf-8")), "utf-8"
    )


def shapes_by_pillow(shards, side):
    """The pictures of a val split of the sample shapes, from -1 to 1, and the ids of their folders."""
    paths = [SAMPLE_DATA / "shapes" / record["filename"].decode() for record in read_back(shards, "val")]
    images = np.float32([Image.open(path).resize((side, side), Image.Resampling.BILINEAR) for path in paths])
    classes = sorted(os.listdir(SAMPLE_DATA / "shapes"))
    return images / 127.5 - 1, np.array([classes.index(path.parent.name) for path in paths])


if __name__ == "__main__":
    for each in sorted(ROOT.glob("docs/*.md")):
        if "```output" in each.read_text("utf-8"):
            write_outputs(each)
