"""What a request has apart from its history: its tools, and the settings that the model supports.

These rarely change between the rounds of a run or the runs of a runner, so they are worked out once.
"""

from dataclasses import fields
from math import inf
from operator import attrgetter
from typing import Any

from toolwire._errors import ConfigError, UnsendableError
from toolwire._json import Json
from toolwire._messages.messages import ToolSelection
from toolwire._models.caching import AttachedCache
from toolwire._models.endpoint import ModelEndpoint
from toolwire._models.settings import EFFORTS, merge_settings
from toolwire._models.tool_additions import supports_additions
from toolwire._models.tool_encoding import EncodedToolset, encode_toolset
from toolwire._providers.dialect import Request
from toolwire._tools.index import ToolIndex

_get_request_fields = attrgetter(*(field.name for field in fields(Request)))


class RequestTemplate:
    """The common part of the requests that `get_request_template` received equal arguments for."""

    def __init__(
        self,
        tools: ToolIndex,
        settings: Json,
        endpoint: ModelEndpoint,
        selection: ToolSelection | None,
        allow_forced_tool_choice: bool,
        stream: bool | None,
        is_unbuffered: bool,
    ) -> None:
        self.settings = settings = merge_settings(endpoint.settings, settings)
        self.toolset = toolset = encode_toolset(tools, endpoint, selection, is_unbuffered)
        # A caller that sends the body itself would omit the header that an addition may need.
        self.tool_names = toolset.names if stream is not None and supports_additions(endpoint, len(tools)) else None
        self.reply_fields: Json = {
            "selection": selection,
            "tool_names": self.tool_names,
            "unbuffered_arguments": is_unbuffered,
        }
        choice = settings.get("tool_choice", "auto")
        if not allow_forced_tool_choice and choice != "none":
            choice = "auto"
        self.forced_name: str | None = getattr(choice, "name", None)
        quirks = endpoint.quirks
        self._request = request = Request(
            endpoint.model,
            quirks,
            messages=[],
            tools=toolset.definitions,
            headers={**settings.get("headers", {})},
            notes=[],
            cache=settings.get("cache", bool(toolset.definitions)),
            extra_body=settings.get("extra_body", {}),
            path=endpoint.dialect.path,
        )
        is_reasoning = _apply_reasoning(request, settings, endpoint)
        # The values of a conditional quirk that enable its feature in this request.
        enabling_values = ("always",) if is_reasoning else ("always", "without_reasoning")
        _apply_tool_choice(request, choice, endpoint, selection, toolset, quirks.forcing in enabling_values)
        _apply_sampling(request, settings, endpoint, quirks.temperature in enabling_values)
        if stream is not None:
            request.stream = stream or (request.max_tokens or 0) > (quirks.stream_above or inf)

    def create_request(self, history_notes: list[str]) -> Request:
        """Return a request that still lacks its history, and that a dialect may change."""
        request = Request(*_get_request_fields(self._request))
        request.headers = request.headers.copy()
        request.notes = [*self.toolset.notes, *history_notes, *request.notes]
        return request


# For each index: its latest template, with the settings and the options that it was created for.
_template_cache = AttachedCache[ToolIndex, tuple[Json, object, RequestTemplate]]("template")


def get_request_template(tools: ToolIndex, settings: Json, *options: Any) -> RequestTemplate:
    """Return `RequestTemplate(tools, settings, *options)`."""
    cached = _template_cache.get(tools)
    # The settings are compared by identity, because 1 == True in Python and not in JSON.
    if cached is None or cached[0] is not settings or cached[1] != options:
        cached = _template_cache[tools] = (settings, options, RequestTemplate(tools, settings, *options))
    return cached[2]


def _apply_reasoning(request: Request, settings: Json, endpoint: ModelEndpoint) -> bool:
    """Request the nearest reasoning level that the model supports, and return whether it will reason."""
    quirks = request.quirks
    effort = settings.get("reasoning")
    if request.tools and quirks.tools_stop_reasoning:
        if effort not in (None, "none"):
            request.notes.append(f"reasoning was turned off, because {endpoint.spec} takes tools only without it.")
        effort = "none" if effort or quirks.reasons_by_default else None
    if (requested := effort) and requested not in quirks.efforts:
        levels = [level for level in quirks.efforts if level != "none"]
        effort = min(levels, key=lambda level: abs(EFFORTS.index(level) - EFFORTS.index(requested)), default=None)
        consequence = f"so {effort!r} was sent" if effort else "so it was left out"
        request.notes.append(f"{endpoint.spec} has no reasoning={requested!r}, {consequence}.")
    request.reasoning = quirks.efforts[effort] if effort else {}
    return effort != "none" if effort else quirks.reasons_by_default


def _apply_tool_choice(
    request: Request,
    choice: Any,
    endpoint: ModelEndpoint,
    selection: ToolSelection | None,
    toolset: EncodedToolset,
    can_force: bool,
) -> None:
    quirks = request.quirks
    offered = toolset.all_wire_names
    if selection:
        offered = {name: wire_name for name, wire_name in offered.items() if selection.allows(name)}
        if quirks.tool_subsets == "choice" and len(offered) < len(toolset.all_wire_names):
            request.allowed = list(offered.values())
    if choice not in ("auto", "none"):
        if not offered or (choice != "required" and choice.name not in offered):
            raise ConfigError(f"tool_choice={choice!r} forces a tool that is not offered. Add it to the tools.")
        if not can_force:
            condition = "" if quirks.forcing == "never" else " while reasoning"
            alternative = "" if quirks.forcing == "never" else 'reasoning="none" or '
            raise UnsendableError(
                f"{endpoint.spec} refuses a forced tool_choice{condition}. "
                f'Use {alternative}tool_choice="auto", and ask for the tool in the prompt.'
            )
        request.choice = "required"
        request.forced = None if choice == "required" else offered[choice.name]
    elif choice == "none" or (selection and not offered and not request.extra_body.get("tools")):
        request.choice = "none"
        if not quirks.tool_choice:
            request.tools = []
            request.choice = "auto"
            request.notes.append(f'The tools were left out, because {endpoint.spec} ignores tool_choice="none".')


def _apply_sampling(request: Request, settings: Json, endpoint: ModelEndpoint, accepts_temperature: bool) -> None:
    quirks = request.quirks
    request.max_tokens = settings.get("max_tokens", quirks.default_max_tokens)
    if settings.get("max_tokens", 0) > (quirks.max_output_tokens or inf):
        request.max_tokens = quirks.max_output_tokens
        request.notes.append(f"max_tokens was lowered to {request.max_tokens}, the maximum for {endpoint.spec}.")
    if request.tools and quirks.parallel_calls != "fixed":
        request.parallel_calls = settings.get("parallel_calls", quirks.parallel_calls == "on_request" or None)
    elif request.tools and "parallel_calls" in settings:
        request.notes.append(f"parallel_calls was left out, because {endpoint.spec} has no such setting.")
    if accepts_temperature:
        request.temperature = settings.get("temperature")
    elif "temperature" in settings:
        request.notes.append(f"temperature was left out, because {endpoint.spec} refuses it.")
