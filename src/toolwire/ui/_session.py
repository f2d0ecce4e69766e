"""Serving one request from the store: ownership, edits, decisions and the run itself."""

from collections.abc import AsyncGenerator, Collection
from contextlib import suppress
from typing import Any

from toolwire._conversation import Conversation, copy_metadata
from toolwire._errors import ConfigError, UnsendableError, validate_option
from toolwire._json import Json, compute_digest
from toolwire._messages.messages import Prompt
from toolwire._models.attachments import validate_prompt_is_sendable
from toolwire._models.model import as_model
from toolwire._models.settings import Settings
from toolwire._run.children import CHILD_ID_PREFIX
from toolwire._runtime.runner import ModelSource, Runner
from toolwire._store.store import Store
from toolwire.ui._browser_tools import BrowserToolset
from toolwire.ui._failures import RequestError
from toolwire.ui._mapping import EventMapper
from toolwire.ui._request import ChatRequest, get_message_id, validate_id
from toolwire.ui._transcript import Transcript, Visibility, build_transcript, create_turn
from toolwire.ui._updates import Begin, Finish, Update


class StreamOptions(Settings, total=False):
    """The arguments of `Runner.run` that the app supplies."""

    context: object
    system: str | None
    model: ModelSource | None


class ChatSession:
    """One user's access to a runner. The constructor raises `ConfigError` for the app's own mistakes."""

    def __init__(
        self, runner: Runner[Any], owner: Json | None, browser_tools: Collection[str] | None, options: StreamOptions
    ) -> None:
        validate_option("runner", runner, isinstance(runner, Runner), "a Runner")
        store = runner.get_services().store
        if not isinstance(store, Store):
            raise ConfigError(
                "toolwire.ui reads the history from a store and never from the browser, but the runner has no store. "
                'Create it with Runner(..., store=Store("sqlite:///chats.db")).'
            )
        is_valid = owner is None or (isinstance(owner, dict) and bool(owner) and None not in owner.values())
        validate_option("owner", owner, is_valid, 'a non-empty dict without None values, such as {"user": 7}')
        is_valid = isinstance(browser_tools, Collection | None) and not isinstance(browser_tools, str)
        is_valid = is_valid and all(isinstance(name, str) for name in browser_tools or ())
        validate_option("browser_tools", browser_tools, is_valid, "a list of tool names")
        if reserved := options.keys() & {"prompt", "conversation", "decisions", "results"}:
            raise ConfigError(f"{min(reserved)} is read from request_body, so it cannot be passed as an option.")
        runner.astream(**options)  # This validates the options, and starts nothing.
        self._runner = runner
        self._store = store
        self._owner = copy_metadata(owner or {})
        self._options: Any = options
        self._visibility = Visibility(browser_tools, runner.tools.on_error is not None)

    async def load_transcript(self, conversation_id: str) -> Transcript:
        """Return the transcript, which is empty for an unknown id and for another owner's conversation alike."""
        with suppress(RequestError):
            return build_transcript(await self._load_conversation(conversation_id), self._visibility)
        return []

    async def serve_request(self, request: ChatRequest) -> AsyncGenerator[Update]:
        """Yield the updates for `request`. It may be served again if this raises before the first update."""
        if request.is_read_only:
            transcript = await self.load_transcript(request.conversation_id)
            waiting = [view for turn in transcript[-1:] for view in turn.iterate_calls() if view.waits_for]
            yield Begin(transcript)
            yield Finish(transcript, waiting, bool(waiting))
            return
        runner = self._add_browser_tools(request)
        conversation = await self._load_conversation(request.conversation_id)
        transcript = build_transcript(conversation, self._visibility)
        answers = _select_answers(request, transcript)
        prompt = request.prompt
        if prompt and _is_repeated(request, prompt, transcript):
            prompt = None
        if prompt:
            conversation = await self._prepare_for_prompt(runner, conversation, transcript, prompt, answers)
            transcript = build_transcript(conversation, self._visibility)
            transcript.append(create_turn(conversation.id, prompt, len(conversation.messages)))
            answers = {}
        elif not transcript:
            raise _create_not_found_error(conversation.id)
        mapper = EventMapper(conversation, transcript, self._visibility)
        try:
            async with runner.astream(prompt, conversation, **answers, **self._options) as events:
                async for event in events:
                    for update in mapper.map_event(event):
                        yield update
        except Exception:
            for update in mapper.abort_run():
                yield update
            raise
        for update in mapper.finish_run(events.run):
            yield update

    def _add_browser_tools(self, request: ChatRequest) -> Runner[Any]:
        runner = self._runner
        definitions = [tool for tool in request.tools if self._visibility.is_browser_tool(tool["name"])]
        return runner.with_tools([runner.tools, BrowserToolset(definitions, runner.tools)]) if definitions else runner

    async def _load_conversation(self, conversation_id: str) -> Conversation:
        """Return the owner's conversation, or a new one if the id is unused."""
        if validate_id("A conversation id", conversation_id).startswith(CHILD_ID_PREFIX):
            raise _create_not_found_error(conversation_id)
        try:
            conversation = await self._store.aload(conversation_id)
        except ConfigError:
            return Conversation(id=conversation_id, metadata=self._owner)
        metadata = conversation.metadata
        entries = {name: metadata.get(name) for name in self._owner} if self._owner else metadata
        if compute_digest(entries) != compute_digest(self._owner):  # Compared as JSON, in which true is not 1.
            raise _create_not_found_error(conversation_id)
        return conversation

    async def _prepare_for_prompt(
        self, runner: Runner[Any], conversation: Conversation, transcript: Transcript, prompt: Prompt, answers: Json
    ) -> Conversation:
        """Return the conversation to which `prompt` is appended. Nothing changes if the prompt cannot be sent."""
        try:
            validate_prompt_is_sendable(prompt, as_model(self._options.get("model") or runner.model).endpoints)
        except UnsendableError:
            raise RequestError("The model does not accept the type or size of an attachment.") from None
        if edited := next((turn for turn in transcript if turn.id == get_message_id(prompt)), None):
            await self._store.atruncate(conversation.id, edited.index)
        elif answers:
            # A prompt closes the pending calls, so their answers are applied first. The model replies only once.
            async with runner.astream(None, conversation, **answers, **self._options) as events:
                async for _ in events:
                    if not conversation.unanswered:
                        break
        else:
            return conversation
        return await self._load_conversation(conversation.id)


def _select_answers(request: ChatRequest, transcript: Transcript) -> Json:
    """Return `decisions` and `results` for the calls that wait for them. Any other is outdated or forged."""
    answers: Json = {}
    for view in transcript[-1].iterate_calls() if transcript else ():
        if view.waits_for == "result":
            if view.call.id in request.results:
                answers.setdefault("results", {})[view.key] = request.results[view.call.id]
        elif view.key and view.key in request.decisions:
            answers.setdefault("decisions", {})[view.key] = request.decisions[view.key]
    return answers


def _is_repeated(request: ChatRequest, prompt: Prompt, transcript: Transcript) -> bool:
    """Whether the store has this very prompt, so that the request continues its turn and repeats no call."""
    turn = next((turn for turn in transcript if turn.id == get_message_id(prompt)), None)
    if turn is None or turn.prompt is None or turn.prompt.parts != prompt.parts:
        return False
    if request.may_regenerate and turn.prompt.metadata != prompt.metadata:
        return False
    if turn is not transcript[-1]:
        raise RequestError("This message has already been answered. Reload the conversation.", "conflict")
    return True


def _create_not_found_error(conversation_id: str) -> RequestError:
    return RequestError(f"No conversation with the id {conversation_id!r:.80} is accessible.", "not_found")
