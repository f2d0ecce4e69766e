"""A LangChain agent."""

from langchain.agents import create_agent
from workloads import API_KEY, MODELS, ToolFunction
lazy from langchain_anthropic import ChatAnthropic
lazy from langchain_aws import ChatBedrockConverse
lazy from langchain_google_genai import ChatGoogleGenerativeAI
lazy from langchain_openai import ChatOpenAI

from contenders import get_base_url
lazy from contenders.sdk import create_bedrock_client


def create_model(dialect: str, url: str):
    options = {"model": MODELS[dialect], "base_url": get_base_url(dialect, url), "api_key": API_KEY}
    match dialect:
        case "messages":
            return ChatAnthropic(**options, max_tokens=4096)
        case "responses":
            return ChatOpenAI(**options, use_responses_api=True)
        case "chat":
            return ChatOpenAI(**options, use_responses_api=False, reasoning_effort="none")
        case "gemini":
            return ChatGoogleGenerativeAI(**options)
        case _:
            return ChatBedrockConverse(model=MODELS[dialect], base_url=url, client=create_bedrock_client(url))


class LangChain:
    def __init__(self, dialect: str, url: str, tools: list[ToolFunction]) -> None:
        self.agent = create_agent(create_model(dialect, url), tools)

    def run(self, prompt: str) -> str:
        return self.agent.invoke({"messages": prompt})["messages"][-1].text

    async def arun(self, prompt: str) -> str:
        return (await self.agent.ainvoke({"messages": prompt}))["messages"][-1].text

    def stream(self, prompt: str) -> list[str]:
        chunks = self.agent.stream({"messages": prompt}, stream_mode="messages")
        return [text for chunk, _ in chunks if (text := chunk.text)]
