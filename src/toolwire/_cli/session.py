"""A session of `toolwire run`: its turns, approval prompts and slash commands."""

import sys
from collections.abc import Mapping
from contextlib import suppress
from importlib import import_module
from time import monotonic, sleep
from typing import Any
lazy import termios

from toolwire import Conversation, Deny, Model, Runner, Toolbox, ToolCall, ToolResult, ToolwireError
from toolwire._cli.conversation_files import save_conversation, validate_save_path
from toolwire._cli.exit_codes import ExitCode, ForcedExit, TerminationRequested
from toolwire._cli.formatting import format_call
from toolwire._cli.run_printer import RunPrinter
from toolwire._cli.terminal import (
    format_count,
    get_stderr,
    get_stdout,
    print_error,
    print_note,
    print_stderr,
    redirect_user_output,
    truncate_line,
)

_POLL_INTERVAL_SECONDS = 0.05
_HELP = """\
/model [SPEC]  show the model, or switch to another
/tools         list the tools
/save [FILE]   save now, and after each turn
/continue      resume an interrupted turn
/quit          exit, like Ctrl-D. Ctrl-C cancels only the current turn"""


def is_interactive() -> bool:
    """Return whether a user can both read a prompt and answer it."""
    return bool(sys.stdin) and sys.stdin.isatty() and get_stderr().isatty()


class Session:
    def __init__(
        self,
        conversation: Conversation,
        save_path: str | None,
        toolbox: Toolbox,
        spec: str | None,
        as_json: bool,
        runner_options: dict[str, Any],
    ) -> None:
        self._conversation = conversation
        self._save_path = save_path
        self._toolbox = toolbox
        self._as_json = as_json
        self._runner_options = runner_options
        self._runner = self._create_runner(spec)

    def run_interactively(self) -> ExitCode:
        with suppress(ImportError):
            import_module("readline")  # Importing it adds line editing and history to input().
        tool_count = format_count(len(self._toolbox), "tool")
        print_stderr((f"{self._runner.model.spec} · {tool_count} · /help lists the commands", "dim"))
        line = "/continue" if self._conversation.unanswered else ""
        while line not in ("/quit", "/exit"):
            try:
                if line:
                    self._dispatch_command(line)
                line = _read_line()
            except TerminationRequested:
                raise
            except KeyboardInterrupt:
                print_stderr(("\nInterrupted.", "dim"))
                line = ""
            except ToolwireError as error:
                print_error(error)
                line = ""
        self._save_conversation()  # The save after the last turn may have failed.
        return ExitCode.OK

    def run_turn(self, prompt: str | None, decisions: Mapping[str, bool] | None = None) -> ExitCode:
        start_time = monotonic()
        start_index = len(self._conversation.messages)
        printer = RunPrinter(self._conversation.unanswered, self._as_json)
        try:
            with redirect_user_output(), self._runner.stream(prompt, self._conversation, decisions=decisions) as events:
                for event in events:
                    printer.print_event(event)
            printer.print_outcome(events.run, start_index, monotonic() - start_time, self._save_path)
        finally:
            self._save_conversation()  # Save before printing, which fails if the terminal has been closed.
            self._wait_for_running_calls(printer)
            printer.end_line()
        return ExitCode.PENDING if events.run.status == "pending" else ExitCode.OK

    def _wait_for_running_calls(self, printer: RunPrinter) -> None:
        """Wait for the approved calls that outlive a cancelled run, and save their results.

        The library itself waits for them only at exit, after the last save and after MCP servers have stopped.
        """
        if not self._has_running_calls():
            return
        first_result_index = len(self._conversation.history.messages)
        try:
            with suppress(OSError):  # The terminal may have been closed.
                printer.end_line()
                print_note(
                    "Waiting for a call that has already started. Press Ctrl-C again to exit without its result."
                )
            with redirect_user_output():
                while self._has_running_calls():
                    sleep(_POLL_INTERVAL_SECONDS)
        except KeyboardInterrupt:
            raise ForcedExit from None
        finally:
            self._save_conversation()
        for result in self._conversation.messages[first_result_index:]:
            if isinstance(result, ToolResult):
                printer.print_event(result)

    def _has_running_calls(self) -> bool:
        """`Conversation.messages` has a provisional result for each running call, which its history does not."""
        return len(self._conversation.messages) > len(self._conversation.history.messages)

    def _create_runner(self, spec: str | None) -> Runner:
        model = Model(spec)
        for endpoint in model.endpoints:
            endpoint.get_transport()  # Raises for a missing API key before the conversation is modified.
        approver = _prompt_for_approval if is_interactive() else None
        return Runner(model, self._toolbox, approve=approver, **self._runner_options)

    def _dispatch_command(self, line: str) -> None:
        command, _, argument = (word.strip() for word in line.partition(" "))
        if not (command.startswith("/") and command[1:].isalpha()):  # A prompt may start with a path.
            self.run_turn(line)
        elif command == "/continue":
            self.run_turn(None)
        elif command == "/model":
            if argument:
                self._runner = self._create_runner(argument)
            print_stderr((f"The model is {self._runner.model.spec}.", "dim"))
        elif command == "/tools":
            for tool in self._toolbox:
                print_stderr((tool.name, "cyan"), " ", truncate_line(tool.description))
        elif command == "/save":
            if argument and argument != self._save_path:
                validate_save_path(argument)
                self._save_path = argument
            self._save_conversation()
            print_stderr((f"Saving to {self._save_path}." if self._save_path else "Usage: /save FILE", "dim"))
        else:
            print_stderr(_HELP)

    def _save_conversation(self) -> None:
        if self._save_path and self._conversation.messages:
            save_conversation(self._conversation, self._save_path)


def _prompt_for_approval(call: ToolCall) -> bool | Deny:
    with suppress(ImportError):  # Windows has no termios.
        termios.tcflush(sys.stdin, termios.TCIFLUSH)  # Input typed before the prompt must not approve the call.
    print_stderr(("Approve ", "bold yellow"), *format_call(call, full=True))
    print_stderr(("[y]es, [N]o, or a reason to deny: ", "yellow"), end="")
    answer = sys.stdin.readline().strip()
    if answer.lower() in ("y", "yes"):
        return True
    return Deny("" if answer.lower() in ("n", "no") else answer)


def _read_line() -> str:
    try:
        if get_stdout().isatty():
            return input("> ").strip()
        print_stderr("> ", end="")
        return input().strip()
    except EOFError:
        return "/quit"
