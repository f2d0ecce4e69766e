"""A coding agent: an editor confined to a temporary directory, web search, a sub-run and streamed arguments.

    python examples/coding_agent.py [MODEL]

It starts on TOOLWIRE_MODEL, which can be anthropic, openai or google. With MODEL, the run continues on that model
after the first request for approval.
"""

import sys
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from toolwire import (
    Context,
    PartialArguments,
    ProviderToolCall,
    Reply,
    Restart,
    Runner,
    ToolCallDelta,
    ToolError,
    WebSearch,
    tool,
)

LEGACY_SOURCE = 'import cgi\n\nprint(cgi.parse_header("text/html; charset=utf-8"))\n'
TASK = (
    "legacy.py imports the cgi module, which Python has removed. Search the web for its replacement, "
    "write the same program as main.py, and have the maintainer delete legacy.py."
)


def resolve_path(workspace: Path, path: str) -> Path:
    """Return the absolute path for `path`, unless it is outside `workspace` or passes through a symlink."""
    target = workspace / path
    if ".." in target.parts or not target.is_relative_to(workspace):
        raise ToolError(f"path must be relative to the project and must not contain '..'; got {path!r}.")
    if target.is_symlink() or any(parent.is_symlink() for parent in target.parents):
        raise ToolError(f"path must not contain a symlink; got {path!r}.")
    return target


def require_argument[T](name: str, value: T | None) -> T:
    if value is None:
        raise ToolError(f"This command requires {name}.")
    return value


# Claude receives Anthropic's own definition, which has these parameters. Other models receive this function's.
@tool(native={"anthropic": {"type": "text_editor_20250728", "name": "str_replace_based_edit_tool"}}, sequential=True)
def edit_file(
    context: Context[Path],
    command: Literal["view", "create", "str_replace", "insert"],
    path: str,
    view_range: list[int] | None = None,
    file_text: str | None = None,
    old_str: str | None = None,
    new_str: str = "",
    insert_line: int | None = None,
    insert_text: str | None = None,
) -> str:
    """View, create or edit a text file of the project, or list a directory.

    Args:
        command: The operation.
        path: Relative to the project's root.
        view_range: For view, the first and the last line, counted from 1. A last line of -1 means the end.
        file_text: For create, the content.
        old_str: For str_replace, text that occurs exactly once in the file.
        new_str: For str_replace, its replacement.
        insert_line: For insert, the line after which to insert, or 0 for the start.
        insert_text: For insert, the text.
    """
    target = resolve_path(context.value, path)
    if command == "create":
        text = require_argument("file_text", file_text)
        target.parent.mkdir(parents=True, exist_ok=True)
    elif command == "view" and target.is_dir():
        return "\n".join(sorted(child.name for child in target.iterdir()))
    elif not target.is_file():
        raise ToolError(f"path must be an existing file; got {path!r}.")
    elif command == "view":
        return format_lines(target.read_text("utf-8"), view_range or [1, -1])
    elif command == "str_replace":
        text = replace_once(target.read_text("utf-8"), require_argument("old_str", old_str), new_str)
    else:
        line_number = require_argument("insert_line", insert_line)
        text = insert_after(target.read_text("utf-8"), line_number, require_argument("insert_text", insert_text))
    target.write_text(text, "utf-8")
    return f"Wrote {path}."


def format_lines(text: str, view_range: list[int]) -> str:
    if len(view_range) != 2 or view_range[0] < 1:
        raise ToolError(f"view_range must be [first, last], counted from 1; got {view_range}.")
    first, last = view_range
    lines = text.splitlines()[first - 1 : None if last == -1 else last]
    return "\n".join(f"{number}: {line}" for number, line in enumerate(lines, first))


def replace_once(text: str, old_str: str, new_str: str) -> str:
    if (match_count := text.count(old_str)) != 1:
        raise ToolError(f"old_str must occur exactly once; it occurs {match_count} times.")
    return text.replace(old_str, new_str)


def insert_after(text: str, line_number: int, new_text: str) -> str:
    lines = text.splitlines()
    if not 0 <= line_number <= len(lines):
        raise ToolError(f"insert_line must be from 0 to {len(lines)}; got {line_number}.")
    lines[line_number:line_number] = new_text.splitlines()
    return "\n".join(lines) + "\n"


@tool(approval=True)
def delete_file(context: Context[Path], path: str) -> str:
    """Delete a file of the project.

    Args:
        path: Relative to the project's root.
    """
    target = resolve_path(context.value, path)
    if not target.is_file():
        raise ToolError(f"path must be an existing file; got {path!r}.")
    target.unlink()
    return f"Deleted {path}."


def create_agent(model_spec: str | None) -> Runner:
    maintainer = Runner(model_spec, [delete_file], system="You remove a project's obsolete files.")
    tools = [edit_file, WebSearch(), maintainer.as_tool("ask_maintainer", "Have the maintainer delete files.")]
    return Runner(model_spec, tools, system="You are a coding agent. Paths are relative to the project's root.")


def print_events(events) -> None:
    """Print each search, each cited source, and the text of a new file while the model generates it."""
    previews = defaultdict(PartialArguments)
    printed_lengths = defaultdict(int)
    for event in events:
        match event:
            case ToolCallDelta(name="edit_file"):
                file_text = previews[event.call_id].feed(event.text).get("file_text")
                if isinstance(file_text, str):  # Partial arguments have not been validated.
                    print(file_text[printed_lengths[event.call_id] :], end="", flush=True)
                    printed_lengths[event.call_id] = len(file_text)
            case Restart():
                previews.clear()
                printed_lengths.clear()
            case ProviderToolCall():
                print(f"[{event.name}] {event.arguments}")
            case Reply():
                for citation in event.citations:
                    print(f"[source] {citation.url}")


def run_agent(workspace: Path, second_model_spec: str | None) -> str:
    with create_agent(None).stream(TASK, context=workspace) as events:
        print_events(events)
    while (run := events.run).pending:
        decisions = {call.key: input(f"Run {call.name}({call.arguments})? [y/N] ") == "y" for call in run.pending}
        agent = create_agent(second_model_spec)
        with agent.stream(conversation=run.conversation, decisions=decisions, context=workspace) as events:
            print_events(events)
    return run.text


if __name__ == "__main__":
    with TemporaryDirectory() as directory:
        workspace = Path(directory).resolve()
        (workspace / "legacy.py").write_text(LEGACY_SOURCE, "utf-8")
        print(run_agent(workspace, sys.argv[1] if len(sys.argv) > 1 else None))
        print("Files:", *sorted(path.name for path in workspace.iterdir()))
