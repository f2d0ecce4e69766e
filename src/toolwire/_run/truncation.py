"""Keeping a long history within a token budget, without changing what is stored.

When the budget is exceeded, one large truncation brings the view well under it: old results are shortened, and then
whole old rounds are dropped. Between truncations the view only grows, so prompt caches stay valid. The truncations
depend on the messages alone, so another process computes the same view.
"""

from collections.abc import Sequence
from dataclasses import replace
from weakref import WeakKeyDictionary

from toolwire._json import dumps
from toolwire._messages.calls import ToolCall
from toolwire._messages.history import History
from toolwire._messages.messages import Message, Prompt, Reply, Text, ToolResult
from toolwire._models.request import ModelRequest

BYTES_PER_TOKEN = 3  # Conservative for English, and about right for Korean and for JSON.
_TOKENS_PER_MESSAGE = 10
_TOKENS_PER_IMAGE = 1600
_SHORT_RESULT_LENGTH = 200
_BUDGET_SHARE_AFTER_TRUNCATION = 0.5
_BUDGET_SHARE_AFTER_OVERFLOW = 0.8
TRUNCATION_NOTICE = Prompt(("[Earlier rounds of this conversation were left out to save space.]",), is_generated=True)


class HistoryTruncator:
    def __init__(self, token_budget: int, uses_summaries: bool) -> None:
        self._token_budget = token_budget
        self._uses_summaries = uses_summaries
        self._views: WeakKeyDictionary[History, tuple[object, _HistoryView]] = WeakKeyDictionary()

    def truncate_history(self, request: ModelRequest) -> ModelRequest:
        """Return `request` with its messages within the budget. It is the same object if they already were."""
        view = self._get_view(request)
        view.extend(request.messages)
        if not view.truncation_count:
            return request
        return request._replace(messages=view.messages, history_cache_key=(view, view.truncation_count))

    def reduce_token_budget(self, request: ModelRequest) -> bool:
        """Truncate further, because the provider has shown the estimate to be too low. Return whether that helped."""
        view = self._get_view(request)
        previous_count = view.token_count
        view.token_budget = int(min(view.token_budget, previous_count) * _BUDGET_SHARE_AFTER_OVERFLOW)
        view.truncate()
        return view.token_count < previous_count

    def _get_view(self, request: ModelRequest) -> _HistoryView:
        key = (request.system, len(request.tools), request.history.summary if self._uses_summaries else None)
        cached = self._views.get(request.history)
        if cached is None or cached[0] != key:
            view = _HistoryView(self._token_budget - estimate_fixed_tokens(request))
            cached = self._views[request.history] = (key, view)
        return cached[1]


class _HistoryView:
    """The messages that the model sees."""

    def __init__(self, token_budget: int) -> None:
        self.token_budget = token_budget
        self.messages: list[Message] = []
        self.token_count = 0
        self.truncation_count = 0
        self._source_count = 0

    def extend(self, messages: Sequence[Message]) -> None:
        for message in messages[self._source_count :]:
            if isinstance(message, Reply) and self.token_count > self.token_budget:  # A request was sent here.
                self.truncate()
            self.messages.append(message)
            self.token_count += estimate_tokens(message)
        self._source_count = len(messages)
        if self.token_count > self.token_budget:
            self.truncate()

    def truncate(self) -> None:
        previous_count = self.token_count
        target_count = self.token_budget * _BUDGET_SHARE_AFTER_TRUNCATION
        self._shorten_results(self._find_last_reply(), target_count)
        if self.token_count > target_count:
            self._drop_rounds(target_count)
        self._shorten_results(len(self.messages), self.token_budget)  # Only if the latest results alone are too long.
        self.truncation_count += self.token_count != previous_count

    def _find_last_reply(self) -> int:
        indexes = reversed(range(len(self.messages)))
        return next((index for index in indexes if isinstance(self.messages[index], Reply)), 0)

    def _shorten_results(self, end: int, target_count: float) -> None:
        for index, message in enumerate(self.messages[:end]):
            if self.token_count <= target_count:
                return
            if isinstance(message, ToolResult) and (message.media or len(message.text) > 2 * _SHORT_RESULT_LENGTH):
                length = _SHORT_RESULT_LENGTH
                if end == len(self.messages):  # The latest results keep as much as fits.
                    excess_length = int(self.token_count - target_count) * BYTES_PER_TOKEN
                    length = max(length, len(message.text) - excess_length - _SHORT_RESULT_LENGTH)
                shortened = replace(message, text=f"{message.text[:length]}\n[shortened to save space]", media=())
                self.messages[index] = shortened
                self.token_count += estimate_tokens(shortened) - estimate_tokens(message)

    def _drop_rounds(self, target_count: float) -> None:
        """Drop the oldest rounds."""
        messages = self.messages
        kept_indexes = select_kept_indexes(messages)
        token_count = self.token_count
        last_reply_index = self._find_last_reply()
        end = 0
        while end < last_reply_index and (token_count > target_count or isinstance(messages[end], ToolResult)):
            token_count -= 0 if end in kept_indexes else estimate_tokens(messages[end])
            end += 1
        if any(index not in kept_indexes and messages[index] is not TRUNCATION_NOTICE for index in range(end)):
            kept_messages = [messages[index] for index in sorted(kept_indexes) if index < end]
            self.messages = [*kept_messages, TRUNCATION_NOTICE, *messages[end:]]
            self.token_count = token_count + estimate_tokens(TRUNCATION_NOTICE)


def select_kept_indexes(messages: Sequence[Message]) -> set[int]:
    """Return the indexes of what is never dropped: the user's first and latest prompts, and system messages."""
    prompts = [(index, prompt) for index, prompt in enumerate(messages) if isinstance(prompt, Prompt)]
    user_indexes = [index for index, prompt in prompts if prompt.role == "user" and not prompt.is_generated]
    return {*user_indexes[:1], *user_indexes[-1:], *(index for index, prompt in prompts if prompt.role == "system")}


def estimate_fixed_tokens(request: ModelRequest) -> int:
    """Estimate the tokens of the system prompt and the tool definitions."""
    tools = [tool for tool in request.tools if not request.selection or request.selection.allows(tool.name)]
    definitions = [(tool.name, tool.description, tool.parameters) for tool in tools]
    return len(dumps([request.system, definitions])) // BYTES_PER_TOKEN


def estimate_tokens(message: Message) -> int:
    byte_count = _TOKENS_PER_MESSAGE * BYTES_PER_TOKEN
    for part in (message.text, *message.media) if isinstance(message, ToolResult) else message.parts:
        if isinstance(part, str | Text | ToolCall):
            text = part if isinstance(part, str) else part.text if isinstance(part, Text) else part.raw_arguments
            byte_count += len(text.encode())
        elif isinstance(part.data, dict):
            byte_count += len(dumps(part.data))
        elif getattr(part, "is_text", False):
            byte_count += len(part.data)
        else:
            byte_count += _TOKENS_PER_IMAGE * BYTES_PER_TOKEN
    return byte_count // BYTES_PER_TOKEN
