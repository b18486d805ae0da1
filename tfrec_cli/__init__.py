"""Build, inspect and read TFRecord image datasets.

Each name is imported on first use, so `import tfrec_cli` loads neither TensorFlow nor a codec.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tfrec_cli.errors import DataError, OptionError, TfrecError

if TYPE_CHECKING:
    from tfrec_cli.api.build import build
    from tfrec_cli.api.info import info

_HOMES = {
    "build": "api.build",
    "info": "api.info",
}

__all__ = ["DataError", "OptionError", "TfrecError", "build", "info"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
