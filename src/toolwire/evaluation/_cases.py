"""A case: the input of one request, and the calls that the reply must make."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any
lazy from difflib import get_close_matches

from toolwire._conversation import Conversation, create_prompt
from toolwire._errors import ConfigError, validate_option
from toolwire._json import DuplicateKeyDict, Json, freeze_json
from toolwire._messages.content import PromptInput
from toolwire._messages.messages import Prompt, Reply, ToolResult

_REQUIRED_KEYS = ("prompt", "expected_calls")
_CASE_KEYS = (*_REQUIRED_KEYS, "id", "system", "tools")


@dataclass(frozen=True)
class ExpectedCall:
    """A call that a reply must make. If `arguments` is None, any valid arguments are accepted."""

    name: str
    arguments: Json | None = None

    def __post_init__(self) -> None:
        validate_option("name", self.name, isinstance(self.name, str) and bool(self.name), "the name of a tool")
        validate_option("arguments", self.arguments, isinstance(self.arguments, dict | None), "a JSON object")
        try:
            object.__setattr__(self, "arguments", freeze_json(self.arguments, unique_keys=True))
        except ValueError as error:
            raise ConfigError(f"The expected arguments of {self.name!r} must be plain JSON: {error}") from None


@dataclass(frozen=True)
class Case:
    """One request to evaluate.

    Attributes:
        prompt: A prompt, or a conversation to continue. The conversation is never modified.
        expected_calls: The calls that the next reply must make, in any order. If empty, it must make none.
        id: Its unique name in a report. The default is its line number or position.
        system: The system prompt, which overrides that of the conversation and of the evaluation.
        tools: The names of the tools to offer. The default is all of them.
    """

    prompt: PromptInput | Conversation
    expected_calls: Sequence[ExpectedCall]
    _: KW_ONLY
    id: str = ""
    system: str | None = None
    tools: Sequence[str] | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.prompt, Conversation):
            create_prompt(self.prompt)
        validate_option("id", self.id, isinstance(self.id, str), "a str")
        validate_option("system", self.system, isinstance(self.system, str | None), "a str")
        is_list = isinstance(self.expected_calls, list | tuple)
        validate_option("expected_calls", self.expected_calls, is_list, "a list, which is empty if no call is expected")
        object.__setattr__(self, "expected_calls", tuple(map(_parse_expected_call, self.expected_calls)))
        if self.tools is not None:
            is_valid = isinstance(self.tools, list | tuple) and all(isinstance(name, str) for name in self.tools)
            validate_option("tools", self.tools, is_valid, "a list of tool names")
            object.__setattr__(self, "tools", tuple(dict.fromkeys(self.tools)))

    @property
    def text(self) -> str:
        """The text of the latest user prompt."""
        if not isinstance(self.prompt, Conversation):
            return create_prompt(self.prompt).text
        prompts = (message for message in reversed(self.prompt.messages) if isinstance(message, Prompt))
        return next((prompt.text for prompt in prompts if prompt.role == "user" and not prompt.is_generated), "")

    def create_conversation(self, default_system: str | None) -> Conversation:
        """Return a new conversation that contains the input of this case."""
        conversation = self.prompt.fork() if isinstance(self.prompt, Conversation) else Conversation(self.prompt)
        system_prompts = (self.system, conversation.system, default_system)
        conversation.system = next((system for system in system_prompts if system is not None), None)
        return conversation


def parse_case(document: Any, default_id: str) -> Case:
    """Build a case from its JSON form. Unknown keys are ignored, unless they resemble a known key."""
    validate_option("A case", document, isinstance(document, Mapping), 'an object with "prompt" and "expected_calls"')
    _reject_duplicate_key(document)
    for key in document:
        if key not in _CASE_KEYS and (matches := get_close_matches(str(key).lower(), _CASE_KEYS, n=1, cutoff=0.8)):
            raise ConfigError(f"Unknown key {key!r}. Rename it to {matches[0]!r}, or remove it.")
    for key in _REQUIRED_KEYS:
        if key not in document:
            raise ConfigError(f"The key {key!r} is missing; got the keys {list(document)!r:.200}.")
    case_id = document.get("id")
    if type(case_id) is int:
        case_id = str(case_id)
    return Case(
        document["prompt"],
        document["expected_calls"],
        id=case_id or default_id,
        system=document.get("system"),
        tools=document.get("tools"),
    )


def _parse_expected_call(source: Any) -> ExpectedCall:
    if isinstance(source, ExpectedCall):
        return source
    is_valid = isinstance(source, Mapping) and {"name"} <= source.keys() <= {"name", "arguments"}
    validate_option("An expected call", source, is_valid, 'an object with "name" and, optionally, "arguments"')
    _reject_duplicate_key(source)
    return ExpectedCall(**source)


def _reject_duplicate_key(document: object) -> None:
    if isinstance(document, DuplicateKeyDict):
        raise ConfigError(f"The key {document.duplicate_key!r} occurs twice. Remove one.")


def extract_cases(conversation: Conversation) -> list[Case]:
    """Return a case for each reply: the messages before it are the input, and its calls are the expected calls.

    A reply is omitted if it is unfinished or refused, or if one of its calls was malformed or has an error result.
    """
    messages = conversation.messages
    failed_ids = {message.call_id for message in messages if isinstance(message, ToolResult) and message.is_error}
    cases = []
    for index, message in enumerate(messages):
        if not isinstance(message, Reply) or message.stop not in ("end", "calls"):
            continue
        has_input = index > 0 and not isinstance(messages[index - 1], Reply)
        if has_input and not any(call.problem or call.id in failed_ids for call in message.calls):
            expected_calls = [ExpectedCall(call.name, call.arguments) for call in message.calls]
            cases.append(Case(conversation.fork(index), expected_calls, id=f"{conversation.id}#{index}"))
    return cases
