"""The manual loop on LiteLLM, which keeps its own cache of clients."""

import litellm
from workloads import API_KEY, MODELS, ToolFunction

from contenders import get_base_url
from contenders.manual_loop import ManualLoop

MODEL_PREFIXES = {
    "messages": "anthropic",
    "responses": "openai",
    "chat": "openai",
    "gemini": "gemini",
    "converse": "bedrock/converse",
}


class LiteLLMLoop(ManualLoop):
    def __init__(self, dialect: str, url: str, tools: list[ToolFunction]) -> None:
        # `completion` also reaches Responses, but by translating to and from `responses`.
        if dialect == "responses":
            super().__init__("responses", tools)
            self.send = litellm.responses
            self.asend = litellm.aresponses
        else:
            super().__init__("chat", tools)
            self.send = litellm.completion
            self.asend = litellm.acompletion
        if dialect != "chat":
            self.options.pop("reasoning_effort", None)
        model = f"{MODEL_PREFIXES[dialect]}/{MODELS[dialect]}"
        self.options |= {"model": model, "api_base": get_base_url(dialect, url), "api_key": API_KEY}
