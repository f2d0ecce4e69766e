"""`toolwire convert`: encodes tools or a conversation in another format, and reports each change."""

from collections import Counter
from dataclasses import replace
from typing import Any

import click

from toolwire import ConfigError, Conversation, Model, Prompt, Tool
from toolwire._cli import sources
from toolwire._cli.conversation_files import parse_conversation
from toolwire._cli.conversion_notes import describe_history_changes
from toolwire._cli.exit_codes import ExitCode
from toolwire._cli.files import read_json
from toolwire._cli.terminal import format_count, print_note, write_json
from toolwire._files import is_toolwire_format
from toolwire._json import dump_text, loads
from toolwire._models.attachments import validate_prompt_is_sendable
from toolwire._models.endpoint import ModelEndpoint
from toolwire._models.history_encoding import CONTINUE_PROMPT
from toolwire._models.request import ModelRequest, PreparedRequest, prepare_request
from toolwire._models.tool_encoding import EncodedToolset
from toolwire._providers.registry import parse_spec
from toolwire._tools.index import ToolIndex
from toolwire.lint._tool_building import build_tool
lazy from toolwire._providers.registry import documents


@click.command("convert", epilog=sources.HELP)
@click.argument("source")
@click.option(
    "--to", "target", required=True, metavar="TARGET", help="A provider, provider:model, a dialect, mcp or toolwire."
)
@click.option("--from", "origin", metavar="PROVIDER", help="The provider of a vendor history. Default: detected.")
@click.option("--tools-only", is_flag=True, help="Convert only the tools of a request body.")
@click.option("--json", "as_json", is_flag=True, help='Print {"result": ..., "notes": [...]}.')
def convert_source(source: str, target: str, origin: str | None, tools_only: bool, as_json: bool) -> ExitCode:
    """Convert tools or a conversation to another provider's format.

    SOURCE is a source of tools, or a conversation: toolwire's JSON, a vendor's list of messages or a request
    body. The result goes to standard output, and a note for each change to standard error. The dialects are
    messages, responses, chat, functions, generateContent and converse. Exits with code 1 if a tool was omitted.

    \b
      toolwire convert tools.json --to anthropic
      toolwire convert history.json --to openai > converted.json
    """
    converter = _Converter(target.strip())
    document = read_json(source) if sources.is_json_source(source) else sources.load_tools(source)
    definitions = []
    has_history = True
    if not is_toolwire_format(document):
        definitions = documents.find_definitions(document)
        has_history = not tools_only and (not definitions or bool(documents.find_history(document)))
        if settings := documents.list_request_settings(document):
            converter.notes.append(f"Fields other than messages and tools were omitted: {', '.join(settings)}.")
    if has_history and not tools_only:
        conversation = parse_conversation(document, source, origin)
        result = converter.convert_conversation(conversation, converter.build_tools(definitions))
        converter.notes += describe_history_changes(document, origin, conversation, result)
    elif tools := converter.build_tools(definitions):
        result = converter.convert_tools(tools)
    else:
        raise ConfigError(" ".join([f"Source {source!r} has no tool that can be converted.", *converter.notes[:3]]))
    if as_json:
        write_json({"result": result, "notes": converter.notes})
    else:
        for note in converter.notes:
            print_note(note)
        write_json(result)
    return ExitCode.FAILURE if converter.has_omitted_tools else ExitCode.OK


class _Converter:
    """Converts to the format that `target` names, and collects a note for each change."""

    def __init__(self, target: str) -> None:
        self.notes: list[str] = []
        self.has_omitted_tools = False
        self._is_mcp = target.lower() == "mcp"
        self._endpoint: ModelEndpoint | None = None  # None for the formats "toolwire" and "mcp".
        self._max_tools: int | None = None
        if target.lower() not in ("toolwire", "mcp"):
            provider, model_name = parse_spec(documents.resolve_provider_name(target))
            model_name = model_name or provider.default_model or "any"
            # Exceeding the limit on tools is a note here, and not an error.
            self._max_tools = provider.quirks_for(model_name).max_tools
            self._endpoint = Model(f"{provider.name}:{model_name}", quirks={"max_tools": None}).endpoints[0]

    def build_tools(self, definitions: list[Any]) -> list[Tool]:
        tools = []
        omitted_field_counts = Counter[str]()
        for number, definition in enumerate(definitions, 1):
            try:
                tools.append(build_tool(definition))
            except ConfigError as error:
                self.notes.append(f"Definition {number} was omitted. {error}")
                self.has_omitted_tools = True
                continue
            if isinstance(definition, dict):
                omitted_field_counts.update(documents.list_extra_definition_fields(definition))
        for name, count in omitted_field_counts.items():
            self.notes.append(f"The field {name!r} of {format_count(count, 'tool')} was omitted.")
        if self._endpoint and self._max_tools is not None and len(tools) > self._max_tools:
            self.notes.append(f"{self._endpoint.spec} accepts at most {self._max_tools} tools in one request.")
        return tools

    def convert_tools(self, tools: list[Tool]) -> Any:
        if self._endpoint:
            return self._encode_tools(self._endpoint, tools)
        if self._is_mcp:
            self.notes += [f"Tool {tool.name!r}: MCP has no strict mode." for tool in tools if tool.strict]
            return {
                "tools": [
                    documents.encode_mcp_definition(tool.name, tool.description, tool.parameters) for tool in tools
                ]
            }
        return [
            {"name": tool.name, "description": tool.description, "parameters": tool.parameters, "strict": tool.strict}
            for tool in tools
        ]

    def convert_conversation(self, conversation: Conversation, tools: list[Tool]) -> Any:
        if self._is_mcp:
            raise ConfigError("--to mcp cannot represent a conversation. To convert the tools, add --tools-only.")
        if self._endpoint:
            return self._encode_history(self._endpoint, conversation, tools)
        if tools:
            self.notes.append("toolwire's conversation format contains no tools. Convert them with --tools-only.")
        return loads(conversation.to_json())

    def _encode_tools(self, endpoint: ModelEndpoint, tools: list[Tool]) -> Any:
        """Return the `tools` field of a request or, in a dialect that has no such field, the list of definitions."""
        toolset = EncodedToolset(tools, endpoint)  # Unlike a request, it allows duplicate names.
        self.notes += toolset.notes
        baseline = _prepare_request(endpoint, Conversation("Hello"), [])
        body = endpoint.dialect.encode_request(replace(baseline.request, tools=toolset.definitions))
        content = documents.select_request_content(body)
        if "tools" not in content:
            return toolset.definitions
        for name in sorted(content.keys() - baseline.body.keys() - {"tools"}):
            self.notes.append(f"These tools also require the request field {name}: {dump_text(content[name])}.")
        return content["tools"]

    def _encode_history(self, endpoint: ModelEndpoint, conversation: Conversation, tools: list[Tool]) -> Any:
        messages = conversation.messages
        for message in messages:
            if isinstance(message, Prompt):
                validate_prompt_is_sendable(message, [endpoint])  # The encoder would omit an unsupported attachment.
        prepared = _prepare_request(endpoint, conversation, tools)
        self.notes += prepared.request.notes
        # The encoder appends a continuation prompt, since a request must end with a user turn. A history need not.
        encoded_messages = prepared.request.messages
        continuation = endpoint.dialect.encode_turn(CONTINUE_PROMPT, None, endpoint.quirks)[0]
        if encoded_messages[-1] == continuation and not isinstance(messages[-1], Prompt):
            encoded_messages.pop()
        if encoded_messages.count(continuation) > messages.count(CONTINUE_PROMPT):
            self.notes.append(f"The prompt {CONTINUE_PROMPT.text!r} was inserted between consecutive replies.")
        if calls := conversation.unanswered:
            self.notes.append(f'A "not run" result was added for {format_count(len(calls), "call")} without a result.')
        return documents.select_request_content(prepared.body)


def _prepare_request(endpoint: ModelEndpoint, conversation: Conversation, tools: list[Tool]) -> PreparedRequest:
    history = conversation.history
    request = ModelRequest(history, conversation.messages, conversation.system, ToolIndex(tools), {"cache": False})
    return prepare_request(endpoint, request, stream=None)
