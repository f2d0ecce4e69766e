"""The manual loop on each vendor's SDK: anthropic, openai, google-genai and boto3."""

import sys
from functools import cached_property, partial
from importlib import import_module
from operator import attrgetter
lazy import asyncio
lazy import threading
lazy from concurrent.futures import ThreadPoolExecutor

from workloads import API_KEY, MAX_CONCURRENCY, MODELS, ToolFunction
lazy import boto3
lazy from botocore.config import Config
lazy from google import genai

from contenders import get_base_url
from contenders.manual_loop import ManualLoop

# The package, the sync client class and the method.
STAINLESS_CLIENTS = {
    "messages": ("anthropic", "Anthropic", "messages.create"),
    "responses": ("openai", "OpenAI", "responses.create"),
    "chat": ("openai", "OpenAI", "chat.completions.create"),
}


class StainlessLoop(ManualLoop):
    """On anthropic or openai, which one generator produces. It creates only the client that the workload uses."""

    def __init__(self, dialect: str, url: str, tools: list[ToolFunction], use_aiohttp: bool) -> None:
        super().__init__(dialect, tools)
        package_name, self.client_name, self.method_name = STAINLESS_CLIENTS[dialect]
        self.package = import_module(package_name)
        self.base_url = get_base_url(dialect, url)
        self.use_aiohttp = use_aiohttp
        self.client_lock = threading.Lock()

    def create_client_method(self, client_name: str, **options):
        client = getattr(self.package, client_name)(base_url=self.base_url, api_key=API_KEY, **options)
        return attrgetter(self.method_name)(client)

    @cached_property
    def send(self):
        # cached_property has no lock, and a client for each thread would inflate the peak memory.
        with self.client_lock:
            if "send" not in vars(self):
                self.send = self.create_client_method(self.client_name)
            return self.send

    @cached_property
    def asend(self):
        options = {"http_client": self.package.DefaultAioHttpClient()} if self.use_aiohttp else {}
        return self.create_client_method(f"Async{self.client_name}", **options)


class GenAILoop(ManualLoop):
    def __init__(self, dialect: str, url: str, tools: list[ToolFunction], use_aiohttp: bool) -> None:
        super().__init__(dialect, tools)
        # google-genai imports these if they are installed. Here they are installed only because other peers need them.
        for package_name in ("mcp", "PIL") if use_aiohttp else ("mcp", "PIL", "aiohttp"):
            sys.modules[package_name] = None
        self.client = genai.Client(api_key=API_KEY, http_options={"base_url": url})
        config = genai.types.GenerateContentConfig(**self.options, automatic_function_calling={"disable": True})
        self.options = {"model": MODELS[dialect], "config": config}
        self.send = self.client.models.generate_content
        self.asend = self.client.aio.models.generate_content
        self.open_stream = self.client.models.generate_content_stream


def create_bedrock_client(url: str):
    """Create a client that uses the bearer token in the environment, and never discards a connection."""
    config = Config(max_pool_connections=MAX_CONCURRENCY)
    if url.startswith("https:"):
        return boto3.client("bedrock-runtime", endpoint_url=url, config=config)
    # botocore refuses to send a bearer token over plain HTTP, so the requests are signed.
    config = config.merge(Config(signature_version="v4"))
    credentials = {"aws_access_key_id": API_KEY, "aws_secret_access_key": API_KEY}
    return boto3.client("bedrock-runtime", endpoint_url=url, config=config, **credentials)


class Boto3Loop(ManualLoop):
    def __init__(self, dialect: str, url: str, tools: list[ToolFunction], use_aiohttp: bool) -> None:
        super().__init__(dialect, tools)
        self.options["modelId"] = MODELS[dialect]
        self.client = create_bedrock_client(url)
        self.send = self.client.converse
        self.executor = ThreadPoolExecutor(MAX_CONCURRENCY)

    async def asend(self, **request):
        """boto3 has no async client, so each request in progress takes a thread."""
        return await asyncio.get_running_loop().run_in_executor(self.executor, partial(self.send, **request))

    def open_stream(self, **request):
        return self.client.converse_stream(**request)["stream"]


def create_sdk_loop(dialect: str, url: str, tools: list[ToolFunction], use_aiohttp: bool = False) -> ManualLoop:
    loop_class = {"gemini": GenAILoop, "converse": Boto3Loop}.get(dialect, StainlessLoop)
    return loop_class(dialect, url, tools, use_aiohttp)


# The transport that the SDKs recommend for high concurrency.
create_aiohttp_sdk_loop = partial(create_sdk_loop, use_aiohttp=True)
