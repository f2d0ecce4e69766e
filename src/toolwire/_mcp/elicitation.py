"""Passing a server's request for user input to the application's callback."""

import asyncio
import inspect
from annotationlib import Format
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import Any

from mcp_types import ElicitResult

from toolwire._concurrency.waiting import run_in_thread
from toolwire._logging import log_error


async def invoke_elicitation_callback(
    callback: Callable[..., object], request: object, run_context: object, loop: asyncio.AbstractEventLoop
) -> ElicitResult:
    """Call `callback` in a worker thread, and await its return value on `loop`, so that neither blocks the session."""
    try:
        arguments = (request, run_context) if _requires_context(callback) else (request,)
        response = await run_in_thread(partial(callback, *arguments))
        if inspect.isawaitable(response):
            response = await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(_await_response(response), loop))
        return _convert_response(response)
    except Exception:
        # The SDK would send the exception's text to the server.
        log_error("on_elicitation failed, so the request was cancelled", exc_info=True)
        return ElicitResult(action="cancel")


async def _await_response(response: Awaitable[object]) -> object:
    return await response


def _requires_context(callback: Callable[..., object]) -> bool:
    try:
        inspect.signature(callback, annotation_format=Format.FORWARDREF).bind(None)
    except TypeError:
        return True
    return False


def _convert_response(response: Any) -> ElicitResult:
    match response:
        case ElicitResult():
            return response
        case Mapping():
            return ElicitResult(action="accept", content=dict(response))
        case True:
            return ElicitResult(action="accept")
        case False | None:
            return ElicitResult(action="decline")
    raise TypeError(
        f"on_elicitation must return a mapping, a bool, None or an ElicitResult; got a {type(response).__name__}."
    )
