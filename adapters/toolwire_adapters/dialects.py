"""The built-in dialects by name. Each module is imported on first use."""

from collections.abc import Callable, Mapping

from toolwire.adapter import Dialect
lazy from toolwire_adapters.chat import DIALECT as CHAT
lazy from toolwire_adapters.converse.dialect import DIALECT as CONVERSE
lazy from toolwire_adapters.functions import DIALECT as FUNCTIONS
lazy from toolwire_adapters.gemini.dialect import DIALECT as GEMINI
lazy from toolwire_adapters.messages import DIALECT as MESSAGES
lazy from toolwire_adapters.responses import DIALECT as RESPONSES

DIALECT_LOADERS: Mapping[str, Callable[[], Dialect]] = {
    "messages": lambda: MESSAGES,
    "responses": lambda: RESPONSES,
    "chat": lambda: CHAT,
    "functions": lambda: FUNCTIONS,
    "gemini": lambda: GEMINI,
    "converse": lambda: CONVERSE,
}
