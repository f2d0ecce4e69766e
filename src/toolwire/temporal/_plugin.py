"""The plugin that makes a Temporal worker serve runners."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import timedelta
from typing import Any

from temporalio.plugin import SimplePlugin
from temporalio.worker import Interceptor, WorkerConfig, WorkflowInterceptorClassInput, WorkflowRunner
from temporalio.worker.workflow_sandbox import SandboxedWorkflowRunner

from toolwire._errors import ConfigError, validate_option
from toolwire._runtime.runner import Runner
from toolwire._store.store import Store
from toolwire.temporal._activities import RunActivities
from toolwire.temporal._contracts import RELAY_QUERY
from toolwire.temporal._relay import StoreRelay
from toolwire.temporal._step import ContextFactory, StepOptions
from toolwire.temporal._workflow import RunWorkflow

# A worker learns of a cancellation only from the response to a heartbeat.
_MAX_HEARTBEAT_INTERVAL = timedelta(seconds=2)


class ToolwirePlugin(SimplePlugin):
    """Serves runners on a Temporal `Worker`, or replays their histories on a `Replayer`.

    Args:
        runners: By name. Each needs a `Store`, and all workers of a task queue need the same runners and database.
        context_factory: A sync or async function from a run's JSON `context` to what its tools and hooks receive.
            It is called once in each activity.
        rounds_per_activity: An activity ends after this many rounds.
        seconds_per_activity: An activity also ends with the first round that ends after this many seconds.
        cache_size: How many conversations this worker keeps in memory between activities.
    """

    def __init__(
        self,
        runners: Mapping[str, Runner[Any]],
        *,
        context_factory: ContextFactory | None = None,
        rounds_per_activity: int = 10,
        seconds_per_activity: float = 60.0,
        cache_size: int = 256,
    ) -> None:
        _validate_runners(runners)
        is_valid = context_factory is None or callable(context_factory)
        validate_option("context_factory", context_factory, is_valid, "a function that takes the JSON context")
        is_valid = type(rounds_per_activity) is int and rounds_per_activity > 0
        validate_option("rounds_per_activity", rounds_per_activity, is_valid, "a positive int")
        is_valid = isinstance(seconds_per_activity, int | float) and seconds_per_activity > 0
        validate_option("seconds_per_activity", seconds_per_activity, is_valid, "a positive number")
        validate_option("cache_size", cache_size, type(cache_size) is int and cache_size >= 0, "a non-negative int")
        runners = dict(runners)
        options = StepOptions(rounds_per_activity, seconds_per_activity, context_factory)
        activities = RunActivities(runners, options, cache_size)
        super().__init__(
            "toolwire",
            activities=[activities.advance_run, activities.cancel_run],
            workflows=[RunWorkflow],
            interceptors=[_RelayInterceptor(StoreRelay(runners))],
            workflow_runner=_configure_sandbox,
        )

    def configure_worker(self, config: WorkerConfig) -> WorkerConfig:
        """Register the workflow and its activities. Temporal calls this."""
        interval = config.get("max_heartbeat_throttle_interval", _MAX_HEARTBEAT_INTERVAL)
        config["max_heartbeat_throttle_interval"] = min(interval, _MAX_HEARTBEAT_INTERVAL)
        return super().configure_worker(config)


class _RelayInterceptor(Interceptor):
    """Makes the relay callable from inside the workflow sandbox."""

    def __init__(self, relay: StoreRelay) -> None:
        self._relay = relay

    def workflow_interceptor_class(self, input: WorkflowInterceptorClassInput) -> None:
        input.unsafe_extern_functions[RELAY_QUERY] = self._relay.respond


def _configure_sandbox(runner: WorkflowRunner | None) -> WorkflowRunner:
    """Keep the sandbox, but do not import toolwire again for each workflow."""
    runner = runner or SandboxedWorkflowRunner()
    if not isinstance(runner, SandboxedWorkflowRunner):
        return runner
    return replace(runner, restrictions=runner.restrictions.with_passthrough_modules("toolwire"))


def _validate_runners(runners: object) -> None:
    validate_option("runners", runners, isinstance(runners, Mapping), 'a dict, as in {"shop": runner}')
    assert isinstance(runners, Mapping)
    for name, runner in runners.items():
        validate_option("A key of runners", name, isinstance(name, str), "a str")
        validate_option(f"runners[{name!r}]", runner, isinstance(runner, Runner), "a Runner")
        if not isinstance(runner.get_services().store, Store):
            raise ConfigError(f"runners[{name!r}] has no store. Create it with Runner(..., store=Store(url)).")
