"""Build, inspect and read TFRecord image datasets.

Each name is imported on first use, so `import tfrec_cli` loads neither TensorFlow nor a codec.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tfrec_cli.errors import DataError, OptionError, TfrecError

if TYPE_CHECKING:
    from tfrec_cli.api.batches import batches
    from tfrec_cli.api.build import build
    from tfrec_cli.api.extract import extract
    from tfrec_cli.api.info import info
    from tfrec_cli.api.inspect import inspect
    from tfrec_cli.api.load import load
    from tfrec_cli.api.preview import preview
    from tfrec_cli.api.repack import repack
    from tfrec_cli.reader.augment import Augment

_HOMES = {
    "Augment": "reader.augment",
    "batches": "api.batches",
    "build": "api.build",
    "extract": "api.extract",
    "info": "api.info",
    "inspect": "api.inspect",
    "load": "api.load",
    "preview": "api.preview",
    "repack": "api.repack",
}

__all__ = [
    "Augment",
    "DataError",
    "OptionError",
    "TfrecError",
    "batches",
    "build",
    "extract",
    "info",
    "inspect",
    "load",
    "preview",
    "repack",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
