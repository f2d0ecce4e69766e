"""Making the call ids of a reply unique before it is stored."""

import os
from collections.abc import Container, Iterable, Sequence
from dataclasses import replace

from toolwire._messages.calls import ToolCall
from toolwire._messages.messages import Part


def drop_repeated_calls(parts: Sequence[Part]) -> Sequence[Part]:
    """Keep only the first of the calls that have the same non-empty id, name and arguments."""
    if len(parts) < 2:
        return parts
    call_ids = [part.id for part in parts if type(part) is ToolCall]
    if len(set(call_ids)) == len(call_ids):
        return parts
    kept_parts = []
    seen_keys = set()
    for part in parts:
        if isinstance(part, ToolCall) and part.id:
            if (key := part.key) in seen_keys:
                continue
            seen_keys.add(key)
        kept_parts.append(part)
    return kept_parts


def generate_call_id() -> str:
    return f"call_{os.urandom(12).hex()}"


def assign_unique_ids(parts: Iterable[Part], used_ids: Container[str]) -> list[Part]:
    """Give a new id to each call whose id is empty, repeated or in `used_ids`."""
    unique_parts: list[Part] = []
    seen_ids = {""}
    for part in parts:
        if isinstance(part, ToolCall):
            if part.id in seen_ids or part.id in used_ids:
                part = replace(part, id=generate_call_id())
            seen_ids.add(part.id)
        unique_parts.append(part)
    return unique_parts
