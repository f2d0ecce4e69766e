"""The public interface of the run loop."""

from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import Any, Literal, Self, TypeForm, Unpack

from toolwire._concurrency.closable import Closable
from toolwire._concurrency.drivers import run_async, run_sync
from toolwire._concurrency.effects import Steps
from toolwire._conversation import Conversation, create_prompt
from toolwire._errors import ConfigError, validate_option
from toolwire._json import replace_text_surrogates
from toolwire._messages.content import PromptInput
from toolwire._messages.messages import Prompt
from toolwire._models.model import Model, as_model
from toolwire._models.settings import Settings, merge_settings
from toolwire._models.streams import AsyncStream, BaseStream, SyncStream
from toolwire._run.limits import DEFAULT_MAX_PARALLEL, DEFAULT_MAX_ROUNDS, Limits
from toolwire._run.loop import run_loop
from toolwire._run.result import Run
from toolwire._run.state import RunnerConfig, RunState
from toolwire._runtime.execution import ConversationStore, RunServices, execute_run
from toolwire._runtime.toolbox import Toolbox
from toolwire._tools.call_checks import ErrorFormatter
from toolwire._tools.definition import Tool
from toolwire._tools.toolset import ToolsInput
lazy from toolwire._models.cost import validate_price_is_known
lazy from toolwire._run.decisions import Approver, Decision, Decisions, parse_decision, parse_external_result
lazy from toolwire._run.output import OutputSpec
lazy from toolwire._run.summarization import HistorySummarizer
lazy from toolwire._run.truncation import HistoryTruncator
lazy from toolwire._runtime.children import SubRunFunction
lazy from toolwire.hooks import Hook

type ModelSource = str | Model | Sequence[str | Model]
type DecisionsByKey = Mapping[str, Decision]


class RunOptions(Settings, total=False):
    """The keyword arguments of `Runner.run`."""

    context: object
    decisions: DecisionsByKey | None
    results: Mapping[str, object] | None
    system: str | None
    model: ModelSource | None


class _RunStreamBase[T](BaseStream[Run[T]]):
    @property
    def run(self) -> Run[T]:
        """The run, once every event has been read."""
        return self._get_outcome()


class RunStream[T = str](_RunStreamBase[T], SyncStream[Run[T]]):
    """The events of a run. Use it in a `with` block."""


class AsyncRunStream[T = str](_RunStreamBase[T], AsyncStream[Run[T]]):
    """The events of a run. Use it in an `async with` block."""


class Runner[T = str](Closable):
    """Requests replies and runs their calls until there is an answer. It can be shared between threads and tasks.

    Args:
        model: A spec, a `Model`, or a list of them as a fail-over chain. By default `TOOLWIRE_MODEL`.
        tools: `Tool` objects, plain functions and toolsets, or one toolset.
        system: The system prompt. It replaces the conversation's.
        output: The type of the answer, for `Run.output`. By default it is plain text.
        approve: Decides on each call that needs approval. Without it, such a call pauses the run.
        store: Saves each conversation as it grows, and ensures that a call runs at most once.
        hooks: Functions that observe or change requests, calls and results; see `toolwire.hooks`.
        on_error: Returns the text that the model reads when a tool raises. By default it learns only the type.
        window: Keep each request within about this many tokens, by truncating old messages.
        summarize: Summarize what the window drops: True for the run's model, or another spec or `Model`.
        max_rounds: The maximum number of requests in one run.
        max_calls: The maximum number of calls executed in one run.
        max_total_tokens: Send no further request once this many tokens are used.
        max_seconds: The maximum duration of a run.
        max_cost: Send no further request once this many US dollars are spent.
        max_parallel: The maximum number of calls running at once in one run.
        on_limit: At a limit, "raise" a `LimitError`, or first request an "answer" without tools.
        tracer_provider: OpenTelemetry's. By default the global one, if the app has set it; False for none.
        trace_content: Include prompts, replies, arguments and results in spans.
        settings: See `Settings`.
    """

    def __init__(
        self,
        model: ModelSource | None = None,
        tools: ToolsInput = (),
        *,
        system: str | None = None,
        output: TypeForm[T] = str,  # type: ignore[assignment]
        approve: Approver | None = None,
        store: ConversationStore | None = None,
        hooks: Iterable[Hook] = (),
        on_error: ErrorFormatter | None = None,
        window: int | None = None,
        summarize: bool | str | Model = False,
        max_rounds: int | None = DEFAULT_MAX_ROUNDS,
        max_calls: int | None = None,
        max_total_tokens: int | None = None,
        max_seconds: float | None = None,
        max_cost: float | None = None,
        max_parallel: int | None = DEFAULT_MAX_PARALLEL,
        on_limit: Literal["raise", "answer"] = "raise",
        tracer_provider: object = None,
        trace_content: bool = False,
        **settings: Unpack[Settings],
    ) -> None:
        self.model = as_model(model)
        self.tools = tools if isinstance(tools, Toolbox) and not on_error else Toolbox(tools, on_error=on_error)
        self._settings = self.model.validate_settings(settings)
        hooks = tuple(hooks) if isinstance(hooks, Iterable) else hooks
        validate_option("system", system, isinstance(system, str | None), "a str")
        validate_option("approve", approve, approve is None or callable(approve), "a function that takes a call")
        if not isinstance(store, ConversationStore | None):  # The value is not shown, since a URL may hold a password.
            raise ConfigError(f"store must be a Store, as in store=Store(url); got a {type(store).__name__}.")
        validate_option("hooks", hooks, isinstance(hooks, tuple) and all(map(callable, hooks)), "a list of functions")
        validate_option("window", window, window is None or (isinstance(window, int) and window > 0), "a positive int")
        validate_option("summarize", summarize, isinstance(summarize, bool | str | Model), "a bool, a spec or a Model")
        if summarize and not window:
            raise ConfigError("summarize needs window=, the number of tokens above which it summarizes.")
        summary_model = None if isinstance(summarize, bool) else as_model(summarize)
        validate_option("on_limit", on_limit, on_limit in ("raise", "answer"), '"raise" or "answer"')
        validate_option("trace_content", trace_content, isinstance(trace_content, bool), "a bool")
        self._config = RunnerConfig(
            model=self.model,
            toolset=self.tools,
            system=system,
            output=None if output is None or output is str else OutputSpec(output, self.tools.fixed_tools),
            approve=approve,
            hooks=hooks,
            on_error=self.tools.on_error,
            truncator=HistoryTruncator(window, bool(summarize)) if window else None,
            summarizer=HistorySummarizer(window, summary_model) if window and summarize else None,
            limits=Limits(max_rounds, max_calls, max_total_tokens, max_seconds, max_cost, max_parallel),
            answers_at_limit=on_limit == "answer",
            has_store=store is not None,
        )
        self._validate_prices(self.model)
        if summary_model:
            self._validate_prices(summary_model)
        self._services = RunServices(store, tracer_provider, trace_content)

    def run(
        self,
        prompt: PromptInput | Prompt | None = None,
        conversation: Conversation | None = None,
        *,
        context: object = None,
        decisions: DecisionsByKey | None = None,
        results: Mapping[str, object] | None = None,
        system: str | None = None,
        model: ModelSource | None = None,
        **settings: Unpack[Settings],
    ) -> Run[T]:
        """Run until there is an answer, or a call waits for approval or for an external result.

        Args:
            prompt: What to append to the conversation first.
            conversation: The conversation to continue, which is updated in place. By default a new one.
            context: What tools receive as `Context.value`.
            decisions: A decision for each pending call, by its `key`.
            results: The result of each external call, by its `key`. A `ToolError` is an error result.
            system: The system prompt for this run only.
            model: The model for this run only.
            settings: See `Settings`.
        """
        steps, _ = self._start_run(False, prompt, conversation, context, decisions, results, system, model, **settings)
        return run_sync(steps)

    async def arun(
        self,
        prompt: PromptInput | Prompt | None = None,
        conversation: Conversation | None = None,
        **options: Unpack[RunOptions],
    ) -> Run[T]:
        """`run`, awaited."""
        return await run_async(self._start_run(False, prompt, conversation, **options)[0])

    def stream(
        self,
        prompt: PromptInput | Prompt | None = None,
        conversation: Conversation | None = None,
        **options: Unpack[RunOptions],
    ) -> RunStream[T]:
        """`run` as events: `with runner.stream(...) as events`, then `events.run`."""
        return RunStream(*self._start_run(True, prompt, conversation, **options))

    def astream(
        self,
        prompt: PromptInput | Prompt | None = None,
        conversation: Conversation | None = None,
        **options: Unpack[RunOptions],
    ) -> AsyncRunStream[T]:
        """`stream`, for `async with` and `async for`."""
        return AsyncRunStream(*self._start_run(True, prompt, conversation, **options))

    def as_tool(self, name: str, description: str, **options: Any) -> Tool[[str], T]:
        """Return a tool with one parameter, `prompt`, whose calls are runs of this runner.

        Such a sub-run has the calling run's context, store and tracer. Its calls pass that run's call hooks and count
        towards its limits, and one that needs approval pauses it. `options` are those of `tool`.
        """
        function = SubRunFunction(self._config, self._settings, self.run)
        defaults: dict[str, Any] = {"name": name, "description": description, "timeout": None, "cancellable": True}
        return Tool(function, **defaults | options)

    def with_tools(self, tools: ToolsInput) -> Self:
        """Return a runner that has `tools` in place of this one's, and shares its model, store and options."""
        runner = copy(self)
        runner.tools = Toolbox(tools, on_error=self.tools.on_error)
        runner._config = replace(self._config, toolset=runner.tools)  # noqa: SLF001 - It is of this class.
        return runner

    def close(self) -> None:
        """Close the idle connections now. This is never required, and the runner still works afterwards."""
        self.model.close()

    def get_services(self) -> RunServices:
        """Return the store and the tracing options. `toolwire.temporal` calls this; it is not public API."""
        return self._services

    def create_run_state(self, conversation: Conversation) -> RunState:
        """Return the initial state of an unstreamed run. `toolwire.temporal` calls this; it is not public API."""
        return RunState(self._config, conversation, None, self._settings)

    def __repr__(self) -> str:
        return f"<Runner {self.model.spec}: {len(self.tools.fixed_tools)} tools>"

    def _start_run(
        self,
        is_streaming: bool,
        prompt: PromptInput | Prompt | None,
        conversation: Conversation | None,
        /,
        context: object = None,
        decisions: DecisionsByKey | None = None,
        results: Mapping[str, object] | None = None,
        system: str | None = None,
        model: ModelSource | None = None,
        **settings: Unpack[Settings],
    ) -> tuple[Steps[Run[T]], Conversation]:
        """Validate the input of a run, and return its steps and its conversation."""
        parsed_decisions = parse_decisions(decisions, results, self._config.on_error) if decisions or results else {}
        if isinstance(prompt, Conversation) and conversation is None:
            conversation = prompt
            prompt = None
        if conversation is None:
            conversation = Conversation()
        elif not isinstance(conversation, Conversation):
            raise ConfigError(
                f"conversation must be a Conversation; got a {type(conversation).__name__}. "
                "Create one with Conversation.from_json() or Conversation.from_wire()."
            )
        if prompt is not None and parsed_decisions:
            raise ConfigError(
                "A new prompt closes the pending calls. Pass the decisions or results first, and then the prompt."
            )
        config = self._override_config(system, model)
        run_settings = self._settings
        if settings:
            run_settings = merge_settings(run_settings, (config.model or self.model).validate_settings(settings))
        state = RunState(config, conversation, context, run_settings, is_streaming)
        loop = run_loop(state, None if prompt is None else create_prompt(prompt), parsed_decisions)
        return execute_run(self._services, state, loop), conversation

    def _override_config(self, system: str | None, source: ModelSource | None) -> RunnerConfig:
        config = self._config
        if system is not None:
            validate_option("system", system, isinstance(system, str), "a str")
            config = replace(config, system_override=replace_text_surrogates(system))
        if source is not None:
            model = as_model(source)
            self._validate_prices(model)
            providers = {endpoint.provider for endpoint in (*model.endpoints, *self.model.endpoints)}
            if self._settings.get("headers") and len(providers) > 1:
                raise ConfigError(
                    f"model={model.spec!r} would send the runner's headers to another provider. Set them on the Model."
                )
            config = replace(config, model=model)
        return config

    def _validate_prices(self, model: Model) -> None:
        for endpoint in model.endpoints if self._config.limits.max_cost else ():
            validate_price_is_known(endpoint.provider, endpoint.model)


def parse_decisions(decisions: Any, results: Any, on_error: ErrorFormatter | None) -> Decisions:
    """Validate and merge the `decisions` and `results` that resume a run."""
    if decisions and not isinstance(decisions, Mapping):
        raise ConfigError(f"decisions must be a dict, as in decisions={{call.key: True}}; got {decisions!r:.80}.")
    if results and not isinstance(results, Mapping):
        raise ConfigError(f"results must be a dict, as in results={{call.key: value}}; got {results!r:.80}.")
    parsed: Decisions = {key: parse_decision(decision) for key, decision in (decisions or {}).items()}
    for key, value in (results or {}).items():
        if key in parsed:
            raise ConfigError(f"The key {key!r} is in both decisions and results. Pass the decision first.")
        parsed[key] = parse_external_result(value, on_error)
    return parsed
