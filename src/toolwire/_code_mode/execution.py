"""Code as the reply source of a child run.

The child's history is the whole record of an execution: a prompt with the clock and the seed, a reply for each batch of
calls that the code waits for, their results, and a final reply with its output. A resumed child runs the code again
from its start, with the recorded results, and continues only if the code makes exactly the recorded calls.
"""

from collections.abc import Mapping, Sequence
from functools import partial
from time import time
from typing import Any
lazy from secrets import token_hex

from toolwire._code_mode.functions import Function
from toolwire._code_mode.return_types import get_return_type
from toolwire._code_mode.sandbox import CodeError, Environment, Sandbox, SandboxCall, SandboxSettings
from toolwire._code_mode.values import decode_result
from toolwire._concurrency.effects import Steps, call_in_thread
from toolwire._json import dump_text, loads
from toolwire._messages.calls import ToolCall
from toolwire._messages.history import History
from toolwire._messages.messages import Message, Prompt, Reply, Text, ToolResult
from toolwire._models.request import ModelRequest

_DIVERGENCE_MESSAGE = (
    "The code could not be resumed, because its replay did not make the calls that it had made before. "
    "No further call was run."
)


def create_environment_prompt() -> Prompt:
    """Return the first message of a new execution."""
    return Prompt((dump_text(Environment(time(), token_hex(16))._asdict()),), is_generated=True)


class CodeExecution:
    """Produces the replies of one child run, until it ends or pauses."""

    def __init__(self, code: str, functions: Mapping[str, Function], settings: SandboxSettings) -> None:
        self._sandbox = Sandbox(code, functions, settings)
        self._functions = functions
        self._message_count = 0  # How many messages of the history the sandbox has produced or received.
        self._call_count = 0
        self._calls: list[ToolCall] = []  # Those that the code waits for.

    def replay_history(self, history: History) -> Steps[None]:
        return call_in_thread(partial(self._replay_messages, history.messages, history.reply_index))

    def request_reply(self, request: ModelRequest) -> Steps[Reply]:
        return call_in_thread(partial(self._create_reply, request.history))

    def close(self) -> None:
        self._sandbox.close()

    def _create_reply(self, history: History) -> Reply:
        if self._message_count <= history.reply_index:
            self._replay_messages(history.messages, history.reply_index)
        try:
            self._advance(history.messages, is_replay=False)
        except CodeError as error:
            if printed_text := self._sandbox.output.get_printed_text():
                raise CodeError(f"{printed_text}\n{error}") from error
            raise
        return Reply(tuple(self._calls), "calls") if self._calls else Reply((Text(self._format_output()),))

    def _replay_messages(self, messages: Sequence[Message], reply_index: int) -> None:
        """Run the code until it has made the calls of the reply at `reply_index`."""
        while self._message_count <= reply_index:
            try:
                self._advance(messages, is_replay=True)
            except CodeError as error:
                raise CodeError(f"{_DIVERGENCE_MESSAGE}\n{error}") from error
            recorded = messages[self._message_count - 1]
            if not (isinstance(recorded, Reply) and self._calls and recorded.calls == self._calls):
                raise CodeError(_DIVERGENCE_MESSAGE)

    def _advance(self, messages: Sequence[Message], is_replay: bool) -> None:
        """Give the sandbox the messages that follow its last reply, and read the calls of its next one."""
        if self._message_count:
            end = self._message_count + len(self._calls)
            sandbox_calls = self._resume_sandbox(messages[self._message_count : end])
        else:
            end = 1
            sandbox_calls = self._sandbox.start(_read_environment(messages[0]), is_replay)
        self._message_count = end + 1
        self._calls = [self._create_call(call) for call in sandbox_calls]

    def _create_call(self, call: SandboxCall) -> ToolCall:
        self._call_count += 1
        return ToolCall.parse(f"call_{self._call_count}", call.name, call.raw_arguments)

    def _resume_sandbox(self, messages: Sequence[Message]) -> list[SandboxCall]:
        # The calls that were pending have their results after the others.
        results = {message.call_id: message for message in messages if isinstance(message, ToolResult)}
        if len(results) < len(self._calls):
            raise CodeError("The record of the code's calls is incomplete.")
        outcomes = [self._decode_outcome(call, results[call.id]) for call in self._calls]
        return self._sandbox.resume(outcomes, sum(len(result.text) for result in results.values()))

    def _decode_outcome(self, call: ToolCall, result: ToolResult) -> Any:
        if result.is_error:
            return RuntimeError(result.text)
        return decode_result(result, get_return_type(self._functions[call.name].tool))

    def _format_output(self) -> str:
        sandbox = self._sandbox
        parts = [sandbox.output.get_printed_text(), sandbox.value_text]
        if sandbox.unawaited_count:
            parts.append(f"[{sandbox.unawaited_count} of the calls did not run, because they were not awaited]")
        text = "\n".join(filter(None, parts))
        return text if text.strip() else "The code ran, and had no output."


def _read_environment(message: Message) -> Environment:
    try:
        fields = loads(message.text)
        return Environment(float(fields["timestamp"]), str(fields["seed"]))
    except ValueError, TypeError, KeyError:
        raise CodeError("The record of the code's clock and seed is invalid.") from None
