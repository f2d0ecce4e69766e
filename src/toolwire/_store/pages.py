"""What `Store.list_conversations` returns."""

from dataclasses import dataclass
from datetime import datetime

from toolwire._json import Json


@dataclass(frozen=True, slots=True)
class ConversationSummary:
    """A stored conversation, without its messages."""

    id: str
    metadata: Json
    updated_at: datetime


class ConversationPage(list[ConversationSummary]):
    """One page of conversations, most recently updated first. `next_cursor` is None on the last page."""

    next_cursor: str | None = None
