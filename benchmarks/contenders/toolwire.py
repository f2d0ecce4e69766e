"""toolwire, with default settings."""

from workloads import API_KEY, MODELS, ToolFunction

from contenders import get_base_url
from toolwire import Model, Runner
lazy from toolwire import TextDelta

PROVIDERS = {
    "messages": "anthropic",
    "responses": "openai",
    "chat": "openai-chat",
    "gemini": "google",
    "converse": "bedrock-converse",
}


class Toolwire:
    def __init__(self, dialect: str, url: str, tools: list[ToolFunction]) -> None:
        spec = f"{PROVIDERS[dialect]}:{MODELS[dialect]}"
        self.runner = Runner(Model(spec, base_url=get_base_url(dialect, url), api_key=API_KEY), tools)

    def run(self, prompt: str) -> str:
        return self.runner.run(prompt).text

    async def arun(self, prompt: str) -> str:
        return (await self.runner.arun(prompt)).text

    def stream(self, prompt: str) -> list[str]:
        with self.runner.stream(prompt) as events:
            return [event.text for event in events if isinstance(event, TextDelta)]
