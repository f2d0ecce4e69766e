"""Building one request for one endpoint: its template, its history and its body."""

from collections.abc import Callable, Hashable, Sequence
from math import inf
from typing import NamedTuple

from toolwire._errors import UnsendableError
from toolwire._json import Json, dump_exact_text, merge
from toolwire._messages.history import History
from toolwire._messages.messages import Message, Reply, ToolSelection
from toolwire._models.caching import AttachedCache
from toolwire._models.endpoint import ModelEndpoint
from toolwire._models.history_encoding import HistoryEncoder, Omissions, find_omissions
from toolwire._models.request_template import RequestTemplate, get_request_template
from toolwire._models.tool_additions import find_additions
from toolwire._models.tool_encoding import EncodedToolset
from toolwire._providers.body import dump_body
from toolwire._providers.dialect import Request
from toolwire._tools.index import ToolIndex


class ModelRequest(NamedTuple):
    """A request, independent of the endpoint that receives it."""

    history: History
    messages: Sequence[Message]  # What the model sees: the history's messages, or a truncated view of them.
    system: str | None
    tools: ToolIndex  # The declared tools.
    settings: Json
    allow_forced_tool_choice: bool = True
    deadline: float = inf  # When the run's time limit ends, as a `time.monotonic` value.
    # Adapts the request to an endpoint for a typed answer, and returns the output schema if the endpoint takes one.
    configure_output: Callable[[ModelEndpoint, ModelRequest], tuple[ModelRequest, Json | None]] | None = None
    history_cache_key: Hashable = None  # It changes whenever a prefix of `messages` does.
    can_truncate: bool = False  # Whether the sender responds to a context overflow by truncating `messages`.
    selection: ToolSelection | None = None  # The declared tools that are offered. None for all.


class Recovery(NamedTuple):
    """What a retry omits because the endpoint has rejected it."""

    drops_reasoning: bool = False
    rejected_content: frozenset[str] = frozenset()


class PreparedRequest:
    """A request for one endpoint."""

    def __init__(
        self, template: RequestTemplate, request: Request, body: Json, recovery: Recovery, encoder: HistoryEncoder
    ) -> None:
        self.template = template
        self.request = request
        self.body = body
        self.recovery = recovery
        self.omits_unsupported_content = encoder.omits_unsupported_content
        self._has_exact_numbers = encoder.has_exact_numbers

    def get_reply_fields(self) -> Json:
        """Return the fields in which a `Reply` records this request."""
        fields = self.template.reply_fields.copy()
        if self.recovery is not _NO_RECOVERY:
            fields["reasoning_reset"] = self.recovery.drops_reasoning
            fields["rejected_content"] = tuple(sorted(self.recovery.rejected_content))
        return fields

    def serialize_body(self) -> bytes:
        """Serialize `body`. Only the slower serializer keeps every digit of a long number in a call's arguments."""
        return dump_exact_text(self.body).encode() if self._has_exact_numbers else dump_body(self.body)


_NO_RECOVERY = Recovery()
# For each history: the encoder of its latest request, and what that encoder was created for.
_encoder_cache = AttachedCache[History, tuple[object, HistoryEncoder]]("encoder")


def prepare_request(
    endpoint: ModelEndpoint, source: ModelRequest, stream: bool | None, recovery: Recovery = _NO_RECOVERY
) -> PreparedRequest:
    """Encode `source` for `endpoint`. `stream` is None if the caller sends the body, and therefore decides that."""
    output_schema = None
    if source.configure_output:
        source, output_schema = source.configure_output(endpoint, source)
    quirks = endpoint.quirks
    is_unbuffered = bool(quirks.unbuffered_field) and _is_unbuffered(endpoint, source, bool(stream))
    has_choice = "tool_choice" in source.settings or "tool_choice" in endpoint.settings
    allow_forced = has_choice and source.allow_forced_tool_choice  # Without a choice, all rounds share a template.
    template = get_request_template(
        source.tools, source.settings, endpoint, source.selection, allow_forced, stream, is_unbuffered
    )
    toolset = template.toolset
    additions = None
    if template.tool_names and len(source.messages) > 1:
        additions = find_additions(endpoint, source.messages, toolset, template.forced_name)
    encoder = _encode_history(endpoint, source, toolset, recovery, additions.added_definitions if additions else {})
    request = template.create_request(encoder.notes)
    request.messages = encoder.encoded_messages
    request.tools_changed = encoder.has_tool_changes
    request.carried = encoder.carried
    request.system = source.system if source.system and not source.system.isspace() else None
    request.output = output_schema
    if additions and request.tools:
        request.tools = additions.listed_definitions
    if quirks.max_tools is not None:
        _validate_tool_count(endpoint, len(additions.listed_definitions if additions else toolset.definitions))
    body = endpoint.dialect.encode_request(request)
    if request.extra_body:
        body = merge(body, request.extra_body)
    return PreparedRequest(template, request, body, recovery, encoder)


def _is_unbuffered(endpoint: ModelEndpoint, source: ModelRequest, is_streaming: bool) -> bool:
    """The first request to a provider decides, because a changed tool invalidates its cache and signed reasoning."""
    for message in reversed(source.history.messages):
        if type(message) is Reply and endpoint.is_origin_of(message):
            return message.unbuffered_arguments
    return is_streaming


def _encode_history(
    endpoint: ModelEndpoint,
    source: ModelRequest,
    toolset: EncodedToolset,
    recovery: Recovery,
    added_definitions: dict[str, Json],
) -> HistoryEncoder:
    messages = source.messages
    key = (endpoint, source.system, toolset.wire_names, added_definitions, source.history_cache_key, recovery)
    cached = _encoder_cache.get(source.history)
    if cached and cached[0] == key and recovery is _NO_RECOVERY and cached[1].is_cache_valid(messages):
        encoder = cached[1]
    else:
        omissions = find_omissions(messages, endpoint) or Omissions()
        if recovery.drops_reasoning:
            omissions.reasoning_end = len(messages)
        if recovery.rejected_content:
            omissions.content_ends |= dict.fromkeys(recovery.rejected_content, len(messages))
        encoder = HistoryEncoder(endpoint, source.system, toolset.wire_names, omissions, added_definitions)
        _encoder_cache[source.history] = (key, encoder)
    encoder.extend(messages, source.selection)
    return encoder


def _validate_tool_count(endpoint: ModelEndpoint, tool_count: int) -> None:
    limit = endpoint.quirks.max_tools
    if limit == 0 and tool_count:
        raise UnsendableError(
            f"{endpoint.spec} cannot call tools in this dialect. Use {endpoint.quirks.no_tools_advice}."
        )
    if limit and tool_count > limit:
        raise UnsendableError(
            f"{endpoint.spec} takes at most {limit} tools, and this request has {tool_count}. "
            "Offer fewer; for an MCP server, filter its tools with include= or exclude=."
        )
