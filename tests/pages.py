"""Runs the manual's examples as they are written."""

import contextlib
import os
import re
import shutil
import subprocess
import sysconfig

import numpy as np
from PIL import Image

from tests.folders import SAMPLE_DATA, read_back

ROOT = SAMPLE_DATA.parent


def run_page(page, folder, section=None):
    """Runs the sh and python blocks in order, and gives the names that they define.

    With a `section`, only the page's opening and that section run. No pretrained weights are downloaded.
    """
    text = (ROOT / page).read_text("utf-8").replace('weights="imagenet"', "weights=None")
    if section:
        opening, *sections = text.split("\n## ")
        (chosen,) = (part for part in sections if part.startswith(section))
        text = opening + chosen
    shutil.copytree(SAMPLE_DATA, folder / "sample_data")
    names = {}
    with_tfrec = os.environ | {"PATH": sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]}
    with contextlib.chdir(folder):
        for language, code in re.findall(r"```(python|sh)\n(.*?)```", text, re.S):
            if language == "sh":
                subprocess.run(["sh", "-ec", code], env=with_tfrec, check=True)
            else:
                exec(code, names)
    return names


def shapes_by_pillow(shards, side):
    """The pictures of a val split of the sample shapes, from -1 to 1, and the ids of their folders."""
    paths = [SAMPLE_DATA / "shapes" / record["filename"].decode() for record in read_back(shards, "val")]
    images = np.float32([Image.open(path).resize((side, side), Image.Resampling.BILINEAR) for path in paths])
    classes = sorted(os.listdir(SAMPLE_DATA / "shapes"))
    return images / 127.5 - 1, np.array([classes.index(path.parent.name) for path in paths])
