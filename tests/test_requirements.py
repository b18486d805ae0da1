"""pyproject.toml declares everything that the package imports."""

import ast
import re
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).parent.parent
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
REQUIREMENTS = PROJECT["dependencies"] + [each for extra in PROJECT["optional-dependencies"].values() for each in extra]
# The distributions that are not named as their module is.
DISTRIBUTIONS = {
    "PIL": "pillow",
    "cv2": "opencv-python-headless",
    "distributed": "dask[distributed]",
    "google": "protobuf",
    "pillow_heif": "pillow-heif",
    "tfrec_cli": PROJECT["name"],
    "yaml": "pyyaml",
}


def imported_modules():
    for path in (ROOT / "tfrec_cli").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module


def test_everything_imported_is_declared():
    modules = {name.partition(".")[0] for name in imported_modules()} - sys.stdlib_module_names
    declared = {requirement.partition(">=")[0] for requirement in REQUIREMENTS}
    assert {DISTRIBUTIONS.get(module, module) for module in modules} - declared == {PROJECT["name"]}


def test_each_dependency_has_a_lower_bound_that_the_makefile_can_pin():
    assert [each for each in PROJECT["dependencies"] if not re.match(r"[a-z0-9-]+>=[0-9.]+(,|$)", each)] == []
