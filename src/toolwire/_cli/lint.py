"""`toolwire lint`: prints the linter's findings as text or JSON."""

from collections import Counter
from collections.abc import Iterator

import click

from toolwire import ConfigError, Tool
from toolwire._cli import sources
from toolwire._cli.exit_codes import ExitCode
from toolwire._cli.terminal import Span, format_count, json_option, truncate_line, write_json, write_stdout
from toolwire.lint import RULES, Finding, estimate_tokens, lint
from toolwire.lint._tool_building import build_tool

_SEVERITY_STYLES = {"error": "bold red", "warning": "yellow", "info": "blue"}
_SEVERITIES = list(_SEVERITY_STYLES)  # In descending order.


@click.command("lint", epilog=sources.HELP)
@click.argument("tool_sources", nargs=-1, metavar="SOURCE...")
@click.option("--ignore", multiple=True, metavar="CODE", help="Suppress code, code:tool or code:tool.parameter.")
@click.option(
    "--fail-on",
    type=click.Choice([*_SEVERITIES, "never"]),
    default="warning",
    show_default=True,
    help="The lowest severity that causes exit code 1.",
)
@click.option("--rules", "list_rules", is_flag=True, help="List the rule codes and their descriptions.")
@json_option
def lint_sources(
    tool_sources: tuple[str, ...], ignore: tuple[str, ...], fail_on: str, list_rules: bool, as_json: bool
) -> ExitCode:
    """Find problems that make tools hard for a model to use.

    Each finding has a code, a location and a fix. All sources are linted as one toolset. No request is sent.

    \b
      toolwire lint examples/weather.py
      toolwire lint tools.json --fail-on error --json
    """
    if list_rules:
        _print_rules(as_json)
        return ExitCode.OK
    if not tool_sources:
        raise click.UsageError("Missing argument SOURCE: expected at least one source of tools.")
    tools = [
        _build_tool_if_valid(item) for source in dict.fromkeys(tool_sources) for item in sources.load_tools(source)
    ]
    findings = lint(tools, ignore=ignore)
    severity_counts = Counter[str](finding.severity for finding in findings)
    token_count = sum(estimate_tokens(tool) for tool in tools if isinstance(tool, Tool))
    if as_json:
        write_json({"tools": len(tools), "tokens": token_count, "findings": findings})
    else:
        totals = ", ".join(f"{severity_counts[name]:,} {name}" for name in _SEVERITIES if name in severity_counts)
        summary = f"{format_count(len(tools), 'tool')}, about {token_count:,} tokens: {totals or 'no findings'}\n"
        write_stdout([*_format_findings(findings), (summary, "bold")])
    failing_severities = [] if fail_on == "never" else _SEVERITIES[: _SEVERITIES.index(fail_on) + 1]
    return ExitCode.FAILURE if severity_counts.keys() & failing_severities else ExitCode.OK


def _print_rules(as_json: bool) -> None:
    if as_json:
        write_json(RULES)
    else:
        write_stdout(f"{code:24} {description}\n" for code, description in RULES.items())


def _build_tool_if_valid(item: object) -> object:
    """Build each tool once for both linting and token counts. Return an invalid item for the linter to report."""
    try:
        return build_tool(item)
    except ConfigError:
        return item


def _format_findings(findings: list[Finding]) -> Iterator[Span]:
    for finding in findings:
        yield truncate_line(finding.place), "bold"
        yield f": {finding.severity} {finding.code}", _SEVERITY_STYLES[finding.severity]
        yield f": {truncate_line(finding.message, 1000)}\n"
        yield f"  fix: {truncate_line(finding.fix, 1000)}\n", "dim"
