"""From a path, headers and body bytes to a `Received`."""

import json
import re
from collections.abc import Mapping
from typing import NamedTuple, NoReturn
from urllib.parse import unquote

from .received import Dialect, Received
from .rejection import Rejection
from .wire import Json

_ROUTE_PATTERNS: tuple[tuple[str, Dialect], ...] = (
    (r"/v1/messages$", "messages"),
    (r"/model/(?P<model>.+)/invoke(?P<stream>-with-response-stream)?$", "messages"),
    (r"/publishers/anthropic/models/(?P<model>.+):(rawPredict|(?P<stream>streamRawPredict))$", "messages"),
    (r"/responses$", "responses"),
    (r"(/deployments/(?P<model>[^/]+))?/chat/completions$", "chat"),
    (r"/models/(?P<model>[^/]+):(generateContent|(?P<stream>streamGenerateContent))$", "gemini"),
    # The model id is one path segment, so the slash of an ARN must be percent-encoded.
    (r"/model/(?P<model>[^/]+)/converse(?P<stream>-stream)?$", "converse"),
)


class _Route(NamedTuple):
    dialect: Dialect
    model: str
    is_stream: bool


def parse_request(path: str, headers: Mapping[str, str], raw_body: bytes) -> Received:
    """Route and parse a request. If it has no route or no JSON object as its body, `rejection` is set."""
    lowercase_headers = {name.lower(): value for name, value in headers.items()}
    route = _find_route(path)
    if route is None:
        rejection = Rejection("route", f"No route matches the path {path.partition('?')[0]}", 404)
        return Received("chat", path, lowercase_headers, {}, raw_body, "", False, rejection)
    try:
        body = _parse_body(raw_body)
    except (ValueError, RecursionError) as error:
        rejection = Rejection("json-body", f"The request body is not valid JSON: {error}")
        return Received(route.dialect, path, lowercase_headers, {}, raw_body, "", False, rejection)
    if route.dialect in ("gemini", "converse"):
        return Received(route.dialect, path, lowercase_headers, body, raw_body, route.model, route.is_stream)
    dialect: Dialect = "functions" if route.dialect == "chat" and _uses_legacy_functions(body) else route.dialect
    model = str(body.get("model") or route.model)
    is_stream = body.get("stream") is True or route.is_stream
    return Received(dialect, path, lowercase_headers, body, raw_body, model, is_stream)


def _find_route(path: str) -> _Route | None:
    path_without_query = re.sub("(?i)%3A", ":", path.partition("?")[0])
    for pattern, dialect in _ROUTE_PATTERNS:
        if match := re.search(pattern, path_without_query):
            groups = match.groupdict()
            return _Route(dialect, unquote(groups.get("model") or ""), bool(groups.get("stream")))
    return None


def _parse_body(raw_body: bytes) -> Json:
    body = json.loads(raw_body.decode(), parse_constant=_reject_constant)
    if not isinstance(body, dict):
        raise ValueError(f"expected an object; got {type(body).__name__}")
    return body


def _reject_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON value")


def _uses_legacy_functions(body: Json) -> bool:
    if "functions" in body:
        return True
    messages = body.get("messages")
    if "tools" in body or not isinstance(messages, list):
        return False
    return any(isinstance(message, dict) and message.get("function_call") for message in messages)
