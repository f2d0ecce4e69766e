"""Adding cache points to a Converse request."""

from collections.abc import Sequence

from toolwire.adapter import Json, edit_items

_CACHE_POINT: Json = {"cachePoint": {"type": "default"}}
_LOOKBACK_BLOCK_COUNT = 20  # How far before a cache point the service searches for a cached prefix.


def add_cache_points(body: Json, positions: Sequence[str]) -> None:
    """Replace lists in `body` with copies that have cache points: at most three of the four that are allowed."""
    # Other conversations share this prefix. The tools precede the system prompt, so one point covers both.
    if "system" in body and "system" in positions:
        body["system"] = [*body["system"], _CACHE_POINT]
    elif "toolConfig" in body and "tools" in positions:
        body["toolConfig"]["tools"] = edit_items(body["toolConfig"]["tools"], appended=[_CACHE_POINT])
    if "prompts" in positions:
        messages = body["messages"]
        indexes = _select_message_indexes(messages, "results" in positions)
        body["messages"] = edit_items(messages, {index: _append_cache_point(messages[index]) for index in indexes})


def _select_message_indexes(messages: list[Json], can_follow_results: bool) -> list[int]:
    if not can_follow_results:
        for index in reversed(range(len(messages))):
            if messages[index]["role"] == "user" and "toolResult" not in messages[index]["content"][0]:
                return [index]
        return []
    # After a round with many calls, the last point cannot find the end of the previous request.
    is_beyond_lookback = sum(len(message["content"]) for message in messages[-2:]) >= _LOOKBACK_BLOCK_COUNT
    if is_beyond_lookback and len(messages) > 2 and messages[-3]["role"] == "user":
        return [-3, -1]
    return [-1]


def _append_cache_point(message: Json) -> Json:
    blocks = message["content"]
    end = len(blocks)
    while end and not _can_precede_cache_point(blocks[end - 1]):
        end -= 1
    return {**message, "content": [*blocks[:end], _CACHE_POINT, *blocks[end:]]} if end else message


def _can_precede_cache_point(block: Json) -> bool:
    return "video" not in block and ("document" not in block or block["document"].get("format") == "pdf")
