"""Sending Chat Completions bodies through LiteLLM, which translates them for any provider that it supports.

Async callers use LiteLLM's sync API on worker threads, because its async API leaves tasks and sessions on the
caller's event loop that emit warnings when the loop closes.
"""

import math
import re
from collections.abc import AsyncGenerator, Generator, Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any, NoReturn
from uuid import uuid4

from toolwire import ProtocolError, ToolwireError
from toolwire.adapter import (
    Connection,
    Head,
    Json,
    Piece,
    Post,
    async_pieces,
    connection_failed,
    from_sdk,
    loads,
    timed_out,
    timely_pieces,
)
from toolwire_adapters.litellm_setup import import_litellm, is_toolwire_request
from toolwire_adapters.litellm_stream import UpstreamStreamState, observe_stream

# The models that LiteLLM may route to the Responses API.
_RESPONSES_MODEL_PATTERN = re.compile(r"(openai/|azure/)?(responses/|gpt-[5-9])")


class LiteLLMTransport:
    """Sends requests through `litellm.completion`, whose connections belong to LiteLLM."""

    def __init__(self, connection: Connection) -> None:
        self._litellm = import_litellm()
        options = {"api_base": connection.base_url, "api_key": connection.api_key}
        self._options = {name: value for name, value in options.items() if value}

    def send(self, post: Post) -> Generator[Piece]:
        return timely_pieces(self._send(post), post)

    def asend(self, post: Post) -> AsyncGenerator[Piece]:
        return async_pieces(self.send(post))

    def close(self) -> None:
        pass

    def __reduce__(self) -> NoReturn:
        raise TypeError(f"Cannot pickle {type(self).__name__}: it holds credentials. Create a Model in each process.")

    def _send(self, post: Post) -> Generator[Piece]:
        response = None
        state = UpstreamStreamState()
        try:
            arguments = self._build_arguments(post)
            is_toolwire_request.set(True)  # Each piece is read in its own copy of the context, so this is not reset.
            response = self._litellm.completion(**arguments)
            yield Head(200, {})
            is_toolwire_request.set(True)  # Some streams connect only when they are first read.
            if post.stream:
                with observe_stream(response.completion_stream, state):
                    yield from _convert_stream(response, state)
            else:
                yield _convert_response(response, arguments.get("litellm_logging_obj"))
        except Exception as error:
            yield from _convert_error(error, post, state, has_response=response is not None)

    def _build_arguments(self, post: Post) -> Json:
        arguments: Json = loads(post.body) | self._options
        # Rounded, because LiteLLM creates a client for each distinct value. `timely_pieces` enforces the deadline.
        read_timeout = min(post.idle, 2.0 ** math.ceil(math.log2(post.patience())))
        arguments |= {"timeout": read_timeout, "num_retries": 0, "max_retries": 0}
        if post.headers:
            arguments["extra_headers"] = dict(post.headers)
        if _RESPONSES_MODEL_PATTERN.match(arguments["model"]):
            # LiteLLM replays reasoning without the ids of the adjacent items, which stored reasoning requires.
            arguments.setdefault("store", False)
            if not post.stream:  # Create the call's log as LiteLLM would, so that `_convert_response` can read it.
                utils = self._litellm.utils
                arguments["litellm_call_id"] = str(uuid4())
                call_log, arguments = utils.function_setup("completion", utils.Rules(), datetime.now(), **arguments)
                arguments["litellm_logging_obj"] = call_log
        return arguments


def _convert_response(response: Any, call_log: Any) -> Json:
    """LiteLLM turns a refusal on the Responses API into an empty answer. Only `call_log` has the original."""
    converted = _dump_model(response)
    body = call_log.model_call_details.get("original_response") if call_log else None
    if isinstance(body, str) and '"refusal"' in body:
        with suppress(ValueError, LookupError, TypeError):
            parts = [part for item in loads(body)["output"] for part in item.get("content") or ()]
            converted["choices"][0]["message"]["refusal"] = "".join(part.get("refusal") or "" for part in parts)
    return converted


def _convert_stream(stream: Any, state: UpstreamStreamState) -> Iterator[Json]:
    finish_reason = None
    for chunk in map(_dump_model, stream):
        for choice in chunk.get("choices") or ():
            # Withheld, because LiteLLM may end even a truncated stream with "stop", and an incomplete call would run.
            finish_reason = choice.pop("finish_reason", None) or finish_reason
        yield chunk
    if (stream.received_finish_reason or stream.intermittent_finish_reason) and not state.is_unfinished:
        yield {"choices": [{"delta": {"refusal": state.refusal}, "finish_reason": finish_reason}]}


def _dump_model(response: Any) -> Json:
    return dict(from_sdk(response.model_dump(warnings=False)))


def _convert_error(error: Exception, post: Post, state: UpstreamStreamState, has_response: bool) -> Iterator[Piece]:
    """LiteLLM reports nearly every failure as status 500, so the cause is read from the exception chain."""
    causes = list(_iterate_causes(error))
    for cause in causes:
        if isinstance(cause, ToolwireError):
            raise cause from None
    class_names = {error_class.__name__ for cause in causes for error_class in type(cause).__mro__}
    statuses = [getattr(cause, "status_code", None) or 400 for cause in causes]
    status = next((status for status in statuses if 300 <= status < 400), statuses[0])
    if class_names & {"Timeout", "TimeoutException"}:
        raise timed_out(post) from None
    if has_response:
        bodies = (state.error, *(getattr(cause, "body", None) for cause in causes))
        error_body = next((body for body in bodies if isinstance(body, dict) and body.get("type")), None)
        if not error_body and status == 500:
            raise connection_failed(error, has_response) from None
        yield {"error": error_body or {"message": str(error), "status_code": status}}
    elif "TransportError" in class_names:
        raise connection_failed(error, has_response) from None
    elif str(error).endswith("Unknown items in responses API response: []"):  # The reply was empty.
        yield Head(200, {})
        yield {"choices": [{"message": {}, "finish_reason": "stop"}]}
    elif status in (200, 500) and ("JSONDecodeError" in class_names or "Empty or invalid response" in str(error)):
        raise ProtocolError(f"LiteLLM could not parse the response ({error!s:.500}).", transient=True) from None
    else:
        headers = getattr(error, "litellm_response_headers", None) or {}
        yield Head(status, {name.lower(): value for name, value in headers.items()})
        yield {"error": {"message": str(error), "status_code": status}}


def _iterate_causes(error: BaseException | None) -> Iterator[BaseException]:
    visited_ids = set()
    while error and id(error) not in visited_ids:  # LiteLLM can make an exception its own cause.
        visited_ids.add(id(error))
        yield error
        error = error.__cause__ or error.__context__
