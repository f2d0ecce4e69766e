"""Logging to the "toolwire" logger. `logging` is slow to import, so a run that has nothing to report never does."""

import sys
from contextlib import suppress
from functools import cache
lazy import logging

# The import fails without a free file descriptor, and at exit. A run must not fail because it logs.
_IMPORT_ERRORS = (OSError, ImportError)


def log_debug(message: str, *args: object) -> None:
    if "logging" in sys.modules:  # Otherwise the app has not enabled this level.
        _get_logger().debug(message, *args, stacklevel=2)


def log_info(message: str, *args: object) -> None:
    if "logging" in sys.modules:
        _get_logger().info(message, *args, stacklevel=2)


def log_warning(message: str, *args: object) -> None:
    with suppress(*_IMPORT_ERRORS):
        _get_logger().warning(message, *args, stacklevel=2)


def log_error(message: str, *args: object, exc_info: BaseException | bool = False) -> None:
    with suppress(*_IMPORT_ERRORS):
        _get_logger().error(message, *args, exc_info=exc_info, stacklevel=2)


@cache
def _get_logger() -> logging.Logger:
    return logging.getLogger("toolwire")
