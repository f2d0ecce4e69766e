"""Token counts, and the prefix cache that they report. Entries never expire."""

import hashlib
from typing import NamedTuple

from .._script import Turn, format_arguments
from . import models, prompt
from .received import Received
from .wire import encode_json

_BYTES_PER_TOKEN = 4
_LOOKBACK_BLOCK_COUNT = 20
_DEFAULT_MIN_CACHED_TOKENS = 1024


class Usage(NamedTuple):
    """Token counts. `input_tokens` includes cache reads and writes, and `output_tokens` includes reasoning."""

    input_tokens: int
    output_tokens: int
    reasoning_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0

    @property
    def uncached_input_tokens(self) -> int:
        return self.input_tokens - self.cache_read_tokens - self.cache_write_tokens

    @property
    def total_tokens(self) -> int:
        return self.input_tokens + self.output_tokens


class _Prefix(NamedTuple):
    """The prompt up to the end of `last_block`."""

    key: bytes
    token_count: int
    last_block: prompt.Block


class _CachePolicy(NamedTuple):
    """Which prefixes of one request the service looks up, and which it stores."""

    searched: list[_Prefix]
    stored: list[_Prefix]
    reports_writes: bool


def count_input_tokens(request: Received) -> int:
    """Return the token count of the whole prompt."""
    return sum(len(encode_json(block.content)) for block in prompt.iterate_blocks(request)) // _BYTES_PER_TOKEN


class PrefixCache:
    """The prefixes that one simulator has stored."""

    def __init__(self) -> None:
        self._keys: set[bytes] = set()

    def record_usage(self, turn: Turn, request: Received) -> Usage:
        """Store the prefixes that the vendor would store, and return the token counts of the exchange."""
        prefixes = _compute_prefixes(request)
        has_explicit_marks = request.dialect in ("messages", "converse")
        policy = (_get_marked_policy if has_explicit_marks else _get_automatic_policy)(request, prefixes)
        read_tokens = max((prefix.token_count for prefix in policy.searched if prefix.key in self._keys), default=0)
        self._keys.update(prefix.key for prefix in policy.stored)
        if turn.usage:
            return Usage(*turn.usage)
        write_tokens = policy.stored[-1].token_count - read_tokens if policy.stored and policy.reports_writes else 0
        output = turn.commentary + turn.text + "".join(call.name + format_arguments(call) for call in turn.calls)
        reasoning_tokens = 0 if turn.thinking is None else _count_tokens(turn.thinking)
        return Usage(
            input_tokens=prefixes[-1].token_count if prefixes else 0,
            output_tokens=_count_tokens(output) + reasoning_tokens,
            reasoning_tokens=reasoning_tokens,
            cache_read_tokens=read_tokens,
            cache_write_tokens=write_tokens,
        )


def _compute_prefixes(request: Received) -> list[_Prefix]:
    """Return every prefix of the prompt, shortest first."""
    running_hash = hashlib.sha256(encode_json([request.dialect, request.model]))
    byte_count = 0
    prefixes = []
    for block in prompt.iterate_blocks(request):
        data = encode_json(block.content)
        running_hash.update(encode_json(block.role) + data)
        byte_count += len(data)
        prefixes.append(_Prefix(running_hash.digest(), byte_count // _BYTES_PER_TOKEN, block))
    return prefixes


def _get_marked_policy(request: Received, prefixes: list[_Prefix]) -> _CachePolicy:
    """Messages and Converse store at each cache mark, and search a limited number of blocks before it."""
    mark_indexes = [index for index, prefix in enumerate(prefixes) if prefix.last_block.cache_mark]
    if request.body.get("cache_control") and prefixes:
        mark_indexes.append(len(prefixes) - 1)
    searched = [
        prefix for index in mark_indexes for prefix in prefixes[max(0, index - _LOOKBACK_BLOCK_COUNT) : index + 1]
    ]
    profile = models.find_claude_profile(request.model)
    min_tokens = profile.min_cached_tokens if profile else _DEFAULT_MIN_CACHED_TOKENS
    stored = [prefixes[index] for index in mark_indexes if prefixes[index].token_count >= min_tokens]
    return _CachePolicy(searched, stored, reports_writes=True)


def _get_automatic_policy(request: Received, prefixes: list[_Prefix]) -> _CachePolicy:
    """OpenAI and Gemini store every prefix, except in OpenAI's explicit mode."""
    if (request.body.get("prompt_cache_options") or {}).get("mode") == "explicit":
        searched = [prefix for prefix in prefixes if prefix.last_block.cache_mark]
    else:
        searched = [prefix for prefix in prefixes if prefix.last_block.role != "instructions"]
    stored = [prefix for prefix in searched if prefix.token_count >= _DEFAULT_MIN_CACHED_TOKENS]
    profile = models.find_gpt_profile(request.model)
    return _CachePolicy(searched, stored, reports_writes=profile is not None and profile.generation >= 5.6)


def _count_tokens(text: str) -> int:
    return len(encode_json(text)) // _BYTES_PER_TOKEN + 1
