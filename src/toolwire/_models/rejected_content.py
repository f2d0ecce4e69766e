"""Finding the content that makes a provider reject a request, so that it does not fail every later turn.

A provider's error does not reliably say what it rejected. The request is therefore retried without each of a few
candidate sets, and the first reply that succeeds records the digests of the set that was omitted. The final prompt is
never a candidate: the user must learn that it was rejected.
"""

from collections.abc import Iterator, Sequence
lazy from hashlib import sha256

from toolwire._errors import AuthError, ContextOverflowError, ProviderError, RejectedCallError
from toolwire._json import compute_digest
from toolwire._messages.content import Content, VendorContent
from toolwire._messages.messages import Message, Prompt, Reply, ToolResult

_REJECTION_STATUSES = (400, 413, 415, 422)


def compute_content_digest(content: Content | ToolResult) -> str:
    """Identify a part of a prompt, an attachment of a result, or (given the result itself) a result's text."""
    if isinstance(content, str):
        return compute_digest("text", content)
    if isinstance(content, ToolResult):
        return compute_digest("result", content.call_id)
    if isinstance(content, VendorContent):
        return compute_digest("vendor", content.data)
    return compute_digest("media", content.url, sha256(content.data).hexdigest())


def may_be_caused_by_content(error: ProviderError, can_truncate: bool) -> bool:
    if error.unavailable or isinstance(error, AuthError | RejectedCallError):
        return False
    if isinstance(error, ContextOverflowError):
        return not can_truncate
    return error.status in _REJECTION_STATUSES


def iterate_candidates(messages: Sequence[Message], is_overflow: bool) -> Iterator[frozenset[str]]:
    """Yield distinct sets of digests to omit, the most likely cause first."""
    last = messages[-1] if messages else None
    final_parts = last.parts if isinstance(last, Prompt) and not last.is_generated else ()
    earlier = messages[:-1] if final_parts else messages
    start = next((index + 1 for index in reversed(range(len(earlier))) if isinstance(earlier[index], Reply)), 0)
    unanswered = earlier[start:]  # No provider has accepted these messages yet.
    protected = frozenset(map(compute_content_digest, final_parts))
    candidates = [_collect_attachments(unanswered)]
    if not is_overflow:
        candidates.append(_collect_attachments(earlier))
    if final_parts:  # Text is omitted only from a turn that failed before this one.
        candidates.append(candidates[0] | _collect_texts(unanswered))
    yield from filter(None, dict.fromkeys(candidate - protected for candidate in candidates))


def _collect_attachments(messages: Sequence[Message]) -> frozenset[str]:
    parts: list[Content] = []
    for message in messages:
        if not isinstance(message, Reply):
            parts += message.parts if isinstance(message, Prompt) else message.media
    return frozenset(compute_content_digest(part) for part in parts if not isinstance(part, str))


def _collect_texts(messages: Sequence[Message]) -> frozenset[str]:
    texts: list[str | ToolResult] = []
    for message in messages:
        if isinstance(message, ToolResult):
            texts.append(message)
        elif isinstance(message, Prompt) and message.role == "user":
            texts += [part for part in message.parts if isinstance(part, str)]
    return frozenset(map(compute_content_digest, texts))
