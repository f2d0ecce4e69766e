"""Durable runs on Temporal. Messages stay in the runner's store, and Temporal's history holds only references."""

from toolwire._imports import require

require("temporalio", "temporal")
require("sqlalchemy", "temporal")

# ruff: noqa: E402 - a missing dependency must first be reported with the name of the extra.
from toolwire.temporal._contracts import RunReference, RunSummary
from toolwire.temporal._handle import RunHandle, get_run_handle
from toolwire.temporal._plugin import ToolwirePlugin
from toolwire.temporal._results import PendingCalls, RunCancelledError, RunResult
from toolwire.temporal._start import prepare_run, start_run
from toolwire.temporal._workflow import execute_child_run

__all__ = [
    "PendingCalls",
    "RunCancelledError",
    "RunHandle",
    "RunReference",
    "RunResult",
    "RunSummary",
    "ToolwirePlugin",
    "execute_child_run",
    "get_run_handle",
    "prepare_run",
    "start_run",
]
