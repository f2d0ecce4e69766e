"""A typed answer: requested by structured output where that works beside tools, and otherwise by a tool.

The tool is never forced, because the newest models refuse that. Valid JSON text is accepted in either case.
"""

import re
from typing import Any, TypedDict

from pydantic import PydanticUserError

from toolwire._errors import ConfigError, OutputError
from toolwire._json import Json, dump_text, loads
from toolwire._messages.calls import ToolCall
from toolwire._messages.messages import Prompt, Reply, ToolResult
from toolwire._models.endpoint import ModelEndpoint
from toolwire._models.request import ModelRequest
from toolwire._models.tool_encoding import adapt_tool_schema, encode_toolset
from toolwire._run.result import Answer
from toolwire._schema.validation import InvalidArgumentsError
from toolwire._tools.context import Context
from toolwire._tools.definition import Tool
from toolwire._tools.index import ToolIndex
from toolwire._tools.typed_arguments import TypedArguments

OUTPUT_TOOL_NAME = "final_answer"
_MAX_CORRECTIONS = 2
_TOOL_INSTRUCTIONS = f"When you have the answer, give it by calling {OUTPUT_TOOL_NAME}, alone, and not as text."
_CODE_FENCE = re.compile(r"\s*```\w*\n(.*)```\s*", re.DOTALL)
_THINK_BLOCK = re.compile(r"\s*<think>.*?</think>", re.DOTALL)  # Some servers leave reasoning in the text.


def _accept_answer(context: Context, answer: object) -> str:
    context.end_run()
    return "The answer was received."


class OutputSpec:
    """The type of a runner's answer. `tools` are the runner's, checked here for a name clash."""

    def __init__(self, output_type: Any, tools: ToolIndex) -> None:
        self._type = output_type
        try:
            self._arguments = TypedArguments(output_type, OUTPUT_TOOL_NAME)
            # Providers require an object with named properties at the root.
            self._is_wrapped = not self._arguments.schema.get("properties")
            if self._is_wrapped:
                self._arguments = TypedArguments(TypedDict("Answer", {"answer": output_type}), OUTPUT_TOOL_NAME)  # type: ignore[operator]
        except PydanticUserError as error:
            raise ConfigError(f"output must be a type that JSON can represent. {error.message}") from None
        self.format_instructions = f"Answer with JSON alone, following this schema: {dump_text(self._arguments.schema)}"
        self.tool = Tool.from_arguments(
            _accept_answer,
            self._arguments,
            parameter="answer",
            name=OUTPUT_TOOL_NAME,
            description="Give your final answer. This ends the conversation.",
            inline=True,
        )
        self._strict_tool = Tool(self.tool, strict=True)
        self._last_extension = (tools, ToolIndex([*tools, self.tool]))

    def configure_request(self, endpoint: ModelEndpoint, request: ModelRequest) -> tuple[ModelRequest, Json | None]:
        """Return the request with the output schema to send, or else with the output tool added."""
        if endpoint.quirks.structured_output:
            variants = adapt_tool_schema(self._strict_tool, endpoint.quirks)
            quota = encode_toolset(request.tools, endpoint, request.selection).strict_quota
            if variants.strict and not variants.original_property_names and quota.has_capacity(variants.strict_cost):
                return request, variants.strict.schema
        system = f"{request.system}\n\n{_TOOL_INSTRUCTIONS}" if request.system else _TOOL_INSTRUCTIONS
        return request._replace(tools=self._add_output_tool(request.tools), system=system), None

    def read_answer(
        self, reply: Reply, results: list[ToolResult], text: str | None, correction_count: int
    ) -> Answer | Prompt | ToolResult | None:
        """Return the answer; or the message that tells the model why it is invalid; or None if the model gave none."""
        output_calls = {call.id: call for call in reply.calls if call.name == OUTPUT_TOOL_NAME}
        final = next((result for result in results if result.final), None)
        if final and final.call_id not in output_calls:
            return Answer(final.text, self._parse_tool_result(final))
        if final and not any(result.is_error for result in results):
            call = output_calls[final.call_id]
            return Answer(dump_text(call.arguments), self._convert(call))
        correction: Prompt | ToolResult
        if final:
            problem = "Another call failed, so your answer was not accepted. Answer again with that in mind."
            correction = Prompt((problem,), is_generated=True)
        elif rejected := next((result for result in results if result.call_id in output_calls), None):
            problem = rejected.text
            correction = rejected
        elif text is None:
            return None
        else:
            try:
                return Answer(text, self._parse_text(text))
            except ValueError as error:
                problem = f"That answer is not valid:\n{error}"
                correction = Prompt((f"{problem}\n{self.format_instructions}",), is_generated=True)
        if correction_count >= _MAX_CORRECTIONS:
            raise OutputError(f"The model gave no valid answer in {correction_count + 1} tries. {problem}")
        return correction

    def _add_output_tool(self, tools: ToolIndex) -> ToolIndex:
        extension = self._last_extension
        if extension[0] is not tools:
            extension = self._last_extension = (tools, ToolIndex([*tools, self.tool]))
        return extension[1]

    def _convert(self, call: ToolCall) -> Any:
        value = self._arguments.convert(self.tool.coerce(call).arguments or {})
        return value["answer"] if self._is_wrapped else value

    def _parse_text(self, text: str) -> Any:
        if think_block := _THINK_BLOCK.match(text):
            text = text[think_block.end() :]
        fenced = _CODE_FENCE.fullmatch(text)
        try:
            value = loads(fenced[1] if fenced else text)
        except ValueError as error:
            raise InvalidArgumentsError([(["answer"], f"it is not JSON ({error})")]) from None
        if self._is_wrapped and not (isinstance(value, dict) and value.keys() == {"answer"}):
            value = {"answer": value}
        call = ToolCall.parse("", OUTPUT_TOOL_NAME, value) if isinstance(value, dict) else None
        if call is None or call.problem:
            raise InvalidArgumentsError([(["answer"], "it is not a valid JSON object")])
        return self._convert(call)

    def _parse_tool_result(self, result: ToolResult) -> Any:
        if type(result.value) is self._type:
            return result.value
        try:
            return self._parse_text(dump_text(result.value) if isinstance(result.value, str) else result.text)
        except ValueError as error:
            raise OutputError(f"A tool ended the run with a result that is not of the output type:\n{error}") from None
