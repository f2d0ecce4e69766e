"""A model, or a fail-over chain of models: the public interface for a single request."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack, cast

from toolwire._concurrency.closable import Closable
from toolwire._concurrency.drivers import run_async, run_sync
from toolwire._concurrency.effects import Steps
from toolwire._conversation import Conversation, ExclusiveAccess
from toolwire._errors import ConfigError, LimitError, validate_option
from toolwire._json import Json, from_sdk, loads
from toolwire._messages.calls import CallOrigin, ToolCall
from toolwire._messages.content import PromptInput
from toolwire._messages.history import SUPERSEDED_REASON
from toolwire._messages.messages import Reply
from toolwire._models.endpoint import ModelEndpoint
from toolwire._models.reply_decoding import decode_reply
from toolwire._models.request import ModelRequest, prepare_request
from toolwire._models.retry import FallbackClient
from toolwire._models.settings import Settings, validate_settings
from toolwire._models.streams import AsyncStream, BaseStream, SyncStream
from toolwire._models.tool_encoding import encode_toolset
from toolwire._providers.registry import get_spec_from_environment, parse_spec
from toolwire._tools.toolset import ToolsetContext, ToolsInput, combine_tools
from toolwire._transport.protocol import Transport

type ModelInput = Conversation | PromptInput

_MAX_PAUSED_REPLIES = 20


class _ReplyStreamBase(BaseStream[Reply]):
    @property
    def reply(self) -> Reply:
        """The reply, once every event has been read."""
        return self._get_outcome()


class ReplyStream(_ReplyStreamBase, SyncStream[Reply]):
    """The events of one reply. Use it in a `with` block."""


class AsyncReplyStream(_ReplyStreamBase, AsyncStream[Reply]):
    """The events of one reply. Use it in an `async with` block."""


class Model(Closable):
    """A model to send requests to. It can be shared between threads and tasks.

    Args:
        spec: `provider:model`, or a provider alone for its default model. Commas make a fail-over chain.
            By default it is read from `TOOLWIRE_MODEL`.
        base_url: The provider's base URL, in the form that its SDK takes.
        api_key: By default it is read from the provider's usual environment variable.
        client: A client of the `anthropic` or `openai` SDK, sync or async, that sends the requests.
        retries: The number of retries after a transient failure.
        quirks: Fields of `toolwire.adapter.Quirks` to override.
        wrap_transport: Receives the transport of each model in the chain, and returns the transport to use.
        settings: See `Settings`.
    """

    def __init__(
        self,
        spec: str | None = None,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        client: object = None,
        retries: int = 2,
        quirks: Mapping[str, Any] | None = None,
        wrap_transport: Callable[[Transport], Transport] | None = None,
        **settings: Unpack[Settings],
    ) -> None:
        validate_option("spec", spec, isinstance(spec, str | None), "a str such as 'provider:model'")
        validate_option("retries", retries, isinstance(retries, int) and retries >= 0, "a non-negative int")
        specs = [link for link in (spec or get_spec_from_environment()).split(",") if link.strip()] or [""]
        self._has_explicit_provider = bool(spec) and len({parse_spec(link)[0].name for link in specs}) == 1
        for name, value in (("base_url", base_url), ("api_key", api_key), ("client", client)):
            if value is not None:
                self._require_explicit_provider(name)
        if client is not None and (base_url or api_key):
            raise ConfigError("With client=, set the base URL and the key on the client itself.")
        validated_settings = self.validate_settings(settings)
        self.endpoints = [
            ModelEndpoint(
                link,
                base_url=str(base_url or ""),
                api_key=api_key or "",
                client=client,
                retries=retries,
                quirks=quirks or {},
                settings=validated_settings,
                wrap_transport=wrap_transport,
            )
            for link in specs
        ]

    @property
    def spec(self) -> str:
        """The full spec, including the default model."""
        return ",".join(endpoint.spec for endpoint in self.endpoints)

    def __repr__(self) -> str:
        return f"Model({self.spec!r})"

    def send(self, conversation: ModelInput, tools: ToolsInput = (), **settings: Unpack[Settings]) -> Reply:
        """Request one reply, and append it to the conversation. A truncated or refused reply is returned as it is."""
        return run_sync(self._send(_as_conversation(conversation), tools, settings, is_streaming=False))

    async def asend(self, conversation: ModelInput, tools: ToolsInput = (), **settings: Unpack[Settings]) -> Reply:
        """`send`, awaited."""
        return await run_async(self._send(_as_conversation(conversation), tools, settings, is_streaming=False))

    def stream(self, conversation: ModelInput, tools: ToolsInput = (), **settings: Unpack[Settings]) -> ReplyStream:
        """`send` as events: `with model.stream(...) as events`, then `events.reply`."""
        conversation = _as_conversation(conversation)
        return ReplyStream(self._send(conversation, tools, settings, is_streaming=True), conversation)

    def astream(
        self, conversation: ModelInput, tools: ToolsInput = (), **settings: Unpack[Settings]
    ) -> AsyncReplyStream:
        """`stream`, for `async with` and `async for`."""
        conversation = _as_conversation(conversation)
        return AsyncReplyStream(self._send(conversation, tools, settings, is_streaming=True), conversation)

    def encode(self, conversation: ModelInput, tools: ToolsInput = (), **settings: Unpack[Settings]) -> Json:
        """Return the request body, to pass to an SDK's `create` yourself. This needs no key."""
        conversation = _as_conversation(conversation)
        request = self._build_request(conversation, tools, self.validate_settings(settings))
        prepared = prepare_request(self.endpoints[0], request, stream=None)
        return cast(Json, loads(prepared.serialize_body()))

    def decode(self, response: object, tools: ToolsInput = (), conversation: Conversation | None = None) -> Reply:
        """Decode a response that you fetched yourself, as a dict or an SDK object.

        Pass the request's `conversation` if the tools depend on it, as those of a `ToolSearch` do. It is not changed.
        """
        endpoint = self.endpoints[0]
        try:
            plain_response = from_sdk(response)
        except (ValueError, RecursionError) as error:
            raise ConfigError(f"response must be a dict or an SDK's response object ({error}).") from None
        context = ToolsetContext(conversation or Conversation())
        toolset = encode_toolset(combine_tools(tools).list_tools(context), endpoint)
        reply = decode_reply(endpoint, plain_response, toolset, used_ids=())
        # Until the reply is added to a conversation, a random origin keeps its idempotency keys unique.
        origin = CallOrigin(os.urandom(16).hex(), reply_index=-1)
        parts = [replace(part, origin=origin) if isinstance(part, ToolCall) else part for part in reply.parts]
        return replace(reply, parts=tuple(parts))

    def close(self) -> None:
        """Close the idle connections now. This is never required, and the model still works afterwards."""
        for endpoint in self.endpoints:
            endpoint.close()

    def validate_settings(self, settings: Mapping[str, Any]) -> Json:
        """Return a validated copy of `settings`, or raise `ConfigError`."""
        if settings.get("headers"):
            self._require_explicit_provider("headers")
        return validate_settings(settings)

    def _require_explicit_provider(self, option: str) -> None:
        if not self._has_explicit_provider:
            raise ConfigError(
                f"{option}= needs an explicit spec of one provider, as in Model('provider:model', ...), "
                "so that no environment variable or fail-over sends it to another provider."
            )

    def _build_request(self, conversation: Conversation, tools: ToolsInput, settings: Json) -> ModelRequest:
        history = conversation.history
        index = combine_tools(tools).list_tools(ToolsetContext(conversation))
        request = ModelRequest(history, history.messages, conversation.system, index, settings)
        if not history.open_calls:
            return request
        # The request shows the open calls as the reply will close them, and the history is unchanged until then.
        messages, open_calls = history.get_snapshot()
        messages += [history.create_closing_result(call, SUPERSEDED_REASON) for call in open_calls]
        return request._replace(messages=messages, history_cache_key=object())

    def _send(
        self, conversation: Conversation, tools: ToolsInput, settings: Settings, is_streaming: bool
    ) -> Steps[Reply]:
        validated_settings = self.validate_settings(settings)
        toolset = combine_tools(tools)
        with ExclusiveAccess(conversation):
            client = FallbackClient(self.endpoints, is_streaming)
            conversation.history.commit_provisional_results()
            combined: Reply | None = None
            for _ in range(_MAX_PAUSED_REPLIES):
                reply = yield from client.request_reply(self._build_request(conversation, toolset, validated_settings))
                conversation.history.append(reply)
                combined = _concatenate_replies(combined, reply) if combined else reply
                if reply.stop != "paused":
                    break
            else:
                raise LimitError(f"The model paused {_MAX_PAUSED_REPLIES} times in a row. Send again to continue.")
        # The conversation is unlocked, so the caller can add results while it reads these events.
        yield combined
        yield from combined.calls
        return combined


class _ModelChain(Model):
    """The endpoints of several models, as one fail-over chain."""

    def __init__(self, models: Sequence[Model]) -> None:
        self.endpoints = [endpoint for model in models for endpoint in model.endpoints]
        self._has_explicit_provider = False


def as_model(source: str | Model | Sequence[str | Model] | None) -> Model:
    if isinstance(source, Model):
        return source
    if not isinstance(source, list | tuple):
        return Model(cast(str | None, source))
    if not source:
        raise ConfigError("The list of models is empty. Name at least one.")
    return _ModelChain([as_model(link) for link in source])


def _as_conversation(source: ModelInput) -> Conversation:
    return source if isinstance(source, Conversation) else Conversation(source)


def _concatenate_replies(paused: Reply, reply: Reply) -> Reply:
    return replace(
        reply,
        parts=paused.parts + reply.parts,
        usage=paused.usage + reply.usage,
        seconds=paused.seconds + reply.seconds,
        citations=tuple(dict.fromkeys(paused.citations + reply.citations)),
    )
