"""An agent of the OpenAI Agents SDK, with tracing off."""

import asyncio

from agents import Agent, ModelSettings, OpenAIChatCompletionsModel, OpenAIResponsesModel, Runner, function_tool
from openai import AsyncOpenAI
from workloads import API_KEY, MODELS, ToolFunction

from contenders import get_base_url

MAX_TURNS = 50  # The default of 10 is too low for the `long` workload.


class OpenAIAgents:
    is_thread_safe = False  # `run_sync` uses an event loop for each thread, and an async client belongs to one.

    def __init__(self, dialect: str, url: str, tools: list[ToolFunction]) -> None:
        client = AsyncOpenAI(base_url=get_base_url(dialect, url), api_key=API_KEY)
        if dialect == "responses":
            model = OpenAIResponsesModel(MODELS[dialect], client)
            settings = ModelSettings()
        else:
            model = OpenAIChatCompletionsModel(MODELS[dialect], client)
            settings = ModelSettings(reasoning={"effort": "none"})
        self.agent = Agent(
            name="weather", model=model, model_settings=settings, tools=[function_tool(tool) for tool in tools]
        )
        self.loop = asyncio.Runner()

    def run(self, prompt: str) -> str:
        return Runner.run_sync(self.agent, prompt, max_turns=MAX_TURNS).final_output

    async def arun(self, prompt: str) -> str:
        return (await Runner.run(self.agent, prompt, max_turns=MAX_TURNS)).final_output

    def stream(self, prompt: str) -> list[str]:
        async def collect_deltas() -> list[str]:
            return [
                event.data.delta
                async for event in Runner.run_streamed(self.agent, prompt).stream_events()
                if event.type == "raw_response_event"
                and event.data.type == "response.output_text.delta"
                and event.data.delta
            ]

        return self.loop.run(collect_deltas())
