"""Imports single modules of TensorFlow's Model Garden, whose package needs an older TensorFlow than tfrec may have.

`python -m benchmarks.model_garden FOLDER ARGUMENT...` runs its COCO converter.
"""

import importlib
import subprocess
import sys
from pathlib import Path
from types import ModuleType

RELEASE = "tf-models-official==2.20.0"


def install(folder: Path) -> Path:
    if not (folder / "official").exists():
        subprocess.run([sys.executable, "-m", "pip", "install", "-q", "--no-deps", "-t", folder, RELEASE], check=True)
    return folder


def import_module(folder: Path, name: str) -> ModuleType:
    """Skips `official.vision`, which imports every model, and `tf_keras`, which these modules import and never use."""
    sys.modules.setdefault("tf_keras", ModuleType("tf_keras"))
    for package in ("official", "official.vision"):
        sys.modules.setdefault(package, ModuleType(package)).__path__ = [str(folder.joinpath(*package.split(".")))]
    return importlib.import_module(name)


if __name__ == "__main__":
    converter = import_module(Path(sys.argv.pop(1)), "official.vision.data.create_coco_tf_record")
    converter.app.run(converter.main)
