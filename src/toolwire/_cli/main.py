"""The entry point: dispatches to a subcommand, and converts each exception to a message and an exit code."""

import logging
import os
import signal
import sys
from io import TextIOWrapper
from typing import Any

import click

from toolwire import ConfigError, ToolwireError
from toolwire._cli.exit_codes import ExitCode, ForcedExit, TerminationRequested
from toolwire._cli.terminal import NoteLogHandler, print_error, print_stderr
lazy from toolwire._cli.check import check_models
lazy from toolwire._cli.convert import convert_source
lazy from toolwire._cli.eval import evaluate_models
lazy from toolwire._cli.lint import lint_sources
lazy from toolwire._cli.run import run_prompt
lazy from toolwire._cli.show import show_conversation

# Each value is a function, so that only the module of the requested subcommand is imported.
_COMMAND_LOADERS = {
    "lint": lambda: lint_sources,
    "convert": lambda: convert_source,
    "check": lambda: check_models,
    "eval": lambda: evaluate_models,
    "run": lambda: run_prompt,
    "show": lambda: show_conversation,
}


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMAND_LOADERS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        load_command = _COMMAND_LOADERS.get(cmd_name)
        return load_command() if load_command else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:  # click would exit with code 1, which is ExitCode.FAILURE here.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return ExitCode.BROKEN_PIPE


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="toolwire")
def root_command() -> None:
    """Lint tool definitions, convert them between providers, probe models and run tools.

    Exit codes: 0 success; 1 lint findings, a failed probe or a failed run; 2 an invalid command or input;
    3 a call is pending; 130 interrupted.
    """


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, TextIOWrapper):
            # A pipe receives UTF-8, like the input files. A terminal keeps the encoding of its locale.
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")
    logging.basicConfig(handlers=[NoteLogHandler(logging.WARNING)])
    # Exiting through an exception saves the conversation and stops the MCP servers.
    for signal_name in ("SIGTERM", "SIGHUP"):
        signal_number = getattr(signal, signal_name, None)
        if signal_number and signal.getsignal(signal_number) == signal.SIG_DFL:
            signal.signal(signal_number, _raise_termination)
    try:
        sys.exit(invoke_command(sys.argv[1:]))
    except ForcedExit:
        os._exit(ExitCode.INTERRUPTED)  # A normal exit would wait for the running calls again.


def _raise_termination(*_: object) -> None:
    raise TerminationRequested


def invoke_command(arguments: list[str]) -> int:
    """Run the command line `arguments`, and return the exit code."""
    try:
        return int(root_command.main(arguments, "toolwire", standalone_mode=False) or ExitCode.OK)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return ExitCode.USAGE_ERROR
    except click.UsageError as error:
        print_error(error.format_message())
        print_stderr(f"Try '{error.ctx.command_path if error.ctx else 'toolwire'} --help'.")
        return ExitCode.USAGE_ERROR
    except (ToolwireError, OSError) as error:
        print_error(error)
        return ExitCode.USAGE_ERROR if isinstance(error, ConfigError) else ExitCode.FAILURE
    except click.Abort, KeyboardInterrupt:
        return ExitCode.INTERRUPTED
