"""Importing optional dependencies."""

from importlib import import_module
from typing import Any

from toolwire._errors import ConfigError


def require(module: str, extra: str) -> Any:
    """Import an optional dependency, or raise a `ConfigError` that names the extra to install."""
    try:
        return import_module(module)
    except ImportError as error:
        raise ConfigError(
            f"This needs the {module} package ({error}). Install the extra toolwire[{extra}]: "
            f"in a clone of toolwire, run pip install '.[{extra}]'."
        ) from None
