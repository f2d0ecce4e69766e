"""Anthropic's Messages dialect."""

from collections.abc import Callable, Iterator
from typing import Any, assert_never

from toolwire import Image, Prompt, Reply, ToolCall, ToolResult
from toolwire.adapter import (
    Content,
    Exchange,
    Fold,
    Instructions,
    Json,
    Message,
    Part,
    Quirks,
    Request,
    Text,
    ToolAddition,
    ToolChange,
    ToolSpec,
    Turn,
    UnsendableError,
    VendorBlock,
    VendorContent,
    edit_items,
    loads,
    merge,
)
from toolwire_adapters.failures import classify_error
from toolwire_adapters.fields import drop_none, get_extra_tools, select_non_empty
from toolwire_adapters.messages_decoding import THINKING_BLOCK_TYPES, decode_messages, decode_response
from toolwire_adapters.messages_tools import MessagesTools
from toolwire_adapters.options import get_options
lazy from toolwire.adapter import Delta
lazy from toolwire_adapters.messages_stream import MessagesFold

_CACHE_CONTROL = {"cache_control": {"type": "ephemeral"}}
_CACHE_LOOKBACK_BLOCKS = 20
_TOOL_CHANGES_BETA = "mid-conversation-tool-changes-2026-07-01"
_AUTOMATIC_COMPACTION_BETA = "compact-2026-01-12"
_ON_DEMAND_COMPACTION_BETA = "compact-2026-09-04"
_MIN_THINKING_BUDGET = 1024
_FIRST_CODE_RUNNING_WEB_TOOL_VERSION = "20260209"


class Messages:
    """The Messages dialect."""

    path = "/v1/messages"
    vendor_tools = MessagesTools()
    decode_error = staticmethod(classify_error)

    def encode_tool(self, tool: ToolSpec) -> Json:
        return drop_none(
            name=tool.name, description=tool.description or None, input_schema=tool.schema, strict=tool.strict or None
        )

    def encode_turn(self, turn: Turn, previous: Json | None, quirks: Quirks) -> list[Json]:
        match turn:
            case Exchange():
                return _encode_exchange(turn, quirks)
            case Prompt():
                return [{"role": "user", "content": [_encode_content(part) for part in turn.parts]}]
            case Instructions():
                return []
            case ToolChange():
                blocks = [_encode_tool_change("tool_removal", name) for name in turn.removed]
                blocks += [_encode_tool_change("tool_addition", name) for name in turn.added]
                return [{"role": "system", "content": blocks}]
            case ToolAddition():
                raise UnsendableError('The quirk tool_additions must be "reference" or "" in the Messages dialect.')
        assert_never(turn)

    def encode_request(self, request: Request) -> Json:
        body: Json = {"model": request.model, "max_tokens": request.max_tokens, "messages": request.messages}
        if request.system is not None:
            body["system"] = request.system
        if request.temperature is not None:
            body["temperature"] = request.temperature
        if request.stream:
            body["stream"] = True
        if request.tools:
            body["tools"] = request.tools
        if (request.tools or get_extra_tools(request)) and (tool_choice := _encode_tool_choice(request)):
            body["tool_choice"] = tool_choice
        if request.output:
            body["output_config"] = {"format": {"type": "json_schema", "schema": request.output}}
        if request.reasoning:
            body = merge(body, clamp_thinking_budget(request))
        if request.cache:
            _add_cache_control(body, request)
        if "container" in request.carried and any(map(_uses_container, (*request.tools, *get_extra_tools(request)))):
            body["container"] = request.carried["container"]
        if request.tools_changed:
            _add_beta(request, _TOOL_CHANGES_BETA)
        if request.messages and request.messages[0]["role"] == "assistant":
            _continue_after_compaction(request)
        return body

    def decode(self, response: Json) -> Reply:
        return decode_response(response)

    def fold(self, emit: Callable[[Delta], None]) -> Fold:
        return MessagesFold(emit)

    def decode_history(self, history: Any) -> Iterator[Message]:
        return decode_messages(history)


def _add_beta(request: Request, beta: str) -> None:
    betas = request.headers.get("anthropic-beta", "")
    if beta not in betas:
        request.headers["anthropic-beta"] = f"{betas},{beta}" if betas else beta


def _continue_after_compaction(request: Request) -> None:
    """Adapt a request whose history may start with a compaction block."""
    blocks = request.messages[0]["content"]
    if blocks[0]["type"] != "compaction":
        return
    _add_beta(request, _ON_DEMAND_COMPACTION_BETA if blocks[0].get("signature") else _AUTOMATIC_COMPACTION_BETA)
    if len(request.messages) == 1 and len(blocks) == 1:  # With `compaction`, the reply would be another summary.
        request.extra_body = {key: value for key, value in request.extra_body.items() if key != "compaction"}


def _encode_tool_change(block_type: str, name: str) -> Json:
    return {"type": block_type, "tool": {"type": "tool_reference", "name": name}}


def _encode_exchange(exchange: Exchange, quirks: Quirks) -> list[Json]:
    blocks = [block for part in exchange.parts if (block := _encode_part(part, quirks))]
    while blocks and blocks[-1]["type"] in THINKING_BLOCK_TYPES:  # A turn that ends with thinking is a 400.
        blocks.pop()
    if not exchange.results:
        return [{"role": "assistant", "content": blocks}] if blocks else []
    results = [_encode_result(call, result) for call, result in exchange.results]
    # An error result holds only text, so its media follow the results.
    results += [_encode_content(part) for _, result in exchange.results if result.is_error for part in result.media]
    return [{"role": "assistant", "content": blocks}, {"role": "user", "content": results}]


def _encode_part(part: Part, quirks: Quirks) -> Json | None:
    match part:
        case ToolCall():
            block = {"type": "tool_use", "id": part.id, "name": part.name, "input": loads(part.raw_arguments)}
            return {**block, **part.extra} if part.extra else block
        case Text():
            return {"type": "text", "text": part.text, **(part.extra or {})} if part.text.strip() else None
        case VendorBlock():
            is_unsigned = part.data["type"] == "thinking" and not part.data.get("signature")
            return None if is_unsigned and not get_options(quirks).plain_reasoning else part.data
    assert_never(part)


def _encode_result(call: ToolCall, result: ToolResult) -> Json:
    block: Json = {"type": "tool_result", "tool_use_id": result.call_id, "content": result.text}
    if call.extra:
        block |= select_non_empty(call.extra, "toolset_name")
    if result.is_error:
        block["is_error"] = True
    elif result.media:
        blocks = [_encode_content(part) for part in (result.text, *result.media)]
        # Search results may not be mixed with other blocks.
        block["content"] = blocks[1:] if blocks[1]["type"] == "search_result" else blocks
    elif not result.text.strip():
        del block["content"]
    return block


def _encode_content(part: Content) -> Json:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    if isinstance(part, VendorContent):
        return part.data
    if part.data:
        source = {"type": "base64", "media_type": part.media_type, "data": part.base64}
    else:
        source = {"type": "url", "url": part.url}
    if isinstance(part, Image):
        return {"type": "image", "source": source}
    return drop_none(type="document", source=source, title=part.name or None)


def _encode_tool_choice(request: Request) -> Json | None:
    choice_type: str = request.choice
    if request.choice == "required":
        choice_type = "tool" if request.forced else "any"
    if request.parallel_calls is False and choice_type != "none":
        return drop_none(type=choice_type, name=request.forced, disable_parallel_tool_use=True)
    return None if choice_type == "auto" else drop_none(type=choice_type, name=request.forced)


def clamp_thinking_budget(request: Request) -> Json:
    """Return `request.reasoning`, with `budget_tokens` below `max_tokens` as the API requires."""
    budget_tokens = request.reasoning.get("thinking", {}).get("budget_tokens", 0)
    max_tokens = request.max_tokens or 0
    if budget_tokens < max_tokens:
        return request.reasoning
    if max_tokens <= _MIN_THINKING_BUDGET:
        request.notes.append(f"reasoning was left out, because it needs max_tokens above {_MIN_THINKING_BUDGET}.")
        return {}
    return merge(request.reasoning, {"thinking": {"budget_tokens": max(max_tokens // 2, _MIN_THINKING_BUDGET)}})


def _add_cache_control(body: Json, request: Request) -> None:
    if "cache_control" in request.extra_body or not request.quirks.caching:
        return
    if request.system:  # Other conversations share the prefix up to here.
        body["system"] = [{"type": "text", "text": request.system, **_CACHE_CONTROL}]
    messages = request.messages
    marked_indexes = []
    if request.quirks.caching == "mark":
        body.update(_CACHE_CONTROL)
    else:
        marked_indexes.append(-1)
    # A breakpoint looks back a limited number of blocks. After many parallel calls, it would not reach the end of
    # the previous request, so that gets a breakpoint too.
    reply_index = -3 if messages and messages[-1]["role"] == "system" else -2
    if len(messages) > -reply_index and messages[reply_index - 1]["role"] != "assistant":
        new_block_count = sum(len(message["content"]) for message in messages[reply_index:])
        if new_block_count >= _CACHE_LOOKBACK_BLOCKS:
            marked_indexes.append(reply_index - 1)
    if marked_indexes:
        body["messages"] = edit_items(messages, {index: _mark_last_block(messages[index]) for index in marked_indexes})


def _mark_last_block(message: Json) -> Json:
    blocks = message["content"]
    return {**message, "content": [*blocks[:-1], {**blocks[-1], **_CACHE_CONTROL}]}


def _uses_container(tool: Json) -> bool:
    """Return whether a tool runs code or is called by code. The newer web tools run it to filter their results."""
    if any(caller != "direct" for caller in tool.get("allowed_callers") or ()):
        return True
    name, _, version = tool.get("type", "").rpartition("_")
    if name in ("web_search", "web_fetch"):
        return version >= _FIRST_CODE_RUNNING_WEB_TOOL_VERSION and tool.get("allowed_callers") != ["direct"]
    return "code_execution" in tool.get("type", "")


DIALECT: Messages = Messages()
