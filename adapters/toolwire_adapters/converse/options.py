"""The typed view of `Quirks.options` that the Converse dialect reads."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from toolwire.adapter import Quirks


class ConverseOptions(NamedTuple):
    """The keys of `Quirks.options` that this dialect defines, with defaults that every model accepts."""

    result_blocks: Sequence[str] = ()  # The types of media block accepted inside a tool result. Others follow it.
    blocks_beside_results: Sequence[str] = ()  # The block types accepted in the same user turn as a tool result.
    result_status: bool = True  # False if the model rejects the `status` field of a tool result.
    cache_positions: Sequence[str] = ()  # Where a cache point is accepted: "tools", "system", "prompts", "results".
    # The reasoning levels that are rejected together with `max_tokens`, each with the level to send instead.
    levels_with_max_tokens: Mapping[str, str] = frozendict()


@lru_cache(maxsize=256)
def get_options(quirks: Quirks) -> ConverseOptions:
    """Return the typed view of `quirks.options`."""
    return ConverseOptions(**{key: value for key, value in quirks.options.items() if key in ConverseOptions._fields})
