"""What a user writes without a framework: a literal schema, and a loop that validates nothing."""

import json
from collections.abc import Callable
from typing import NamedTuple

from workloads import MODELS, PARAMETER_DESCRIPTIONS, TOOL_DESCRIPTION, ToolFunction

SCHEMA = {
    "type": "object",
    "properties": {
        "city": {"type": "string", "description": PARAMETER_DESCRIPTIONS["city"]},
        "days": {"type": "integer", "description": PARAMETER_DESCRIPTIONS["days"]},
        "unit": {"type": "string", "enum": ["celsius", "fahrenheit"], "description": PARAMETER_DESCRIPTIONS["unit"]},
    },
    "required": ["city", "days"],
}
HISTORY_KEYS = {
    "messages": "messages",
    "responses": "input",
    "chat": "messages",
    "gemini": "contents",
    "converse": "messages",
}

type Tools = dict[str, ToolFunction]


def create_request_options(dialect: str, tools: list[ToolFunction]) -> dict:
    """Return a request body without its history."""
    definitions = [{"name": tool.__name__, "description": TOOL_DESCRIPTION} for tool in tools]
    match dialect:
        case "messages":
            encoded = [definition | {"input_schema": SCHEMA} for definition in definitions]
            return {"model": MODELS[dialect], "max_tokens": 4096, "tools": encoded}
        case "responses":
            fields = {"type": "function", "parameters": SCHEMA, "strict": False}
            encoded = [definition | fields for definition in definitions]
            return {"model": MODELS[dialect], "store": False, "tools": encoded}
        case "chat":
            functions = [definition | {"parameters": SCHEMA} for definition in definitions]
            encoded = [{"type": "function", "function": function} for function in functions]
            return {"model": MODELS[dialect], "reasoning_effort": "none", "tools": encoded}
        case "gemini":
            encoded = [definition | {"parametersJsonSchema": SCHEMA} for definition in definitions]
            return {"tools": [{"functionDeclarations": encoded}]}
        case _:
            encoded = [{"toolSpec": definition | {"inputSchema": {"json": SCHEMA}}} for definition in definitions]
            return {"toolConfig": {"tools": encoded}}


def create_user_message(dialect: str, prompt: str) -> dict:
    if dialect == "gemini":
        return {"role": "user", "parts": [{"text": prompt}]}
    return {"role": "user", "content": [{"text": prompt}] if dialect == "converse" else prompt}


# Each handler runs a response's calls and extends the history, or returns the final text.
# Replies go back in the form that measured fastest: dicts for anthropic, the SDK's own objects for openai.


def handle_messages_response(response, history: list, tools: Tools) -> str | None:
    if response.stop_reason != "tool_use":
        return "".join(block.text for block in response.content if block.type == "text")
    results = [
        {"type": "tool_result", "tool_use_id": block.id, "content": tools[block.name](**block.input)}
        for block in response.content
        if block.type == "tool_use"
    ]
    content = [block.model_dump(exclude_none=True) for block in response.content]
    history.append({"role": "assistant", "content": content})
    history.append({"role": "user", "content": results})
    return None


def handle_responses_response(response, history: list, tools: Tools) -> str | None:
    calls = [item for item in response.output if item.type == "function_call"]
    if not calls:
        return response.output_text
    history.extend(response.output)
    for call in calls:
        output = tools[call.name](**json.loads(call.arguments))
        history.append({"type": "function_call_output", "call_id": call.call_id, "output": output})
    return None


def handle_chat_response(response, history: list, tools: Tools) -> str | None:
    message = response.choices[0].message
    if not message.tool_calls:
        return message.content
    history.append(message)
    for call in message.tool_calls:
        content = tools[call.function.name](**json.loads(call.function.arguments))
        history.append({"role": "tool", "tool_call_id": call.id, "content": content})
    return None


def handle_gemini_response(response, history: list, tools: Tools) -> str | None:
    calls = response.function_calls
    if not calls:
        return response.text
    content = response.candidates[0].content
    results = [
        {"id": call.id, "name": call.name, "response": {"output": tools[call.name](**call.args)}} for call in calls
    ]
    history.append(content)
    # A Content object, like the reply: the SDK would validate a dict again in every round.
    history.append(type(content)(role="user", parts=[{"function_response": result} for result in results]))
    return None


def handle_converse_response(response: dict, history: list, tools: Tools) -> str | None:
    message = response["output"]["message"]
    if response["stopReason"] != "tool_use":
        return "".join(block.get("text", "") for block in message["content"])
    calls = [block["toolUse"] for block in message["content"] if "toolUse" in block]
    results = [
        {"toolUseId": call["toolUseId"], "content": [{"text": tools[call["name"]](**call["input"])}]} for call in calls
    ]
    history.append(message)
    history.append({"role": "user", "content": [{"toolResult": result} for result in results]})
    return None


class ResponseReader(NamedTuple):
    handle_response: Callable[[object, list, Tools], str | None]
    extract_delta: Callable[[object], object]  # Returns the text of a stream event, or a falsy value.


RESPONSE_READERS = {
    "messages": ResponseReader(
        handle_messages_response,
        lambda event: event.type == "content_block_delta" and event.delta.type == "text_delta" and event.delta.text,
    ),
    "responses": ResponseReader(
        handle_responses_response, lambda event: event.type == "response.output_text.delta" and event.delta
    ),
    "chat": ResponseReader(handle_chat_response, lambda event: event.choices and event.choices[0].delta.content),
    # `event.text` is slower, because it dumps each part.
    "gemini": ResponseReader(handle_gemini_response, lambda event: event.candidates[0].content.parts[0].text),
    "converse": ResponseReader(
        handle_converse_response,
        lambda event: "contentBlockDelta" in event and event["contentBlockDelta"]["delta"].get("text"),
    ),
}


class ManualLoop:
    """The loop. A subclass provides `send` and `asend`, which take the request as keyword arguments."""

    def __init__(self, dialect: str, tools: list[ToolFunction]) -> None:
        self.dialect = dialect
        self.options = create_request_options(dialect, tools)
        self.tools = {tool.__name__: tool for tool in tools}
        self.history_key = HISTORY_KEYS[dialect]
        self.reader = RESPONSE_READERS[dialect]

    def create_request(self, prompt: str) -> dict:
        return {**self.options, self.history_key: [create_user_message(self.dialect, prompt)]}

    def open_stream(self, **request):
        return self.send(**request, stream=True)

    def run(self, prompt: str) -> str:
        request = self.create_request(prompt)
        text = None
        while text is None:
            text = self.reader.handle_response(self.send(**request), request[self.history_key], self.tools)
        return text

    async def arun(self, prompt: str) -> str:
        # The tools block the event loop, which is cheaper than the threads that the frameworks use.
        request = self.create_request(prompt)
        text = None
        while text is None:
            text = self.reader.handle_response(await self.asend(**request), request[self.history_key], self.tools)
        return text

    def stream(self, prompt: str) -> list[str]:
        # Raw events are the cheapest form. The SDKs' stream helpers also rebuild the reply, as a real loop must.
        events = self.open_stream(**self.create_request(prompt))
        return [text for event in events if (text := self.reader.extract_delta(event))]
