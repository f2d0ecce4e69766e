"""The server's side of each wire format: parse a request, and encode a reply whole or as stream events."""

from dialects.base import Dialect, Reply, Request
from dialects.chat import Chat
from dialects.converse import Converse
from dialects.gemini import Gemini
from dialects.messages import Messages
from dialects.responses import Responses

__all__ = ["DIALECTS", "Dialect", "Reply", "Request"]

DIALECTS: dict[str, Dialect] = {
    "messages": Messages(),
    "responses": Responses(),
    "chat": Chat(),
    "gemini": Gemini(),
    "converse": Converse(),
}
