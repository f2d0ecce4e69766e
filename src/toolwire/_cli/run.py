"""`toolwire run`: parses the options and starts a session."""

import sys
from fnmatch import fnmatchcase
from typing import Any

import click

from toolwire import (
    CodeMode,
    ConfigError,
    Conversation,
    Reply,
    Tool,
    Toolbox,
    ToolCall,
    ToolSearch,
    Toolset,
    ToolsetContext,
)
from toolwire._cli import sources
from toolwire._cli.approval_toolset import ApprovalToolset
from toolwire._cli.conversation_files import parse_conversation, validate_save_path
from toolwire._cli.exit_codes import ExitCode
from toolwire._cli.files import read_json, read_text
from toolwire._cli.session import Session, is_interactive
from toolwire._cli.terminal import json_option, print_note, truncate_line
from toolwire._files import is_toolwire_format, wrap_file_errors
from toolwire._models.settings import EFFORTS
from toolwire.lint._tool_building import build_tool, raise_not_implemented


@click.command("run", epilog=sources.HELP)
@click.argument("prompt", required=False)
@click.option("-t", "--tools", "tool_sources", multiple=True, metavar="SOURCE", help="A source of tools. Repeatable.")
@click.option("--search", "uses_search", is_flag=True, help="Offer one search tool, which loads the others.")
@click.option(
    "--code", "uses_code", is_flag=True, help="Offer one tool that runs sandboxed code, which calls the others."
)
@click.option("-m", "--model", "spec", metavar="SPEC", help="provider:model. Default: TOOLWIRE_MODEL.")
@click.option("--system", metavar="TEXT", help="The system prompt.")
@click.option("--save", metavar="FILE", help="Save the conversation to this new file, even if the run fails.")
@click.option("--resume", metavar="FILE", help="Continue the conversation in this file, and update the file.")
@click.option("--ask", multiple=True, metavar="PATTERN", help="Require approval for the matching tools; '*' is all.")
@click.option("--approve", multiple=True, metavar="KEY", help="With --resume: approve the pending call with this key.")
@click.option("--deny", multiple=True, metavar="KEY", help="With --resume: deny the pending call with this key.")
@click.option("--reasoning", type=click.Choice(EFFORTS), help="The reasoning effort.")
@click.option("--max-tokens", type=click.IntRange(1), metavar="N", help="The token limit of each reply.")
@click.option("--max-rounds", type=click.IntRange(1), default=50, metavar="N", help="The request limit of each prompt.")
@json_option
def run_prompt(
    prompt: str | None,
    tool_sources: tuple[str, ...],
    uses_search: bool,
    uses_code: bool,
    spec: str | None,
    save: str | None,
    resume: str | None,
    ask: tuple[str, ...],
    approve: tuple[str, ...],
    deny: tuple[str, ...],
    as_json: bool,
    **runner_options: Any,
) -> ExitCode:
    """Run a model with your tools, and print each call.

    Without PROMPT the command is interactive, or reads the prompt from a pipe. The answer goes to standard output,
    and calls and results to standard error. Without a terminal no call is approved: the command prints the key of
    each pending call and exits with code 3. A tool from a JSON file has no function, so its calls return an error.

    \b
      toolwire run "Weather in Seoul?" --tools examples/weather.py --model anthropic
      toolwire run --tools 'mcp:python server.py' --ask '*' --save chat.json
    """
    decisions = dict.fromkeys(approve, True) | dict.fromkeys(deny, False)
    if decisions and (prompt or not resume):
        raise click.UsageError("--approve and --deny require --resume, and cannot be combined with PROMPT.")
    conversation, save_path = _open_conversation(resume, save)
    pending_calls = [call for call in conversation.unanswered if prompt is None and not call.problem]
    members = _load_all_tools(tool_sources)
    if uses_code and any(isinstance(member, ToolSearch) for member in members):
        raise click.UsageError("--code cannot wrap a ToolSearch from --tools. Put it in a CodeMode in that source.")
    toolset: Toolset = _create_toolbox(members, ask, conversation, pending_calls)
    if uses_search:
        toolset = ToolSearch(toolset)
    if uses_code:
        toolset = CodeMode(toolset)
    toolbox = Toolbox(toolset)
    _validate_pending_calls(toolbox, conversation, pending_calls)
    session = Session(conversation, save_path, toolbox, spec, as_json, runner_options)
    if prompt is None and is_interactive() and not (as_json or decisions):
        return session.run_interactively()
    if prompt == "-" or (prompt is None and not (decisions or _has_unfinished_turn(conversation))):
        if prompt is None and sys.stdin.isatty():
            raise click.UsageError("Missing argument PROMPT. Interactive mode requires a terminal and no --json.")
        prompt = read_text("-")
    return session.run_turn(prompt, decisions)


def _has_unfinished_turn(conversation: Conversation) -> bool:
    if not conversation.messages:
        return False
    last_message = conversation.messages[-1]
    return not isinstance(last_message, Reply) or last_message.stop in ("calls", "paused")


def _open_conversation(resume_path: str | None, save_path: str | None) -> tuple[Conversation, str | None]:
    """Return the conversation, and the path to save it to."""
    conversation = Conversation()
    overwritable_path = None  # A vendor's history is never overwritten with toolwire's format.
    if resume_path:
        document = read_json(resume_path)
        conversation = parse_conversation(document, resume_path, None)
        if is_toolwire_format(document) and resume_path != "-":
            overwritable_path = resume_path
        elif not save_path:
            print_note(f"{resume_path} will not be updated. To save the conversation, add --save.")
    if save_path and save_path != overwritable_path:
        validate_save_path(save_path)
    return conversation, save_path or overwritable_path


def _load_all_tools(tool_sources: tuple[str, ...]) -> list[Tool | Toolset]:
    members: list[Tool | Toolset] = []
    for source in tool_sources:
        items = sources.load_tools(source, executable=True)
        with wrap_file_errors(source):
            members += [item if isinstance(item, Toolset) else build_tool(item) for item in items]
    tools = [member for member in members if isinstance(member, Tool)]
    if unimplemented_names := [tool.name for tool in tools if tool.function is raise_not_implemented]:
        names = truncate_line(", ".join(unimplemented_names))
        print_note(f"These tools have no function, so their calls return an error: {names}")
    return members


def _validate_pending_calls(toolbox: Toolbox, conversation: Conversation, pending_calls: list[ToolCall]) -> None:
    for call in pending_calls:
        if toolbox.resolve_call(call, ToolsetContext(conversation)) is None:
            raise ConfigError(
                f"The conversation has a pending call to {call.name!r}, which no --tools source defines. "
                "Add its source or the --search or --code flag of the earlier run, or pass a prompt to skip the call."
            )


def _create_toolbox(
    members: list[Tool | Toolset], patterns: tuple[str, ...], conversation: Conversation, pending_calls: list[ToolCall]
) -> Toolbox:
    """Combine `members`, with approval required for the tools that match `patterns` or have one of `pending_calls`."""
    # Omitting --ask on resume must not release a call. One that waits for a sub-run or a result is already decided.
    decided_ids = {call_id for call_id, pause in conversation.history.pauses.items() if pause.waits_for != "decision"}
    pending_names = {call.name for call in pending_calls if call.id not in decided_ids}

    def requires_approval(name: str) -> bool:
        return name in pending_names or any(fnmatchcase(name, pattern) for pattern in patterns)

    toolbox = Toolbox(ApprovalToolset(members, requires_approval))
    context = ToolsetContext(conversation)
    tool_names = [tool.name for tool in toolbox.list_tools(context)]
    for member in members:
        if isinstance(member, ToolSearch):
            tool_names += [tool.name for tool in member.list_catalog(context)]
    for pattern in patterns:
        if not any(fnmatchcase(name, pattern) for name in tool_names):
            names = truncate_line(", ".join(tool_names))
            raise ConfigError(f"--ask {pattern!r} matches no tool. The tools are: {names}")
    return toolbox
