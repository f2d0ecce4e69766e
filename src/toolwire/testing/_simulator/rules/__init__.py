"""The requests that the vendors reject. Each rule is confirmed by an SDK, vendor documentation or a recorded error.

A check raises `RequestRejected` at the first violation. It may assume that the body has the expected structure,
because the engine also turns a missing key or a value of the wrong type into a rejection.
"""

from collections.abc import Container

from .. import cache, models, thinking_signatures
from ..received import Received
from ..rejection import RequestRejected, reject_if
from . import (
    authentication,
    chat,
    converse,
    converse_history,
    gemini,
    gemini_history,
    messages,
    messages_history,
    responses,
)


def check_request(request: Received, paused_texts: Container[str], allow_foreign_signatures: bool) -> None:
    """Apply the rules of the request's dialect and model. `paused_texts` holds the texts of paused replies."""
    authentication.check_credentials(request)
    reject_if(not request.model, "required-field", "model: Field required")
    match request.dialect:
        case "messages":
            messages.check_request(request)
            messages_history.check_history(request, paused_texts)
            if not allow_foreign_signatures:
                thinking_signatures.verify_signatures(request)
        case "responses":
            responses.check_request(request)
        case "chat" | "functions":
            chat.check_request(request, allow_foreign_signatures)
        case "gemini":
            gemini.check_request(request, allow_foreign_signatures)
            gemini_history.check_history(request, allow_foreign_signatures)
        case "converse":
            converse.check_request(request)
            converse_history.check_history(request)
            if not allow_foreign_signatures and models.find_vendor(request.model) == "anthropic":
                thinking_signatures.verify_signatures(request)


def check_context_window(request: Received, context_window: int) -> None:
    """Reject a prompt of more than `context_window` tokens, with the vendor's error."""
    token_count = cache.count_input_tokens(request)
    if token_count <= context_window or request.body.get("truncation") == "auto":
        return
    code = None
    match request.dialect:
        case "messages":
            message = f"prompt is too long: {token_count} tokens > {context_window} maximum"
        case "gemini":
            message = (
                f"The input token count ({token_count}) exceeds the maximum number of tokens allowed "
                f"({context_window})."
            )
        case "converse":
            message = "Input is too long for requested model."
        case "responses":
            message = "Your input exceeds the context window of this model. Please adjust your input and try again."
            code = "context_length_exceeded"
        case "chat" | "functions":
            message = (
                f"This model's maximum context length is {context_window} tokens. However, your messages resulted in "
                f"{token_count} tokens. Please reduce the length of the messages."
            )
            code = "context_length_exceeded"
    raise RequestRejected("context-window", message, code=code)
