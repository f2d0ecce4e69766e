"""The typed view of `Quirks.options` that the generateContent dialect reads."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from toolwire.adapter import Quirks


class GeminiOptions(NamedTuple):
    """The keys of `Quirks.options` that this dialect defines, with their defaults."""

    requires_signatures: bool = True  # The first call of a model turn is rejected without a thought signature.
    # The media types accepted inside a function response. Others follow it in a user turn.
    result_media: Sequence[str] = ("image/png", "image/jpeg", "image/webp", "application/pdf")
    # Built-in tools are rejected together with functions unless `includeServerSideToolInvocations` is set.
    server_side_invocations: bool = False


@lru_cache(maxsize=256)
def get_options(quirks: Quirks) -> GeminiOptions:
    """Return the typed view of `quirks.options`."""
    return GeminiOptions(**{key: value for key, value in quirks.options.items() if key in GeminiOptions._fields})
