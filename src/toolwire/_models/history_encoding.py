"""Encoding a history for one endpoint. The stored messages are never edited.

Invariants: vendor blocks are sent only to their origin; each call has one result, under an id and a name that the
endpoint accepts; and the encoding of a message does not depend on later messages, so each request is a prefix of the
next and a message is encoded once. Where the end of the history does affect an encoding, the encoder is not reused.
"""

from collections.abc import Container, Sequence
from dataclasses import replace
from typing import Literal

from toolwire._errors import UnsendableError
from toolwire._json import Json, compute_digest, dump_exact_text, has_extra_digits, has_float
from toolwire._messages.calls import ToolCall
from toolwire._messages.content import Content
from toolwire._messages.history import SUPERSEDED_REASON
from toolwire._messages.messages import (
    Message,
    Part,
    Prompt,
    Reply,
    ToolResult,
    ToolSelection,
    VendorBlock,
    create_skipped_result,
)
from toolwire._models.attachments import UnsupportedAttachmentError, adapt_attachment, describe_attachment
from toolwire._models.endpoint import ModelEndpoint
from toolwire._models.rejected_content import compute_content_digest
from toolwire._models.tool_encoding import adapt_tool_name
from toolwire._providers.body import EncodedList
from toolwire._providers.dialect import DECODE_ERRORS, Exchange, Instructions, ToolAddition, ToolChange, Turn

# Recent models reject a request that ends with their own turn.
CONTINUE_PROMPT = Prompt(("Continue.",))


class Omissions:
    """What an endpoint has rejected, and is no longer sent."""

    def __init__(self) -> None:
        self.reasoning_end = 0  # Its reasoning is omitted from the replies before this index.
        self.content_ends: dict[str, int] = {}  # The same, for the content with each digest.


def find_omissions(messages: Sequence[Message], endpoint: ModelEndpoint, start: int = 0) -> Omissions | None:
    """Return the omissions that the endpoint's replies from index `start` on have recorded, if there are any."""
    omissions = None
    for index in range(start, len(messages)):
        reply = messages[index]
        if type(reply) is Reply and (reply.reasoning_reset or reply.rejected_content) and endpoint.is_origin_of(reply):
            omissions = omissions or Omissions()
            if reply.reasoning_reset:
                omissions.reasoning_end = index
            omissions.content_ends |= dict.fromkeys(reply.rejected_content, index)
    return omissions


class HistoryEncoder:
    """Encodes a growing history into `encoded_messages`."""

    def __init__(
        self,
        endpoint: ModelEndpoint,
        system: str | None,
        wire_names: dict[str, str],
        omissions: Omissions,
        added_definitions: dict[str, Json],
    ) -> None:
        self.encoded_messages = EncodedList()
        self.notes: list[str] = []
        self.carried: Json = {}  # The latest `Reply.extra` from this endpoint.
        self.has_tool_changes = False
        self.has_exact_numbers = False  # Whether a call has a number that a float would round.
        self.omits_unsupported_content = False
        self._endpoint = endpoint
        self._wire_names = wire_names
        self._added_definitions = added_definitions  # The tools that a turn must introduce, by their own names.
        self._unintroduced_names = set(added_definitions)
        self._omissions = omissions
        self._is_valid_call_id = endpoint.call_id_pattern.fullmatch
        self._is_reusable = True
        self._index = 0  # The index of the next message to encode.
        self._wire_call_ids: set[str] = set()
        self._provider_call_ids: set[str] = set()
        self._selection: ToolSelection | None = None
        self._last_turn: Literal["", "user", "model", "paused"] = ""
        if system and not system.isspace():
            self.encoded_messages.add(self._encode_turn(Instructions(system)))
        self._instructions = list(self.encoded_messages)

    def is_cache_valid(self, messages: Sequence[Message]) -> bool:
        """Whether what is already encoded is still a correct prefix for `messages`."""
        return self._is_reusable and find_omissions(messages, self._endpoint, self._index) is None

    def extend(self, messages: Sequence[Message], selection: ToolSelection | None) -> None:
        """Encode the messages that are new, for a request that offers `selection`."""
        self._is_reusable = False  # Until this method returns.
        is_final = True
        while self._index < len(messages):
            message = messages[self._index]
            end = _skip_results(messages, self._index)
            if isinstance(message, Reply):
                is_final &= self._add_reply(message, messages, end)
            elif isinstance(message, Prompt):
                self._add_prompt(message, is_last=end == len(messages))
            self._index = end
        if not self._last_turn:
            raise UnsendableError("There is nothing to send. Pass a prompt.")
        message_count = len(self.encoded_messages)
        if self._last_turn == "model":
            self._add_prompt(CONTINUE_PROMPT)
        self._change_tools(selection, self._added_definitions)
        self._is_reusable = is_final and len(self.encoded_messages) == message_count

    def _encode_turn(self, turn: Turn) -> list[Json]:
        endpoint = self._endpoint
        previous = self.encoded_messages[-1] if self.encoded_messages else None
        try:
            return endpoint.dialect.encode_turn(turn, previous, endpoint.quirks)
        except DECODE_ERRORS as error:
            raise UnsendableError(
                f"Message {self._index} is damaged: it contains a value that is not in {endpoint.provider}'s format "
                f"({error!r:.200}). Correct it in the conversation's JSON, or use another provider."
            ) from error

    def _add_note(self, note: str) -> None:
        if (note := f"{note} for {self._endpoint.spec}.") not in self.notes:
            self.notes.append(note)

    def _add_prompt(self, prompt: Prompt, is_last: bool = False) -> None:
        if prompt.role == "system" and not self._endpoint.quirks.system_turns:
            self._add_note("A system message in mid-conversation was sent as the user's")
            prompt = Prompt(prompt.parts)
        if self._omissions.content_ends or set(map(type, prompt.parts)) - {str}:
            prompt = Prompt(tuple(self._adapt_content(part, is_required=is_last) for part in prompt.parts))
        self.encoded_messages.add(self._encode_turn(prompt))
        self._last_turn = "user"

    def _change_tools(self, selection: ToolSelection | None, declared_names: Container[str] | None) -> None:
        """Add the turns after which the model has the tools that a request declared and offered."""
        if selection is self._selection and not self._unintroduced_names:
            return
        quirks = self._endpoint.quirks
        new_names = {name for name in self._unintroduced_names if name in declared_names} if declared_names else set()
        if new_names and quirks.tool_additions == "definition" and self._last_turn:
            definitions = [definition for name, definition in self._added_definitions.items() if name in new_names]
            self.encoded_messages.add(self._encode_turn(ToolAddition(definitions)))
            self._unintroduced_names -= new_names
        elif (
            quirks.tool_subsets == "turn" and self._last_turn == "user" and (new_names or selection != self._selection)
        ):
            self._add_tool_change(selection, new_names)

    def _add_tool_change(self, selection: ToolSelection | None, new_names: set[str]) -> None:
        change = ToolChange([], [])
        self._unintroduced_names -= new_names
        for name, wire_name in self._wire_names.items():
            if name in self._unintroduced_names:
                continue
            was_offered = name not in new_names and (self._selection is None or self._selection.allows(name))
            is_offered = selection is None or selection.allows(name)
            if was_offered != is_offered:
                (change.added if is_offered else change.removed).append(wire_name)
        self._selection = selection
        if change.removed or change.added:
            self.encoded_messages.add(self._encode_turn(change))
            self.has_tool_changes = True

    def _add_reply(self, reply: Reply, messages: Sequence[Message], end: int) -> bool:
        """Add a reply with its results. Return False if later messages may change its encoding."""
        is_own = self._endpoint.is_origin_of(reply)
        if self._last_turn == "model" or (self._last_turn == "paused" and not is_own):
            self._add_prompt(CONTINUE_PROMPT)
        following = messages[self._index + 1 : end]
        results_by_id = {result.call_id: result for result in following if isinstance(result, ToolResult)}
        parts, is_final = self._select_own_parts(reply, messages) if is_own else (self._select_portable(reply), True)
        results = []
        for index, part in enumerate(parts):
            if isinstance(part, ToolCall):
                is_final &= part.id in results_by_id
                result = results_by_id.get(part.id) or create_skipped_result(part, part.problem or SUPERSEDED_REASON)
                parts[index] = call = self._adapt_call(part, is_own)
                results.append((call, self._adapt_result(result, call)))
        if encoded := self._encode_turn(Exchange(parts, results)):
            self._change_tools(reply.selection, reply.tool_names if is_own else None)
            self.encoded_messages.add(encoded)
            self._last_turn = "user" if results else "paused" if is_own and reply.stop == "paused" else "model"
        else:
            self._add_note("An empty reply was left out")
        if is_own and reply.extra:
            self.carried = reply.extra
        return is_final

    def _select_portable(self, reply: Reply) -> list[Part]:
        parts: list[Part] = []
        for part in reply.parts:
            if isinstance(part, VendorBlock):
                subject = "Reasoning" if part.reasoning else "A vendor's own block"
                self._add_note(f"{subject} from {reply.provider or 'another provider'} was left out")
            else:
                parts.append(replace(part, extra=None) if part.extra else part)
        return parts

    def _select_own_parts(self, reply: Reply, messages: Sequence[Message]) -> tuple[list[Part], bool]:
        parts: list[Part] = []
        is_final = True
        for part in reply.parts:
            if isinstance(part, VendorBlock):
                if part.replaces and not any(isinstance(earlier, ToolCall) for earlier in parts):
                    self._discard_messages(part, reply)
                    parts.clear()
                if part.reasoning and self._index < self._omissions.reasoning_end:
                    self._add_note("Reasoning that the provider no longer accepts was left out")
                    continue
                status = self._get_provider_call_status(part.opens, messages) if part.opens else "answered"
                is_final &= status != "pending"
                if status == "abandoned" or (part.closes and part.closes not in self._provider_call_ids):
                    self._add_note("A provider-run call that never finished was left out")
                    continue
                self._provider_call_ids.add(part.opens)
            parts.append(part)
        return parts, is_final

    def _discard_messages(self, summary: VendorBlock, reply: Reply) -> None:
        """Start again from the system prompt, because `summary` replaces all that has been encoded."""
        self._change_tools(reply.selection, reply.tool_names)
        if summary.replaces == "messages":
            self._selection = None
            self._unintroduced_names = set(self._added_definitions)
        self.encoded_messages = EncodedList()
        self.encoded_messages.add(self._instructions)
        self.has_exact_numbers = False
        self._provider_call_ids.clear()
        self._last_turn = ""

    def _get_provider_call_status(
        self, call_id: str, messages: Sequence[Message]
    ) -> Literal["answered", "pending", "abandoned"]:
        """A later reply may answer a provider-run call, but only if nothing except results comes between."""
        index = self._index
        while index < len(messages):
            reply = messages[index]
            if not isinstance(reply, Reply) or not self._endpoint.is_origin_of(reply):
                return "abandoned"
            if any(isinstance(part, VendorBlock) and part.closes == call_id for part in reply.parts):
                return "answered"
            if not reply.calls and reply.stop != "paused":
                return "abandoned"
            index = _skip_results(messages, index)
        return "pending"

    def _adapt_call(self, call: ToolCall, is_own: bool) -> ToolCall:
        quirks = self._endpoint.quirks
        if call.name in self._added_definitions:
            wire_call = replace(call, name=self._wire_names[call.name])
            call = replace(self._endpoint.vendor_tools.adapt_added_call(wire_call), name=call.name)
        call_id = call.id
        while call_id in self._wire_call_ids or not (self._is_valid_call_id(call_id) or (is_own and quirks.own_ids)):
            call_id = compute_digest(call_id, len(self._wire_call_ids))[:9]  # Every provider accepts 9 alphanumerics.
            if not self._is_valid_call_id(call_id):
                raise UnsendableError(f"The quirk call_id of {self._endpoint.spec} must allow 9 letters and digits.")
        self._wire_call_ids.add(call_id)
        name = self._wire_names.get(call.name) or adapt_tool_name(call.name, quirks)
        raw_arguments = call.raw_arguments
        self.has_exact_numbers |= has_float(call.arguments, has_extra_digits)
        # The origin receives the exact text that it wrote, because signatures and caches depend on it.
        if call.arguments is None or not (is_own and raw_arguments.lstrip().startswith("{")):
            raw_arguments = dump_exact_text(call.arguments or {})
        if (call_id, name, raw_arguments) == (call.id, call.name, call.raw_arguments):
            return call
        return replace(call, id=call_id, name=name, raw_arguments=raw_arguments)

    def _adapt_result(self, result: ToolResult, call: ToolCall) -> ToolResult:
        if self._omissions.content_ends and self._is_rejected(result):
            placeholder = f"[{call.name} was handled, but the provider rejected its result, so it was left out.]"
            result = replace(result, text=placeholder)
        if result.call_id == call.id and not result.media and (not result.is_error or result.text.strip()):
            return result
        content = [result.text, *(self._adapt_content(part, is_required=False) for part in result.media)]
        text = "\n".join(part for part in content if isinstance(part, str))
        media = tuple(part for part in content if not isinstance(part, str))
        if not text.strip():
            text = "The call failed." if result.is_error else "The result is attached." if media else text
        return ToolResult(call.id, text, result.is_error, media=media)

    def _adapt_content(self, part: Content, is_required: bool) -> Content:
        """Return `part` in a supported form. Only in the final prompt is unsupported content an error."""
        if self._omissions.content_ends and self._is_rejected(part):
            subject = "some text" if isinstance(part, str) else describe_attachment(part)
            return f"[Left out, because the provider rejected it: {subject}.]"
        if isinstance(part, str):
            return part
        try:
            return adapt_attachment(part, self._endpoint)
        except UnsupportedAttachmentError as error:
            if is_required:
                raise
            description = error.description
        self.omits_unsupported_content = True
        self._add_note(f"Unsupported content ({description}) was left out")
        return f"[Left out, because this model cannot receive it: {description}.]"

    def _is_rejected(self, content: Content | ToolResult) -> bool:
        is_rejected = self._index < self._omissions.content_ends.get(compute_content_digest(content), 0)
        if is_rejected:
            self._add_note("Content that the provider rejected was left out")
        return is_rejected


def _skip_results(messages: Sequence[Message], index: int) -> int:
    """Return the index of the first message after `index` that is not a result."""
    index += 1
    while index < len(messages) and type(messages[index]) is ToolResult:
        index += 1
    return index
