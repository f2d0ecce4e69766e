"""An MCP server's tools as a toolset, through the official SDK. Nothing imports the SDK until `MCP` is called."""

import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from functools import partial
from threading import Lock
from typing import Annotated, Any, Literal, Self, TextIO
lazy import asyncio
lazy from concurrent.futures import Future, wait

from pydantic import WithJsonSchema

from toolwire._concurrency.workers import register_after_fork
from toolwire._errors import ConfigError
from toolwire._imports import require
from toolwire._json import Json
from toolwire._messages.calls import ToolCall
from toolwire._messages.messages import ToolResult, create_skipped_result
from toolwire._schema.validation import InvalidArgumentsError
from toolwire._tools.context import Context
from toolwire._tools.definition import Tool
from toolwire._tools.options import ApprovalRule
from toolwire._tools.signature import Signature
from toolwire._tools.toolset import ToolsetContext
lazy from toolwire._mcp.approval import match_either_name
lazy from toolwire._mcp.arguments import find_rounded_number, remove_defaults
lazy from toolwire._mcp.catalog import Catalog, NamePatterns, build_catalog, get_tool_name
lazy from toolwire._mcp.client import CLOSE_WAIT_SECONDS, NOT_CONNECTED_REASON, CallRequest, ReconnectingClient
lazy from toolwire._mcp.defaults import ServerArguments
lazy from toolwire._mcp.endpoint import parse_endpoint
lazy from toolwire._mcp.session import SessionConfig

_PROTOCOLS = ("auto", "legacy")
# Guards `_client` and `_block_count` of every `MCP` object. Nothing blocks while it is held.
_client_lock = Lock()


def _replace_client_lock() -> None:
    global _client_lock
    _client_lock = Lock()


register_after_fork(_replace_client_lock)


class MCP:
    """A server's tools, for the duration of a `with` or `async with` block. Requires `toolwire[mcp]`.

    Pass it as `tools`, or in a list of tools, and each request offers the server's current list. Iterating over it
    gives the tools of that moment. The server's annotations are ignored: only the options given here decide on
    approval and retries.

    Args:
        server: The URL of a streamable HTTP server, the command of a stdio server, or a server object to run in this
            process: the SDK's `MCPServer` or `Server`, or a `FastMCP`.
        prefix: Prepended to each tool's name, to avoid name collisions.
        include: Offer only the tools whose names on the server match one of these shell patterns.
        exclude: Omit the tools whose names on the server match one of these shell patterns.
        approval: Which calls require approval: a bool, shell patterns on the server's names, or a predicate as for
            `tool`. With `prefix`, the predicate gates a call if it is true for either name.
        env: Environment variables for the command. It inherits only a few, such as PATH and HOME, and no API keys.
        cwd: The command's working directory.
        stderr: A file for the command's standard error. The default is that of this process.
        headers: Headers for an HTTP server.
        auth: An `httpx2.Auth` for an HTTP server, such as a class of `mcp.client.oauth`.
        on_elicitation: A sync or async function that answers the server's requests for user input. It receives the
            SDK's request and, if it has a second required parameter, the run's `context`. It returns the form's
            values, True to accept, False or None to decline, or the SDK's `ElicitResult`.
        protocol: "auto" negotiates the newest protocol version, and "legacy" one before 2026-07-28.
        connect_timeout: Seconds for the server to start, authorize and list its tools.
        options: The other options of `tool`, which apply to each tool.

    Attributes:
        stderr: The `stderr` argument. It can be replaced before the block starts.
    """

    def __init__(
        self,
        server: str | Sequence[str | os.PathLike[str]] | object,
        *,
        prefix: str = "",
        include: Collection[str] | None = None,
        exclude: Collection[str] = (),
        approval: ApprovalRule | Collection[str] = False,
        env: Mapping[str, str] | None = None,
        cwd: str | os.PathLike[str] | None = None,
        stderr: TextIO | None = None,
        headers: Mapping[str, str] | None = None,
        auth: object = None,
        on_elicitation: Callable[..., object] | None = None,
        protocol: Literal["auto", "legacy"] = "auto",
        connect_timeout: float = 60.0,
        **options: Any,
    ) -> None:
        require("mcp", "mcp")
        _validate_settings(prefix, on_elicitation, protocol, connect_timeout)
        self._endpoint = parse_endpoint(server, env=env, cwd=cwd, headers=headers, auth=auth)
        self._prefix = prefix
        self._include = None if include is None else NamePatterns.parse("include", include)
        self._exclude = NamePatterns.parse("exclude", exclude)
        self._approval_patterns = None
        if isinstance(approval, Collection):
            self._approval_patterns = NamePatterns.parse("approval", approval)
        else:
            options["approval"] = approval
        self._options = options
        # Creating it validates the options, so that an invalid one is not mistaken for an invalid definition.
        self._template = Tool(lambda: None, **{**options, "name": "MCP"})
        self.stderr = stderr
        self._on_elicitation = on_elicitation
        self._protocol = protocol
        self._connect_timeout = connect_timeout
        self._catalog: Catalog | None = None
        self._instructions: str | None = None
        self._client: ReconnectingClient | None = None
        self._block_count = 0

    @property
    def instructions(self) -> str:
        """The server's instructions for the model, or "". They are sent only if you put them in `system`."""
        self._get_catalog()
        return self._instructions or ""

    @property
    def notes(self) -> list[str]:
        """Why any of the server's definitions was omitted as invalid."""
        return list(self._catalog.notes) if self._catalog else []

    @property
    def definitions(self) -> list[Any]:
        """Every definition as the server wrote it, including invalid and excluded ones."""
        return deepcopy(self._get_catalog().definitions)

    def list_tools(self, context: ToolsetContext) -> list[Tool]:
        """Return the current tools, sorted by name."""
        return list(self._get_catalog().tools.values())

    def resolve_call(self, call: ToolCall, context: ToolsetContext) -> Tool | None:
        """Return the current tool that `call` names, if there is one."""
        if not call.name.startswith(self._prefix):
            return None
        return self._get_catalog().tools.get(call.name.removeprefix(self._prefix))

    def __iter__(self) -> Iterator[Tool]:
        return iter(self._get_catalog().tools.values())

    def __repr__(self) -> str:
        return f"<MCP {self._endpoint.label}>"

    def __enter__(self) -> Self:
        client = self._enter_block()
        try:
            client.connect().result()
            self._validate_patterns()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception_info: object) -> None:
        if closing := self._exit_block():
            wait([closing], CLOSE_WAIT_SECONDS)

    async def __aenter__(self) -> Self:
        client = self._enter_block()
        try:
            await asyncio.wrap_future(client.connect())
            self._validate_patterns()
        except Exception:
            await self.__aexit__()
            raise
        except BaseException:
            self._exit_block()  # A cancellation does not wait for the server to stop.
            raise
        return self

    async def __aexit__(self, *exception_info: object) -> None:
        if closing := self._exit_block():
            await asyncio.wait([asyncio.wrap_future(closing)], timeout=CLOSE_WAIT_SECONDS)

    def _enter_block(self) -> ReconnectingClient:
        """Nested and concurrent blocks share one client."""
        with _client_lock:
            client = self._get_or_create_client()
            self._block_count += 1
            return client

    def _exit_block(self) -> Future[None] | None:
        with _client_lock:
            self._block_count = max(self._block_count - 1, 0)
            client = self._client
            if self._block_count or client is None:
                return None
            self._client = None
        return None if client.is_inherited else client.close()

    def _get_or_create_client(self) -> ReconnectingClient:
        if self._client is None or self._client.is_inherited:
            config = SessionConfig(
                endpoint=self._endpoint,
                stderr=self.stderr,
                protocol=self._protocol,
                connect_timeout=self._connect_timeout,
                on_elicitation=self._on_elicitation,
                on_definitions=self._update_catalog,
                on_instructions=self._set_instructions,
            )
            self._client = ReconnectingClient(config)
        return self._client

    def _get_catalog(self) -> Catalog:
        if self._catalog is None:
            raise ConfigError(
                f"The MCP server {self._endpoint.label!r} is not connected. "
                "Connect first: use it in a `with` or `async with` block."
            )
        return self._catalog

    def _validate_patterns(self) -> None:
        names = [get_tool_name(definition) for definition in self._get_catalog().definitions]
        for patterns in (self._include, self._approval_patterns):
            if patterns is not None:
                patterns.require_matches(names, self._endpoint.label)

    def _set_instructions(self, instructions: str | None) -> None:
        self._instructions = instructions

    def _update_catalog(self, definitions: list[Any]) -> None:
        previous = self._catalog or Catalog()
        self._catalog = build_catalog(definitions, previous, self._is_selected, self._create_tool, self._endpoint.label)

    def _is_selected(self, name: object) -> bool:
        return not self._exclude.match_name(name) and (self._include is None or self._include.match_name(name))

    def _create_tool(self, definition: Json) -> Tool:
        name = definition["name"]
        options = {"description": definition["description"], **self._options, "name": self._prefix + name}
        if self._approval_patterns is not None:
            options["approval"] = self._approval_patterns.match_name(name)
        elif self._prefix and callable(self._template.approval):
            options["approval"] = match_either_name(self._template, name)

        async def call_tool(_toolwire_context: Context, /, **arguments: Any) -> ToolResult:
            return await self._call_tool(tool, name, arguments, _toolwire_context)

        if isinstance(output_schema := definition["outputSchema"], dict):  # Code mode shows it as the return type.
            call_tool.__annotations__["return"] = Annotated[ToolResult, WithJsonSchema(output_schema)]
        server_arguments = ServerArguments(definition["inputSchema"], options["name"], Signature(call_tool))
        tool = Tool.from_arguments(call_tool, server_arguments, **options)
        return tool

    async def _call_tool(self, tool: Tool, name: str, resolved_arguments: Json, context: Context) -> ToolResult:
        call = context.call
        if (number := find_rounded_number(call.arguments)) is not None:
            reason = f"the number {number!r:.100} cannot be sent to its MCP server exactly. Use at most 15 digits"
            return create_skipped_result(call, reason)
        with _client_lock:
            client = self._get_or_create_client() if self._block_count else None
        if client is None:
            return create_skipped_result(call, NOT_CONNECTED_REASON)
        # An approved default is sent, because the server's own default could differ from the one in its schema.
        arguments = remove_defaults(resolved_arguments, call.arguments, keep_non_null=tool.approval is not False)
        find_conflict = partial(self._find_definition_conflict, tool, name, call)
        return await client.call_tool(CallRequest(name, arguments, context, tool.timeout, find_conflict))

    def _find_definition_conflict(self, checked_tool: Tool, name: str, call: ToolCall) -> str | None:
        """Return why the server's current definition would not run the values that `checked_tool` validated."""
        current_tool = self._get_catalog().tools.get(name)
        if current_tool is checked_tool:
            return None
        if current_tool is None:
            return "its MCP server no longer offers it"
        with suppress(InvalidArgumentsError):
            if current_tool.validate(call).resolved.key == checked_tool.validate(call).resolved.key:
                return None
        return "its MCP server changed its parameters after the call was checked"


def _validate_settings(prefix: object, on_elicitation: object, protocol: object, connect_timeout: object) -> None:
    if not isinstance(prefix, str):
        raise ConfigError(f"prefix must be a str; got {prefix!r}.")
    if on_elicitation is not None and not callable(on_elicitation):
        raise ConfigError(f"on_elicitation must be a function or None; got {on_elicitation!r}.")
    if protocol not in _PROTOCOLS:
        raise ConfigError(f"protocol must be 'auto' or 'legacy'; got {protocol!r}.")
    if connect_timeout is not None and not (isinstance(connect_timeout, int | float) and connect_timeout > 0):
        raise ConfigError(f"connect_timeout must be a positive number of seconds; got {connect_timeout!r}.")
