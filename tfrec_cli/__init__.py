"""Build, inspect and read TFRecord image datasets.

Each name is imported on first use, so `import tfrec_cli` loads neither TensorFlow nor a codec.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tfrec_cli.errors import DataError, OptionError, TfrecError, TfrecWarning

if TYPE_CHECKING:
    from tfrec_cli.augment.augment import Augment
    from tfrec_cli.builder.run import build
    from tfrec_cli.dataset.open import info
    from tfrec_cli.extractor.run import extract
    from tfrec_cli.inspector.run import inspect
    from tfrec_cli.previewer.run import preview
    from tfrec_cli.reader.run import batches, load
    from tfrec_cli.repacker.run import repack

_HOMES = {
    "Augment": "augment.augment",
    "batches": "reader.run",
    "build": "builder.run",
    "extract": "extractor.run",
    "info": "dataset.open",
    "inspect": "inspector.run",
    "load": "reader.run",
    "preview": "previewer.run",
    "repack": "repacker.run",
}

__all__ = [
    "Augment",
    "DataError",
    "OptionError",
    "TfrecError",
    "TfrecWarning",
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
