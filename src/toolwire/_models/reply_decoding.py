"""Decoding a response into a reply whose calls are safe to store."""

from collections.abc import Container, Mapping
from dataclasses import replace
from typing import Any

from toolwire._errors import LimitError, ProtocolError
from toolwire._json import Json
from toolwire._messages.call_ids import assign_unique_ids, drop_repeated_calls
from toolwire._messages.calls import ToolCall
from toolwire._messages.messages import Reply
from toolwire._models.endpoint import ModelEndpoint
from toolwire._models.response import create_malformed_response_error
from toolwire._models.tool_encoding import EncodedToolset
from toolwire._providers.dialect import DECODE_ERRORS
from toolwire._providers.vendor_tools import CALL_KIND, collect_citations, get_call_kind
lazy from toolwire._models.call_deltas import CallDeltaTracker

MAX_CALLS_IN_REPLY = 1000
# The stop reasons after which no call may run, with what the model is told.
_PROBLEMS = {
    "length": "the reply was cut off by the token limit, so the call may be incomplete. Try again, more briefly",
    "refusal": "the reply was refused",
}


def decode_reply(
    endpoint: ModelEndpoint,
    response: Json,
    toolset: EncodedToolset,
    used_ids: Container[str],
    tracker: CallDeltaTracker | None = None,
    fields: Mapping[str, Any] = frozendict(),
) -> Reply:
    """Decode `response`, and set the reply's other `fields`.

    Its calls get unique ids and the tools' own names, and a `problem` if they must not run.
    """
    try:
        reply = endpoint.dialect.decode(response)
        citations = reply.citations or collect_citations(endpoint.vendor_tools, reply)
    except DECODE_ERRORS as error:
        raise create_malformed_response_error(error) from None
    distinct_parts = drop_repeated_calls(reply.parts)
    parts = assign_unique_ids(tracker.assign_streamed_ids(distinct_parts) if tracker else distinct_parts, used_ids)
    problem = _PROBLEMS.get(reply.stop)
    call_count = 0
    undeclared_calls = []
    for index, part in enumerate(parts):
        if type(part) is ToolCall:
            call_count += 1
            if call_count > MAX_CALLS_IN_REPLY:
                raise LimitError(f"The reply has too many calls: the limit is {MAX_CALLS_IN_REPLY:,}. None was run.")
            if part.extra and CALL_KIND in part.extra and not toolset.is_declared_kind(part):
                call = replace(part, problem="no such tool is available")
                undeclared_calls.append(call)
            else:
                call = toolset.decode_call(part)
            parts[index] = replace(call, problem=problem) if problem else call
    if undeclared_calls and len(undeclared_calls) == call_count and not problem:
        raise _create_undeclared_call_error(undeclared_calls[0])
    stop = reply.stop
    if not problem and (call_count or stop == "calls"):
        stop = "calls" if call_count else "end"
    if reply.provider:  # The dialect may have returned this object before.
        reply = replace(reply)
    # The reply is not yet shared, and creating another would take several times as long.
    vars(reply).update(
        fields, parts=tuple(parts), stop=stop, provider=endpoint.provider, model=endpoint.model, citations=citations
    )
    return reply


def _create_undeclared_call_error(call: ToolCall) -> ProtocolError:
    return ProtocolError(
        f"the reply is not finished: its {get_call_kind(call)} call of {call.name!r:.100} needs a response from the "
        "client, and no tool is declared to give one. Declare it with native= or ProviderTool, not in extra_body",
        unavailable=True,
    )
