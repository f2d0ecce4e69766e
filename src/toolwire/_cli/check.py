"""`toolwire check`: runs the probes against real models, and prints a matrix of verdicts."""

from dataclasses import asdict
from typing import Any

import click
lazy from rich.table import Column, Table
lazy from rich.text import Text

from toolwire import Model, Usage
from toolwire._cli.exit_codes import ExitCode
from toolwire._cli.formatting import format_duration, format_usage
from toolwire._cli.probe_runner import RESERVE_REQUEST_COUNT, Probe, ProbeResult, ProbeRunner, Verdict
from toolwire._cli.terminal import (
    escape_control_characters,
    format_count,
    get_console,
    get_stdout,
    json_option,
    print_stderr,
    truncate_line,
    write_json,
    write_stdout,
)
lazy from toolwire._cli.probes import PROBES

_VERDICT_STYLES = {
    Verdict.OK: "green",
    Verdict.NOT_SENT: "dim",
    Verdict.CHOSE_BADLY: "yellow",
    Verdict.IGNORED: "magenta",
    Verdict.REFUSED: "red",
    Verdict.ERROR: "red",
}
_ALLOWABLE_VERDICTS = click.Choice([Verdict.CHOSE_BADLY.value, Verdict.IGNORED.value, Verdict.REFUSED.value])


@click.command("check")
@click.argument("models", nargs=-1, metavar="[MODEL]...")
@click.option("-p", "--probe", "probe_names", multiple=True, metavar="NAME", help="Run only this probe. Repeatable.")
@click.option("--dry-run", is_flag=True, help="List the probes and their request counts, and send nothing.")
@click.option("--allow", "allowed_verdicts", multiple=True, type=_ALLOWABLE_VERDICTS, help="Accept this verdict.")
@click.option("--send-all", is_flag=True, help="Send tools and tool choices that the model's quirks exclude.")
@click.option("--base-url", metavar="URL", help="Override the provider's base URL.")
@click.option("--max-tokens", type=click.IntRange(16), default=1024, metavar="N", help="Per reply. Default: 1024.")
@click.option("--timeout", type=click.IntRange(1), default=120, metavar="SECONDS", help="Per request. Default: 120.")
@json_option
def check_models(
    models: tuple[str, ...],
    probe_names: tuple[str, ...],
    dry_run: bool,
    allowed_verdicts: tuple[str, ...],
    as_json: bool,
    **runner_options: Any,
) -> ExitCode:
    """Probe real models with tools that have no side effects.

    Each MODEL is provider:model (default: TOOLWIRE_MODEL) and uses the provider's API key variable. The requests
    are real and may be billed; their maximum number is printed first. Exits with code 1 unless every verdict is
    ok, not-sent or passed to --allow.

    \b
      ok           the probe passed
      refused      the server rejected the request
      ignored      the server accepted a setting but did not enforce it
      chose-badly  the server behaved correctly, but the model's answer was wrong
      not-sent     the model's quirks exclude the feature
      error        no verdict: an outage, a rate limit, or a wrong API key or URL
    """
    probes = _select_probes(probe_names)
    specs = dict.fromkeys(endpoint.spec for chain in models or [None] for endpoint in Model(chain).endpoints)
    runners = {spec: ProbeRunner(spec, **runner_options) for spec in specs}
    max_requests = len(runners) * (sum(probe.max_requests for probe in probes) + RESERVE_REQUEST_COUNT)
    plan = {"most_requests": max_requests, "probes": {probe.name: probe.max_requests for probe in probes}}
    scope = f"{format_count(len(probes), 'probe')} on {format_count(len(runners), 'model')}"
    print_stderr(f"{scope}: at most {max_requests} requests.")
    if dry_run:
        if as_json:
            write_json(plan)
        else:
            write_stdout(f"{probe.name:16} {probe.max_requests}\n" for probe in probes)
        return ExitCode.OK
    for runner in runners.values():
        runner.validate_credentials()  # For all models before the first billed request.
    results_by_spec = {spec: _run_probes(spec, runner, probes) for spec, runner in runners.items()}
    if as_json:
        write_json({**plan, "models": {spec: list(map(asdict, results)) for spec, results in results_by_spec.items()}})
    else:
        _print_matrix(results_by_spec)
        for spec, results in results_by_spec.items():
            _print_details(spec, results)
    verdicts = {result.verdict for results in results_by_spec.values() for result in results}
    return ExitCode.OK if verdicts <= {Verdict.OK, Verdict.NOT_SENT, *allowed_verdicts} else ExitCode.FAILURE


def _select_probes(names: tuple[str, ...]) -> list[Probe]:
    for name in names:
        if name not in PROBES:
            raise click.UsageError(f"--probe must be one of {', '.join(PROBES)}; got {name!r}.")
    return [probe for probe in PROBES.values() if probe.name in names or not names]


def _run_probes(spec: str, runner: ProbeRunner, probes: list[Probe]) -> list[ProbeResult]:
    results = []
    for number, probe in enumerate(probes, 1):
        print_stderr((f"[{number:2}/{len(probes)}] {spec} {probe.name} ", "dim"), end="")
        result = runner.run_probe(probe)
        print_stderr((result.verdict, _VERDICT_STYLES[result.verdict]))
        results.append(result)
    return results


def _print_matrix(results_by_spec: dict[str, list[ProbeResult]]) -> None:
    columns = [Column(escape_control_characters(spec), overflow="fold") for spec in results_by_spec]
    table = Table("probe", *columns, box=None, pad_edge=False)
    for row in zip(*results_by_spec.values(), strict=True):
        table.add_row(row[0].probe, *map(_format_cell, row))
    console = get_console(get_stdout())
    if get_stdout().isatty():
        console.print("", table)
    else:  # A pipe has no width, so rows are never wrapped.
        lines = console.render_lines(table, console.options.update(width=10_000), pad=False)
        write_stdout("".join(segment.text for segment in line).rstrip() + "\n" for line in lines)


def _format_cell(result: ProbeResult) -> Text:
    usage = f" {format_duration(result.seconds):>7} {result.usage.total_tokens:>5,} tok" if result.requests else ""
    return Text.assemble((f"{result.verdict:11}", _VERDICT_STYLES[result.verdict]), (usage, "dim"))


def _print_details(spec: str, results: list[ProbeResult]) -> None:
    request_count = sum(result.requests for result in results)
    seconds = sum(result.seconds for result in results)
    usage = sum((result.usage for result in results), Usage())
    totals = " · ".join([format_count(request_count, "request"), *format_usage(seconds, usage)])
    write_stdout(["\n", (spec, "bold"), (f" · {totals}\n", "dim")])
    for result in results:
        if result.detail:
            verdict = (result.verdict, _VERDICT_STYLES[result.verdict])
            write_stdout([f"  {result.probe}: ", verdict, f": {truncate_line(result.detail, 300)}\n"])
