"""The typed view of `Quirks.options` that the Chat Completions, Responses and Messages dialects read."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from toolwire.adapter import Quirks


class DialectOptions(NamedTuple):
    """The keys of `Quirks.options` that the built-in dialects define, with their defaults."""

    max_tokens_field: str = "max_tokens"  # Chat: the request field for `max_tokens`.
    stream_usage: bool = True  # Chat: False if the server rejects `stream_options`.
    # Chat: reasoning fields that the server rejects on an assistant message. "content" means reasoning chunks.
    refused_fields: Sequence[str] = ()
    call_turn_fields: Mapping[str, Any] = frozendict()  # Chat: required fields of an assistant message with calls.
    unsigned_call: Mapping[str, Any] | None = None  # Chat: fields for the first call of a turn without a signature.
    after_results: str = ""  # Chat: the assistant text to insert between a tool message and a user message.
    cache_mark: Mapping[str, Any] = frozendict()  # Chat: the request fields that enable prompt caching.
    plain_reasoning: bool = False  # Responses, Messages: the server accepts unencrypted and unsigned reasoning.
    include_reasoning: bool = True  # Responses: request encrypted reasoning even if `reasoning` is not set.


@lru_cache(maxsize=256)
def get_options(quirks: Quirks) -> DialectOptions:
    """Return the typed view of `quirks.options`. Keys that a third-party dialect defines are ignored."""
    return DialectOptions(**{key: value for key, value in quirks.options.items() if key in DialectOptions._fields})
