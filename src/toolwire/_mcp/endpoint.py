"""Validating the `server` argument and its options, and keeping their secrets out of errors."""

import os
import re
import shlex
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, NoReturn, TextIO
from urllib.parse import unquote, unquote_plus, urlsplit
lazy from base64 import b64encode

lazy import httpx2
lazy from mcp.server import MCPServer, Server

from toolwire._errors import ConfigError
from toolwire._mcp.channel import Channel, FastMCPChannel, InProcessChannel
from toolwire._mcp.stdio import StdioChannel
lazy from toolwire._mcp.http import HTTPChannel

# Redacting shorter values, such as "1" or "mcp", would make error messages unreadable.
_MIN_SECRET_LENGTH = 6
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_HEADER_VALUE = re.compile(r"[\t -~]*")


class Endpoint:
    """The location of a server, with its credentials.

    Attributes:
        label: Identifies the server in messages: a URL's origin, a command's program or an object's name.
        create_channel: Returns a new channel, given the file for a subprocess's standard error.
        server_object: The server, if it runs in this process.
    """

    def __init__(
        self,
        label: str,
        create_channel: Callable[[TextIO | None], Channel],
        secrets: Iterable[str] = (),
        server_object: object | None = None,
    ) -> None:
        self.label = label
        self.create_channel = create_channel
        self.server_object = server_object
        long_secrets = {secret for secret in secrets if len(secret) >= _MIN_SECRET_LENGTH}
        self._secrets = sorted(long_secrets, key=len, reverse=True)

    def redact_secrets(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "[redacted]")
        return text

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            f"Cannot pickle or copy the MCP server {self.label!r}: it may hold credentials. "
            "Create the MCP object in the process that uses it."
        )


def parse_endpoint(
    server: object,
    *,
    env: Mapping[str, str] | None,
    cwd: str | os.PathLike[str] | None,
    headers: Mapping[str, str] | None,
    auth: object,
) -> Endpoint:
    """Return the endpoint for the arguments of `MCP`, or raise `ConfigError`."""
    if isinstance(server, str) and server.strip().lower().startswith(("http://", "https://")):
        return _parse_url(server.strip(), _validate_strings("headers", headers), auth)
    if auth is not None:
        raise ConfigError("auth requires server to be an http:// or https:// URL. For a command, pass env.")
    if isinstance(server, str | os.PathLike | Sequence):
        return _parse_command(server, _validate_strings("env", env), None if cwd is None else os.fspath(cwd))
    return _parse_server_object(server)


def _parse_url(url: str, headers: dict[str, str], auth: object) -> Endpoint:
    if not isinstance(auth, httpx2.Auth | None):
        raise ConfigError(
            f"auth must be an httpx2.Auth, such as a class of mcp.client.oauth; got a {type(auth).__name__}. "
            "For a token, pass mcp.client.oauth.BearerAuth(token)."
        )
    for index, (name, value) in enumerate(headers.items()):
        if not _HEADER_NAME.fullmatch(name):
            raise ConfigError(f"The key at index {index} of headers is not a valid HTTP header name.")
        if not _HEADER_VALUE.fullmatch(value.strip()):
            raise ConfigError(f"headers[{name!r}] must be printable ASCII on one line.")
    headers = {name: value.strip() for name, value in headers.items()}
    try:
        parsed = httpx2.URL(url)
        secrets = _extract_url_secrets(url) + _extract_url_secrets(str(parsed))
    except httpx2.InvalidURL, ValueError:
        parsed = None  # The exception quotes part of the URL, so it must not become the `__context__`.
    if parsed is None or not parsed.host:
        raise ConfigError("server is not a valid URL. Check its host and port, and percent-encode its credentials.")
    for value in headers.values():
        secrets += [value, value.rpartition(" ")[2]]
    label = f"{parsed.scheme}://{parsed.netloc.decode()}"
    return Endpoint(label, lambda stderr: HTTPChannel(url, headers, auth), secrets)


def _extract_url_secrets(url: str) -> list[str]:
    """Hosted servers take a key in the user information, the query or the path."""
    parts = urlsplit(url)
    username = parts.username or ""
    password = parts.password or ""
    query_values = [parameter.split("=", 1)[-1] for parameter in parts.query.split("&")]
    values = [username, password, parts.query, *query_values, *parts.path.split("/")]
    secrets = [*values, *map(unquote, values), *map(unquote_plus, values)]
    if username or password:
        secrets.append(b64encode(unquote(f"{username}:{password}").encode()).decode())
    return secrets


def _parse_command(server: str | os.PathLike[str] | Sequence[Any], env: dict[str, str], cwd: str | None) -> Endpoint:
    if isinstance(server, os.PathLike):
        server = [server]
    try:
        arguments = shlex.split(server, posix=os.name == "posix") if isinstance(server, str) else server
        command = [os.fsdecode(argument) for argument in arguments]
    except (TypeError, ValueError) as error:
        raise ConfigError(f"server is not a valid command: {error}.") from None
    if not command:
        raise ConfigError("server is empty. Pass a URL, the command that starts the server, or a server object.")
    program = command[0]
    if assignment := re.match(r"(\w+)=", program):
        raise ConfigError(f"server starts with an assignment to {assignment[1]}, but no shell runs it. Pass env.")
    if "://" in program or "?" in program:
        raise ConfigError("server looks like a URL, but does not start with http:// or https://.")
    return Endpoint(program, partial(StdioChannel, command, env, cwd), env.values())


def _parse_server_object(server: object) -> Endpoint:
    if isinstance(server, MCPServer | Server):
        return Endpoint(server.name, lambda stderr: InProcessChannel(server), server_object=server)
    fastmcp = sys.modules.get("fastmcp")
    if fastmcp is not None and isinstance(server, fastmcp.FastMCP):
        return Endpoint(server.name, lambda stderr: FastMCPChannel(server), server_object=server)
    raise ConfigError(
        f"server must be a URL, a command, or an MCPServer, Server or FastMCP object; got a {type(server).__name__}."
    )


def _validate_strings(parameter: str, values: Mapping[str, str] | None) -> dict[str, str]:
    """The errors of the SDK and of httpx2 would quote the value."""
    if not isinstance(values, Mapping | None):
        raise ConfigError(f"{parameter} must be a mapping from str to str; got a {type(values).__name__}.")
    validated = dict(values or {})
    for name, value in validated.items():
        if not isinstance(name, str) or not isinstance(value, str):
            raise ConfigError(f"{parameter} must map str to str; {parameter}[{name!r}] is a {type(value).__name__}.")
    return validated
