"""The environment of one rule check: a model, its simulator, and the mode in which they are driven."""

import asyncio
from collections.abc import Callable
from typing import Any, cast

from toolwire import Conversation, Event, Model, Reply, Run, Runner, tool

from .._script import Call, Step
from .._simulator import Received, Simulator
from .assertions import assert_equal

MODES = ("sync", "async", "sync-stream", "async-stream")
PROMPT = "What is the weather?"
ANSWER = "It is clear today."


def create_weather_call(city: str = "Oslo", call_id: str | None = None) -> Call:
    return Call("get_weather", {"city": city}, call_id)


def create_weather_calls(*cities: str) -> list[Call]:
    return [create_weather_call(city) for city in cities]


class Harness:
    """Runs scripts through a model in one of `MODES`.

    Attributes:
        weather_tool: The tool that is offered unless a check passes `tools`.
        executed_cities: The `city` argument of each execution of `weather_tool`.
        events: Every event that has been streamed.
    """

    def __init__(self, simulator: Simulator, model: Model, mode: str) -> None:
        self.simulator = simulator
        self.requests = simulator.requests
        self.model = model
        self.endpoint = model.endpoints[0]
        self.endpoint.retries = 0  # A check of retries sets its own value.
        self.quirks = self.endpoint.quirks
        self.is_streaming = mode.endswith("stream")
        self.executed_cities: list[str] = []
        self.events: list[Event] = []
        # One event loop serves the whole check, because the connections of an async client belong to a loop.
        self._async_runner = asyncio.Runner() if mode.startswith("async") else None

        def get_weather(city: str) -> str:
            """Get the weather in a city."""
            self.executed_cities.append(city)
            return f"{city}: clear"

        self.weather_tool = tool(get_weather)

    def close(self) -> None:
        if self._async_runner:
            self._async_runner.close()

    @property
    def last_request(self) -> Received:
        return self.requests[-1]

    def run_script(
        self,
        *script: Step,
        prompt: Any = PROMPT,
        tools: Any = None,
        conversation: Conversation | None = None,
        context: object = None,
        decisions: Any = None,
        results: Any = None,
        **options: Any,
    ) -> Run[Any]:
        """Run a `Runner` with `options`, while the simulator responds with `script`."""
        self.simulator.script = script
        runner = Runner(self.model, [self.weather_tool] if tools is None else tools, **options)
        run_options = {"context": context, "decisions": decisions, "results": results}
        if self.is_streaming:
            stream = self._consume_stream(runner.stream, runner.astream, prompt, conversation, **run_options)
            return cast(Run[Any], stream.run)
        return cast(Run[Any], self._call_method(runner.run, runner.arun, prompt, conversation, **run_options))

    def request_reply(self, *script: Step, tools: Any = None, **settings: Any) -> Reply:
        """Request one reply from the `Model` with `settings`, while the simulator responds with `script`."""
        self.simulator.script = script
        tools = [self.weather_tool] if tools is None else tools
        if self.is_streaming:
            stream = self._consume_stream(self.model.stream, self.model.astream, PROMPT, tools, **settings)
            return cast(Reply, stream.reply)
        return cast(Reply, self._call_method(self.model.send, self.model.asend, PROMPT, tools, **settings))

    def detect_dialect(self) -> str:
        """Send one request, and return the dialect in which the simulator received it."""
        self.request_reply(ANSWER)
        return self.last_request.dialect

    def assert_calls_answered(self, *cities: str) -> None:
        """Assert that the last request has a call for each of `cities`, in order, each with its own result."""
        calls = self.last_request.calls
        expected_calls = [("get_weather", {"city": city}) for city in cities]
        assert_equal("replayed calls", [(call.name, call.arguments) for call in calls], expected_calls)
        expected_results = [(call.id, f"{city}: clear") for call, city in zip(calls, cities, strict=True)]
        assert_equal(
            "results", [(result.call_id, result.text) for result in self.last_request.results], expected_results
        )

    def _call_method(
        self, sync_method: Callable[..., Any], async_method: Callable[..., Any], *args: Any, **options: Any
    ) -> Any:
        if self._async_runner:
            return self._async_runner.run(async_method(*args, **options))
        return sync_method(*args, **options)

    def _consume_stream(
        self, sync_method: Callable[..., Any], async_method: Callable[..., Any], *args: Any, **options: Any
    ) -> Any:
        """Open a stream, append its events to `events`, and return the finished stream."""
        if self._async_runner:
            return self._async_runner.run(self._consume_async_stream(async_method(*args, **options)))
        with sync_method(*args, **options) as stream:
            self.events.extend(stream)
        return stream

    async def _consume_async_stream(self, stream: Any) -> Any:
        async with stream:
            async for event in stream:
                self.events.append(event)
        return stream
