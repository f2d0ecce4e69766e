"""Every value that enters Temporal's history: ids, names and counters, and never content.

Running workflows hold these names and fields, so a field may be added with a default, but none may be renamed.
"""

from dataclasses import dataclass, field
from typing import Literal

from toolwire._errors import validate_option

WORKFLOW_TYPE = "toolwire.Run"
ADVANCE_ACTIVITY = "toolwire.advance_run"
CANCEL_ACTIVITY = "toolwire.cancel_run"
START_SIGNAL = "toolwire.start"
RESUME_SIGNAL = "toolwire.resume"
RELAY_QUERY = "toolwire.relay"
RUN_ID_MEMO = "toolwire_run_id"

DEFAULT_HEARTBEAT_TIMEOUT = 10.0

Status = Literal["running", "pending", "done", "failed", "cancelled"]  # Temporal's converter cannot read an alias.


@dataclass(frozen=True)
class RunReference:
    """Identifies a run whose input is in the store. It holds no content, so a workflow may receive it."""

    conversation_id: str
    run_id: str


@dataclass(frozen=True)
class RunSummary:
    """The result of a run's workflow. The answer itself is in the store."""

    conversation_id: str
    round_count: int = 0
    input_tokens: int = 0
    output_tokens: int = 0


@dataclass(frozen=True)
class WorkflowInput:
    runner_name: str
    reference: RunReference
    heartbeat_timeout: float
    is_input_stored: bool = True
    status: Status = "running"  # This and `resume_ids` are set by continue-as-new.
    resume_ids: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class StepInput:
    runner_name: str
    reference: RunReference
    resume_id: str = ""  # Identifies the decisions to apply, if any.


@dataclass(frozen=True)
class StepResult:
    status: Status
    round_count: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    error_type: str = ""


def get_workflow_id(conversation_id: str) -> str:
    """Temporal allows one open workflow for each id, and so one run for each conversation."""
    return f"toolwire/{conversation_id}"


def validate_run_options(runner_name: object, heartbeat_timeout: object) -> None:
    validate_option("runner_name", runner_name, isinstance(runner_name, str), "a name that ToolwirePlugin received")
    is_valid = isinstance(heartbeat_timeout, int | float) and 1 <= heartbeat_timeout <= 3600
    validate_option("heartbeat_timeout", heartbeat_timeout, is_valid, "a number of seconds from 1 to 3600")
