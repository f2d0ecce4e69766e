"""The Converse dialect."""

from collections.abc import Callable, Iterable
from typing import Any

from toolwire import Prompt
from toolwire.adapter import Exchange, Fold, Json, Message, Quirks, Turn
from toolwire_adapters.converse import request, response
from toolwire_adapters.converse.messages import TurnEncoder
from toolwire_adapters.converse.options import get_options
from toolwire_adapters.converse.tools import ConverseTools
from toolwire_adapters.failures import classify_error
lazy from toolwire.adapter import Delta
lazy from toolwire_adapters.converse.history import decode_history
lazy from toolwire_adapters.converse.stream import ConverseFold


class Converse:
    """Amazon Bedrock's Converse format. `encode_request` sets the path, which names the model."""

    path = "/converse"
    vendor_tools = ConverseTools()
    encode_tool = staticmethod(request.encode_tool)
    encode_request = staticmethod(request.encode_request)
    decode = staticmethod(response.decode_response)
    decode_error = staticmethod(classify_error)

    def encode_turn(self, turn: Turn, previous: Json | None, quirks: Quirks) -> list[Json]:
        """Return the messages for `turn`. The system prompt and the tools have their own request fields."""
        encoder = TurnEncoder(previous, get_options(quirks))
        if isinstance(turn, Exchange):
            return encoder.encode_exchange(turn)
        return encoder.encode_prompt(turn) if isinstance(turn, Prompt) else []

    def fold(self, emit: Callable[[Delta], None]) -> Fold:
        """Create the fold for one stream."""
        return ConverseFold(emit)

    def decode_history(self, history: Any) -> Iterable[Message]:
        """Decode a list of messages or a request body."""
        return decode_history(history)


DIALECT: Converse = Converse()
