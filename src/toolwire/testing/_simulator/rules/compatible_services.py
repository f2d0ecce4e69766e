"""The rules that other vendors' services add to Chat Completions. The model's name identifies the service."""

import re

from .. import models
from ..received import Received
from ..rejection import reject_if
from ..wire import Json
from . import converse, gemini, gemini_history

_BEDROCK_MODEL_PATTERN = r"([a-z-]+\.)?(amazon|anthropic|cohere|deepseek|meta|mistral|openai|qwen|writer)\."
_HOSTED_GPT_OSS_PATTERN = r"(openai/)?gpt-oss-\d+b"  # Its names on Groq and Cerebras.


def check_request(request: Received, allow_foreign_signatures: bool) -> None:
    """Apply the rules of the service that hosts the request's model."""
    vendor = models.find_vendor(request.model)
    if vendor == "gemini":
        for name in request.tools:
            gemini.check_function_name(name, "tools.function_declarations.name")
        _check_gemini_signatures(request.body["messages"], allow_foreign_signatures)
    elif vendor == "deepseek":
        _check_deepseek_limits(request)
    elif re.match(_BEDROCK_MODEL_PATTERN, request.model):
        _check_bedrock_descriptions(request.body)
    elif re.fullmatch(_HOSTED_GPT_OSS_PATTERN, request.model):
        _check_gpt_oss_limits(request)
    elif request.model.startswith("grok-"):
        message = "The image is not a valid JPG, PNG, WebP, or ICO image."
        reject_if("image/gif" in request.media, "media-type", message)


def _check_bedrock_descriptions(body: Json) -> None:
    """A gateway copies each description into a Converse request."""
    for index, tool in enumerate(body.get("tools") or []):
        description = tool.get("function", {}).get("description")
        converse.check_description(description, f"toolConfig.tools.{index}.toolSpec.description")


def _check_gpt_oss_limits(request: Received) -> None:
    effort = request.body.get("reasoning_effort")
    message = f"`reasoning_effort` must be one of `low`, `medium`, or `high`; got {effort!r}."
    reject_if(effort not in (None, "low", "medium", "high"), "effort", message)
    reject_if(request.media, "media-type", f"The model {request.model} accepts only text.")


def _check_gemini_signatures(messages: list[Json], allow_foreign_signatures: bool) -> None:
    """Only the calls after the last user message are checked."""
    last_user_index = max((index for index, message in enumerate(messages) if message["role"] == "user"), default=0)
    for message in messages[last_user_index:]:
        if calls := message.get("tool_calls"):
            signature = calls[0].get("extra_content", {}).get("google", {}).get("thought_signature")
            gemini_history.check_call_signature(signature, "gemini-api", allow_foreign_signatures)


def _check_deepseek_limits(request: Received) -> None:
    body = request.body
    has_output_schema = (body.get("response_format") or {}).get("type") == "json_schema"
    reject_if(has_output_schema, "output-format", "This response_format type is unavailable now")
    is_thinking_disabled = (body.get("thinking") or {}).get("type") == "disabled"
    if is_thinking_disabled or body.get("reasoning_effort") == "none" or request.model == "deepseek-chat":
        return
    is_forced = body.get("tool_choice") not in (None, "auto", "none")
    reject_if(is_forced, "forced-choice", "Thinking mode does not support this tool_choice")
    for message in body["messages"]:
        lacks_reasoning = message.get("tool_calls") and message.get("reasoning_content") is None
        error_message = "The `reasoning_content` in the thinking mode must be passed back to the API."
        reject_if(lacks_reasoning, "reasoning-content", error_message)
