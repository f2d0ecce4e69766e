"""The exit codes of the command, and the exceptions that signals raise."""

from enum import IntEnum


class ExitCode(IntEnum):
    OK = 0
    FAILURE = 1
    USAGE_ERROR = 2
    PENDING = 3
    INTERRUPTED = 130
    BROKEN_PIPE = 141


class TerminationRequested(KeyboardInterrupt):
    """Raised on SIGTERM or SIGHUP. It cancels a run like Ctrl-C, and also ends an interactive session."""


class ForcedExit(BaseException):
    """Raised on a second interrupt. The process exits without waiting for the calls that are still running."""
