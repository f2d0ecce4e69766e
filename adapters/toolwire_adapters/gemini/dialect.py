"""The generateContent dialect."""

from collections.abc import Callable, Iterable
from typing import Any

from toolwire import Prompt
from toolwire.adapter import Exchange, Fold, Json, Message, Quirks, Turn
from toolwire_adapters.gemini import contents, request, response
from toolwire_adapters.gemini.options import get_options
from toolwire_adapters.gemini.tools import GeminiTools
lazy from toolwire.adapter import Delta
lazy from toolwire_adapters.gemini.history import decode_history
lazy from toolwire_adapters.gemini.stream import GeminiFold


class Gemini:
    """Google's generateContent format. `encode_request` sets the path, which names the model."""

    path = "/models"
    vendor_tools = GeminiTools()
    encode_tool = staticmethod(request.encode_tool)
    encode_request = staticmethod(request.encode_request)
    decode = staticmethod(response.decode_response)
    decode_error = staticmethod(response.decode_error)

    def encode_turn(self, turn: Turn, previous: Json | None, quirks: Quirks) -> list[Json]:
        """Return the contents for `turn`. The system prompt and the tools have their own request fields."""
        if isinstance(turn, Exchange):
            return contents.encode_exchange(turn, previous, get_options(quirks))
        return [contents.encode_prompt(turn)] if isinstance(turn, Prompt) else []

    def fold(self, emit: Callable[[Delta], None]) -> Fold:
        """Create the fold for one stream."""
        return GeminiFold(emit)

    def decode_history(self, history: Any) -> Iterable[Message]:
        """Decode a list of contents or a request body."""
        return decode_history(history)


DIALECT: Gemini = Gemini()
