"""A Pydantic AI agent."""

import asyncio

from pydantic_ai import Agent
from pydantic_ai.models import create_async_httpx2_client
from workloads import API_KEY, MODELS, ToolFunction
lazy from pydantic_ai.models.anthropic import AnthropicModel
lazy from pydantic_ai.models.bedrock import BedrockConverseModel
lazy from pydantic_ai.models.google import GoogleModel
lazy from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
lazy from pydantic_ai.providers.anthropic import AnthropicProvider
lazy from pydantic_ai.providers.bedrock import BedrockProvider
lazy from pydantic_ai.providers.google import GoogleProvider
lazy from pydantic_ai.providers.openai import OpenAIProvider

from contenders import get_base_url
lazy from contenders.sdk import create_bedrock_client


def create_model(dialect: str, url: str):
    name = MODELS[dialect]
    options = {"base_url": get_base_url(dialect, url), "api_key": API_KEY}
    match dialect:
        case "messages":
            # With its larger default max_tokens it streams every reply internally, which costs more.
            return AnthropicModel(name, provider=AnthropicProvider(**options), settings={"max_tokens": 4096})
        case "responses":
            return OpenAIResponsesModel(name, provider=OpenAIProvider(**options))
        case "chat":
            settings = {"openai_reasoning_effort": "none"}
            return OpenAIChatModel(name, provider=OpenAIProvider(**options), settings=settings)
        case "gemini":
            # With 300 handshakes at once its 5 s connect timeout can expire, and this provider does not retry.
            http_client = create_async_httpx2_client(timeout=600)
            return GoogleModel(name, provider=GoogleProvider(**options, http_client=http_client))
        case _:
            return BedrockConverseModel(name, provider=BedrockProvider(bedrock_client=create_bedrock_client(url)))


class PydanticAI:
    is_thread_safe = False  # `run_sync` uses an event loop for each thread, and an async client belongs to one.

    def __init__(self, dialect: str, url: str, tools: list[ToolFunction]) -> None:
        # Without a name, an agent searches its caller's frame for one.
        self.agent = Agent(create_model(dialect, url), name="weather", tools=tools)
        self.loop = asyncio.Runner()

    def run(self, prompt: str) -> str:
        return self.agent.run_sync(prompt).output

    async def arun(self, prompt: str) -> str:
        return (await self.agent.run(prompt)).output

    def stream(self, prompt: str) -> list[str]:
        # The async form is cheaper: the sync wrapper enters the event loop for each delta.
        async def collect_deltas() -> list[str]:
            async with self.agent.run_stream(prompt) as result:
                return [text async for text in result.stream_text(delta=True, debounce_by=None)]

        return self.loop.run(collect_deltas())
