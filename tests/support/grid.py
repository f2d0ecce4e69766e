"""The parameters that most tests run over: dialects, transports and drivers."""

import asyncio

import pytest

from toolwire import Conversation, Model, Runner, ToolwireError
from toolwire.testing import Simulator

DIALECTS = ["anthropic", "openai", "openai-chat", "openai-functions"]
DRIVERS = ["run", "arun", "stream", "astream"]
KEY = "sk-dummy-0123456789abcdef"
RETRY_IMMEDIATELY = {"retry-after-ms": "1"}


def full(*values):
    return [pytest.param(value, marks=pytest.mark.full) for value in values]


DRIVER_PARAMS = ["run", "astream", *full("arun", "stream")]
ROUTES = [
    *DIALECTS,
    *full(*(f"{provider}+{client}" for provider in DIALECTS for client in ("sdk", "async-sdk"))),
    *full("bedrock", "bedrock+async-sdk", "vertex", "azure"),
    *full("litellm:anthropic/claude-sonnet-5-6", "litellm:openai/gpt-4.1"),
]


def create_model(route, simulator, **options):
    provider, _, client = route.partition("+")
    spec = f"{provider}:simulated" if provider == "openai-functions" else provider
    has_no_version_path = provider in ("anthropic", "bedrock", "azure") or "anthropic/" in provider
    url = simulator.url if has_no_version_path else f"{simulator.url}/v1"
    if not client:
        return Model("azure:gpt-6.2-sol" if spec == "azure" else spec, base_url=url, api_key=KEY, **options)
    import anthropic
    import openai

    if provider == "bedrock":
        return Model(spec, client=anthropic.AsyncAnthropicBedrock(base_url=url, api_key=KEY), **options)
    classes = (
        (anthropic.Anthropic, anthropic.AsyncAnthropic) if has_no_version_path else (openai.OpenAI, openai.AsyncOpenAI)
    )
    return Model(spec, client=classes[client == "async-sdk"](base_url=url, api_key=KEY), **options)


def assert_conversation_portable(conversation):
    """The conversation saves, loads, and is accepted in every dialect."""
    saved = conversation.to_json()
    assert Conversation.from_json(saved) == conversation
    with Simulator(lambda request: "Fine.") as simulator:
        for provider in DIALECTS:
            assert simulator.model(provider, retries=0).send(Conversation.from_json(saved)).text == "Fine."


class App:
    """One combination of route and driver, connected to the simulator."""

    def __init__(self, simulator, route, driver, store=None):
        self.simulator = simulator
        self.route = route
        self.driver = driver
        self.store = store
        self.events = []
        self.conversations = []
        self.streams = driver.endswith("stream")
        self.is_async = driver.startswith("a")
        self.is_legacy = route.startswith("openai-functions")
        self.is_litellm = route.startswith("litellm")
        self.speaks_messages = route.startswith(("anthropic", "bedrock", "vertex", "litellm:anthropic"))
        self.loop = asyncio.Runner()

    def model(self, **options):
        return create_model(self.route, self.simulator, **options)

    def runner(self, *tools, **options):
        return Runner(options.pop("model", None) or self.model(), tools, **{"store": self.store, **options})

    def reload(self, conversation):
        """Return the conversation as another process would load it."""
        return self.store.load(conversation.id) if self.store else Conversation.from_json(conversation.to_json())

    def play(self, script, *tools, prompt="Go.", **options):
        self.simulator.script = script
        return self.drive(self.runner(*tools, **options), prompt)

    def drive(self, runner, *args, **options):
        try:
            if self.is_async:
                run = self.loop.run(self._adrive(runner, args, options))
            elif self.streams:
                with runner.stream(*args, **options) as events:
                    self.events.extend(events)
                run = events.run
            else:
                run = runner.run(*args, **options)
        except ToolwireError as error:
            if error.conversation and error.conversation.messages:
                self.conversations.append(error.conversation)
            raise
        self.conversations.append(run.conversation)
        return run

    async def _adrive(self, runner, args, options):
        if not self.streams:
            return await runner.arun(*args, **options)
        async with runner.astream(*args, **options) as events:
            async for event in events:
                self.events.append(event)
        return events.run

    @property
    def sent(self):
        """The texts of the results in the latest request."""
        return [result.text for result in self.simulator.requests[-1].results]
