"""The contenders, and the workloads and dialects that each supports.

A contender is created from `(dialect, url, tools)`. Given a prompt, its `run` and `arun` return the final text, and
its `stream` returns the text deltas. One that threads cannot share sets `is_thread_safe = False`. Imports that only
some dialects need are lazy, so a cold start pays only for its own.
"""

CONTENDERS = {
    "toolwire": "toolwire:Toolwire",
    "baseline": "toolwire:Toolwire",  # Another checkout, only with --baseline.
    "sdk": "sdk:create_sdk_loop",
    "sdk-aiohttp": "sdk:create_aiohttp_sdk_loop",
    "litellm": "litellm:LiteLLMLoop",
    "pydantic-ai": "pydantic_ai:PydanticAI",
    "langchain": "langchain:LangChain",
    "openai-agents": "openai_agents:OpenAIAgents",
    "floor": "floor:Floor",
}

# toolwire, its baseline, the fastest peers and the floor.
QUICK_CONTENDERS = ("toolwire", "baseline", "sdk", "sdk-aiohttp", "floor")

# By default the peers fetch price lists, check for updates, send traces or read the user's AWS configuration.
OFFLINE_ENVIRONMENT = {
    "AWS_BEARER_TOKEN_BEDROCK": "not-a-key",
    "AWS_CONFIG_FILE": "/dev/null",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_SHARED_CREDENTIALS_FILE": "/dev/null",
    "LANGSMITH_TRACING": "false",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_OFFLINE_MODE": "true",
    "LITELLM_MODE": "PRODUCTION",  # Do not read a .env file.
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "PYDANTIC_AI_NO_BANNER": "1",
    "PYDANTIC_AI_NO_VERSION_CHECK": "1",
}


def is_supported(contender_name: str, mode: str, dialect: str) -> bool:
    if contender_name == "sdk-aiohttp":
        return mode == "async" and dialect != "converse"
    if contender_name == "openai-agents":  # It reaches other vendors only through LiteLLM.
        return dialect in ("responses", "chat")
    return True


def get_base_url(dialect: str, url: str) -> str:
    """Return `url` in the form that the dialect's SDK takes."""
    return f"{url}/v1" if dialect in ("responses", "chat") else url
