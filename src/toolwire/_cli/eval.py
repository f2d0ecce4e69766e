"""`toolwire eval`: scores the calls that models make on the user's cases, and prints the models side by side."""

import os
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click
lazy from rich.cells import cell_len, set_cell_size
lazy from rich.progress import MofNCompleteColumn, Progress

from toolwire import ConfigError, Model, Tool
from toolwire._cli import sources
from toolwire._cli.exit_codes import ExitCode
from toolwire._cli.terminal import (
    format_count,
    get_console,
    get_stderr,
    json_option,
    print_error,
    print_note,
    print_stderr,
    redirect_user_output,
    truncate_line,
    write_json,
    write_stdout,
)
from toolwire._concurrency.drivers import run_sync
from toolwire._files import wrap_file_errors
from toolwire._models.settings import EFFORTS
from toolwire.evaluation import Report, Trial
from toolwire.evaluation._case_files import parse_cases
from toolwire.evaluation._execution import DEFAULT_CONCURRENCY, ProgressCallback, execute_plan
from toolwire.evaluation._formatting import (
    INTERVAL_NOTE,
    format_answer,
    format_expected_calls,
    format_summary_rows,
    format_verdict,
    group_equal_trials,
    list_notes,
)
from toolwire.evaluation._planning import Plan
from toolwire.lint._tool_building import build_tool

_MAX_LISTED_CASES = 20
_MAX_LISTED_MESSAGES = 5
_PROGRESS_LINE_COUNT = 20
_VERDICT_STYLES = {"passed": "green", "failed": "red", "error": "yellow"}
_POSITIVE_INT = click.IntRange(1)


@click.command("eval", epilog=sources.HELP)
@click.argument("cases_path", metavar="CASES")
@click.argument("specs", nargs=-1, metavar="[MODEL]...")
@click.option("-t", "--tools", "tool_sources", multiple=True, required=True, metavar="SOURCE", help="Repeatable.")
@click.option("--repeats", type=_POSITIVE_INT, default=1, metavar="N", help="Requests per case and model. Default: 1.")
@click.option(
    "--concurrency",
    type=_POSITIVE_INT,
    default=DEFAULT_CONCURRENCY,
    metavar="N",
    help=f"The limit on requests in progress. Default: {DEFAULT_CONCURRENCY}.",
)
@click.option("--dry-run", is_flag=True, help="Validate the input, count the requests, and send nothing.")
@click.option("--resume", "checkpoint", metavar="FILE", help="Append each reply to this file, and reuse its replies.")
@click.option("--threshold", type=float, metavar="RATE", help="Fail if a model's pass rate is below this, from 0 to 1.")
@click.option("--html", "html_path", metavar="FILE", help="Write a self-contained report to this file.")
@click.option("--system", metavar="TEXT", help="The system prompt of the cases that have none.")
@click.option("--base-url", metavar="URL", help="Override the provider's base URL.")
@click.option("--reasoning", type=click.Choice(EFFORTS), help="The reasoning effort.")
@click.option("--temperature", type=float, metavar="NUMBER", help="The sampling temperature.")
@click.option("--max-tokens", type=_POSITIVE_INT, metavar="N", help="The token limit of each reply.")
@click.option("--timeout", type=_POSITIVE_INT, default=300, metavar="SECONDS", help="Per request. Default: 300.")
@json_option
def evaluate_models(
    cases_path: str,
    specs: tuple[str, ...],
    tool_sources: tuple[str, ...],
    concurrency: int,
    dry_run: bool,
    threshold: float | None,
    html_path: str | None,
    base_url: str | None,
    as_json: bool,
    **plan_options: Any,
) -> ExitCode:
    """Compare how models call your tools on your prompts. No tool function runs.

    CASES is a JSON Lines file, a saved conversation, a directory of these, or - for standard input. Each MODEL is
    provider:model (default: TOOLWIRE_MODEL). The requests are real and may be billed. Exits with code 1 if a pass
    rate is below --threshold, or if a case has only provider errors.

    \b
      {"prompt": "Weather in Seoul?", "expected_calls": [{"name": "get_weather"}]}
      {"prompt": "Add 2 and 3", "expected_calls": [{"name": "add", "arguments": {"a": 2, "b": 3}}]}
      {"prompt": "Hello", "expected_calls": []}
    """
    if threshold is not None and not 0 <= threshold <= 1:
        raise click.UsageError(f"--threshold must be a rate from 0 to 1, such as 0.9; got {threshold:g}.")
    if html_path is not None:
        _validate_html_path(html_path, [cases_path, plan_options["checkpoint"], *tool_sources])
    cases = parse_cases(sys.stdin.buffer.read(), "standard input") if cases_path == "-" else cases_path
    models = [Model(spec, base_url=base_url) for spec in specs or [None]]
    tools = _load_all_tools(tool_sources)
    with redirect_user_output():  # A tool's validators may print.
        plan = Plan(cases, models, tools, **plan_options)
        _print_plan(plan, dry_run, as_json)
        if dry_run:
            return ExitCode.OK
        with _show_progress() as on_progress:
            report = run_sync(execute_plan(plan, concurrency, on_progress))
    failures = report.check_threshold(threshold or 0)
    try:
        if as_json:
            write_json(report.to_dict())
        else:
            _print_summary(report)
            _print_cases(report)
    finally:  # The report is written even if standard output is a closed pipe.
        if html_path is not None:
            with wrap_file_errors(html_path):
                Path(html_path).expanduser().write_text(report.to_html(), encoding="utf-8")
    _print_diagnostics(report)
    for failure in failures:
        print_error(failure)
    return ExitCode.FAILURE if failures else ExitCode.OK


def _validate_html_path(path: str, input_paths: list[str | None]) -> None:
    destination = Path(path).expanduser().resolve()
    if destination in {Path(input_path).expanduser().resolve() for input_path in input_paths if input_path}:
        raise ConfigError(f"--html {path!r} would overwrite an input file. Use another path.")
    is_writable = os.access(destination if destination.exists() else destination.parent, os.W_OK)
    if path == "-" or destination.is_dir() or not is_writable:
        raise ConfigError(f"--html must be the path of a writable file in an existing directory; got {path!r}.")


def _load_all_tools(tool_sources: tuple[str, ...]) -> list[Tool]:
    tools: list[Tool] = []
    for source in tool_sources:
        items = sources.load_tools(source)
        with wrap_file_errors(source):
            tools += map(build_tool, items)
    return tools


def _print_plan(plan: Plan, dry_run: bool, as_json: bool) -> None:
    work_by_label = plan.summarize_work()
    request_count = sum(work.request_count for work in work_by_label.values())
    factors = [
        format_count(len(plan.cases), "case"),
        format_count(len(plan.models), "model"),
        format_count(plan.repeats, "repeat"),
    ]
    resumed_count = len(plan.requests) - request_count
    resumed = f"; {resumed_count:,} resumed" if resumed_count else ""
    print_stderr(f"{' × '.join(factors)}: {format_count(request_count, 'request')} to send{resumed}.")
    if dry_run and as_json:
        models = {label: asdict(work) for label, work in work_by_label.items()}
        write_json({"case_count": len(plan.cases), "request_count": request_count, "models": models})
    elif dry_run:
        write_stdout(
            f"{label}: {format_count(work.request_count, 'request')}, about {work.estimated_input_tokens:,} tokens in\n"
            for label, work in work_by_label.items()
        )


@contextmanager
def _show_progress() -> Iterator[ProgressCallback]:
    """Yield a callback that updates a progress bar on a terminal, and otherwise prints occasional lines."""
    if not get_stderr().isatty():
        yield _print_progress_line
        return
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    console = get_console(get_stderr())
    with Progress(*columns, console=console, transient=True, redirect_stdout=False, redirect_stderr=False) as progress:
        task_id = progress.add_task("Evaluating", total=None)
        yield lambda trial, finished_count, total_count: progress.update(
            task_id, completed=finished_count, total=total_count
        )


def _print_progress_line(trial: Trial, finished_count: int, total_count: int) -> None:
    if finished_count * _PROGRESS_LINE_COUNT % total_count < _PROGRESS_LINE_COUNT:
        print_stderr(f"[{finished_count}/{total_count}]")


def _print_summary(report: Report) -> None:
    rows = [["", *report.summaries], *format_summary_rows(list(report.summaries.values()))]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    header, *lines = ["  ".join(map(set_cell_size, row, widths, strict=True)).rstrip() + "\n" for row in rows]
    write_stdout([(header, "bold"), *lines, (f"{INTERVAL_NOTE}\n", "dim")])


def _print_cases(report: Report) -> None:
    """Print the cases on which the models disagree or, for a single model, the cases that it failed."""
    if len(report.summaries) > 1:
        cases = list(report.disagreements)
        title = f"The models disagree on {format_count(len(cases), 'case')}."
    else:
        failed_ids = {trial.case.id for trial in report.trials if format_verdict(trial) == "failed"}
        cases = [case for case in report.cases if case.id in failed_ids]
        title = f"{format_count(len(cases), 'case')} failed."
    write_stdout(["\n", (f"{title}\n", "bold")])
    for case in cases[:_MAX_LISTED_CASES]:
        write_stdout(["\n", (f"{truncate_line(case.id)}: ", "bold"), f"{truncate_line(case.text)}\n"])
        write_stdout([f"  expected: {truncate_line(format_expected_calls(case))}\n"])
        for label in report.summaries:
            for trial, verdict in group_equal_trials(report.get_trials(case, label)):
                style = _VERDICT_STYLES[format_verdict(trial)]
                write_stdout([f"  {label} ", (verdict, style), f": {truncate_line(format_answer(trial))}\n"])
                if trial.score and trial.score.failures:
                    write_stdout([(f"    {truncate_line(' '.join(trial.score.failures))}\n", "dim")])
    if len(cases) > _MAX_LISTED_CASES:
        write_stdout([f"\n{len(cases) - _MAX_LISTED_CASES:,} more are omitted. --html and --json include all cases.\n"])


def _print_diagnostics(report: Report) -> None:
    for note in list_notes(report.trials)[:_MAX_LISTED_MESSAGES]:
        print_note(truncate_line(note, 500))
    error_counts = Counter(trial.error for trial in report.trials if trial.error)
    for error, count in error_counts.most_common(_MAX_LISTED_MESSAGES):
        print_note(f"{format_count(count, 'provider error')}: {truncate_line(error, 500)}")
