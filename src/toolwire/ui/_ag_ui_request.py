"""Reading an AG-UI `RunAgentInput`."""

from typing import Any

from ag_ui import core
from pydantic import BaseModel, StrictBool

from toolwire._errors import ToolError
from toolwire._json import Json
from toolwire._messages.content import Content
from toolwire._run.decisions import Approve, Deny
from toolwire.ui._request import (
    ChatRequest,
    create_decision,
    create_url_error,
    create_user_prompt,
    decode_attachment,
    validate_id,
    validate_value,
)

SERVER_INTERRUPT_ID = "server-result"  # It takes no answer. Resuming it continues the run if the result has arrived.


# Unknown fields are refused, so that a call never runs with its own arguments when the user has edited them.
class ApprovalPayload(BaseModel, extra="forbid"):
    approved: StrictBool
    reason: str | None = None


def read_run_input(run_input: core.RunAgentInput) -> ChatRequest:
    messages = run_input.messages
    last = messages[-1] if messages else None
    run_id = validate_id("runId", run_input.run_id)
    is_prompt = isinstance(last, core.UserMessage)
    return ChatRequest(
        conversation_id=run_input.thread_id,
        prompt=create_user_prompt(_read_content(last.content), last.id, run_id) if last and is_prompt else None,
        may_regenerate=True,
        decisions={entry.interrupt_id: _read_decision(entry) for entry in run_input.resume or ()},
        results=_read_results(messages),
        tools=[_read_definition(tool) for tool in run_input.tools or ()],
        is_read_only=not messages and run_input.resume is None,
    )


def _read_content(content: Any) -> list[Content]:
    if isinstance(content, str):
        return [content]
    parts: list[Content] = []
    for part in content:
        if isinstance(part, core.TextPart):
            parts.append(part.text)
        elif isinstance(source := getattr(part, "source", None), core.DataSource):
            name = part.metadata.get("filename") if isinstance(part.metadata, dict) else None
            parts.append(decode_attachment(source.value, source.mime_type, name if isinstance(name, str) else ""))
        else:
            raise create_url_error()
    return parts


def _read_decision(entry: core.ResumeEntry) -> Approve | Deny:
    if entry.status == "cancelled" or entry.interrupt_id == SERVER_INTERRUPT_ID:
        return Deny()
    value = {"approved": entry.payload} if isinstance(entry.payload, bool) else entry.payload
    payload = validate_value(ApprovalPayload, value, "payload of a resume entry")
    return create_decision(payload.approved, payload.reason)


def _read_results(messages: list[Any]) -> dict[str, object]:
    """Return the results since the last assistant message. Earlier ones cannot be for a pending call."""
    results: dict[str, object] = {}
    for message in reversed(messages):
        if isinstance(message, core.AssistantMessage):
            break
        if isinstance(message, core.ToolMessage):
            parts = _read_content(message.content)
            value = parts[0] if len(parts) == 1 else parts
            results[message.tool_call_id] = ToolError(message.error) if message.error else value
    return results


def _read_definition(tool: core.Tool) -> Json:
    parameters = tool.parameters or {"type": "object", "properties": {}}
    return {"name": tool.name, "description": tool.description, "parameters": parameters}
