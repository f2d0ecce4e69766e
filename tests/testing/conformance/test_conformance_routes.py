"""Every built-in route satisfies every rule. The default run has a sample of routes and modes; `-m full` has all."""

from importlib import import_module

import pytest

from toolwire import Model
from toolwire.testing import Conformance
from toolwire_adapters.providers import PROVIDERS

MODEL_NAMES = {
    "openai-functions": "gpt-5.4",
    "vllm": "Qwen/Qwen3-8B",
    "ollama": "qwen3:8b",
    "llamacpp": "local",
    "compatible": "local",
    "azure": "gpt-6.2-sol",
}
ENVIRONMENT = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_OFFLINE_MODE": "true",
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_REGION": "us-east-1",
    "CLOUD_ML_REGION": "global",
    "ANTHROPIC_VERTEX_PROJECT_ID": "project",
}


def create_http_route(spec, path=None):
    def make_model(simulator):
        url = simulator.base_url(spec) if path is None else simulator.url + path
        return Model(spec, base_url=url, api_key="dummy")

    return make_model


def create_sdk_route(spec, client, path="", **credentials):
    def make_model(simulator):
        package, class_name = client.split(".")
        options = credentials or {"api_key": "dummy"}
        return Model(spec, client=getattr(import_module(package), class_name)(base_url=simulator.url + path, **options))

    return make_model


AWS_CREDENTIALS = {"aws_access_key": "dummy", "aws_secret_key": "dummy"}
ROUTES = {
    **{
        provider.name: create_http_route(
            f"{provider.name}:{MODEL_NAMES.get(provider.name, '')}", "" if provider.name == "bedrock" else None
        )
        for provider in PROVIDERS
        if provider.name != "litellm"
    },
    "anthropic-haiku": create_http_route("anthropic:claude-haiku-4-5"),
    "google-gemini-2.5": create_http_route("google:gemini-2.5-pro"),
    "converse-nova": create_http_route("bedrock-converse:us.amazon.nova-2-lite-v1:0"),
    "converse-llama": create_http_route("bedrock-converse:us.meta.llama4-maverick-17b-instruct-v1:0"),
    "Anthropic": create_sdk_route("anthropic", "anthropic.Anthropic"),
    "AsyncAnthropic": create_sdk_route("anthropic", "anthropic.AsyncAnthropic"),
    "AsyncAnthropicBedrock": create_sdk_route("bedrock", "anthropic.AsyncAnthropicBedrock", **AWS_CREDENTIALS),
    "OpenAI": create_sdk_route("openai", "openai.OpenAI", "/v1"),
    "AsyncOpenAI": create_sdk_route("openai", "openai.AsyncOpenAI", "/v1"),
    "OpenAI-chat": create_sdk_route("openai-chat", "openai.OpenAI", "/v1"),
    "litellm-anthropic": create_http_route("litellm:anthropic/claude-sonnet-5-6", ""),
    # LiteLLM selects the Responses API for these models automatically only with OpenAI's own base URL.
    "litellm-openai": create_http_route("litellm:openai/responses/gpt-6.2-sol"),
    "litellm-openai-chat": create_http_route("litellm:openai/gpt-5.4"),
}
DEFAULT_MODES_BY_ROUTE = {
    **dict.fromkeys(("anthropic", "openai", "openai-chat"), Conformance.modes),
    "openai-functions": ["sync", "async-stream"],
    "google": ["sync", "async-stream"],
    "bedrock-converse": ["async", "sync-stream"],
    "gemini": ["sync-stream"],
    "deepseek": ["async-stream"],
    "mistral": ["sync"],
    "Anthropic": ["sync"],
    "AsyncOpenAI": ["async-stream"],
    "bedrock": ["sync-stream"],
}
GRID = [
    pytest.param(name, mode, marks=() if mode in DEFAULT_MODES_BY_ROUTE.get(name, ()) else pytest.mark.full)
    for name in ROUTES
    for mode in Conformance.modes
]


@pytest.mark.parametrize("rule", Conformance.rules)
@pytest.mark.parametrize(("name", "mode"), GRID)
def test_route_satisfies_rule(name, mode, rule, monkeypatch):
    for variable, value in ENVIRONMENT.items():
        monkeypatch.setenv(variable, value)
    suite = Conformance()
    suite.make_model = ROUTES[name]
    suite.check(rule, mode)
