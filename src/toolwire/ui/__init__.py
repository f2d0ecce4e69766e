"""Serve a `Runner` to a browser, in the AG-UI protocol or as the Vercel AI SDK's UI message stream.

The store is the source of truth. A request contributes only its last user message, its decisions, the results of
browser tools that are pending, and (in AG-UI) the definitions of browser tools.
"""

from collections.abc import AsyncGenerator, Collection
from typing import Any, Unpack

from toolwire._imports import require
from toolwire._json import Json
from toolwire._runtime.runner import Runner
from toolwire.ui._request import RequestBody
from toolwire.ui._session import ChatSession, StreamOptions
from toolwire.ui._streaming import stream_response
from toolwire.ui._vercel_ai import VercelEncoder, encode_messages

# This imports the AG-UI package, which is optional.
lazy from toolwire.ui._ag_ui import AgUiEncoder

__all__ = ["SSE_HEADERS", "load_vercel_ai_messages", "stream_ag_ui", "stream_vercel_ai"]

SSE_HEADERS = frozendict(
    {
        "content-type": "text/event-stream",
        "cache-control": "no-cache",
        "x-accel-buffering": "no",
        "x-vercel-ai-ui-message-stream": "v1",
    }
)
"""The response headers for either protocol. They also stop a proxy from buffering the stream."""


def stream_ag_ui(
    runner: Runner[Any],
    request_body: RequestBody,
    *,
    owner: Json | None = None,
    browser_tools: Collection[str] | None = None,
    **options: Unpack[StreamOptions],
) -> AsyncGenerator[str]:
    """Answer an AG-UI request with server-sent events. Needs `toolwire[ui]`.

    An invalid request or a failed run ends the stream with an error event. Closing the iterator cancels the run.

    Args:
        runner: A runner that has a store.
        request_body: The JSON body of the request, parsed or not.
        owner: Metadata that identifies the signed-in user, such as `{"user": 7}`. A new conversation gets it, and a
            stored one must have it. Without it, only conversations that have no metadata are accessible.
        browser_tools: The names of the tools that the browser may declare and answer. By default, any external tool.
        options: `context`, `system`, `model` and settings, as for `Runner.run`.
    """
    require("ag_ui.core", "ui")
    return stream_response(ChatSession(runner, owner, browser_tools, options), AgUiEncoder(), request_body)


def stream_vercel_ai(
    runner: Runner[Any],
    request_body: RequestBody,
    *,
    owner: Json | None = None,
    browser_tools: Collection[str] | None = None,
    **options: Unpack[StreamOptions],
) -> AsyncGenerator[str]:
    """Answer a request of the Vercel AI SDK's `useChat` with server-sent events. See `stream_ag_ui`."""
    return stream_response(ChatSession(runner, owner, browser_tools, options), VercelEncoder(), request_body)


async def load_vercel_ai_messages(
    runner: Runner[Any],
    conversation_id: str,
    *,
    owner: Json | None = None,
    browser_tools: Collection[str] | None = None,
) -> list[Json]:
    """Return a stored conversation as the `messages` of `useChat`. It is empty if `owner` has none with this id."""
    return encode_messages(await ChatSession(runner, owner, browser_tools, {}).load_transcript(conversation_id))
