"""The text of a report, shared by the terminal and the HTML page."""

from collections import Counter
from collections.abc import Callable, Sequence
from decimal import Decimal

from toolwire._json import dump_exact_text
from toolwire._messages.calls import ToolCall

from ._cases import Case
from ._statistics import Estimate
from ._summary import ModelSummary
from ._trials import Trial

INTERVAL_NOTE = "Brackets are 95% confidence intervals over cases. Provider errors are excluded from the rates."
_NOT_APPLICABLE = "n/a"


def _format_rate(rate: Estimate | None) -> str:
    return f"{rate.value:.1%} [{rate.low * 100:.1f}, {rate.high * 100:.1f}]" if rate else _NOT_APPLICABLE


def _format_difference(difference: Estimate | None) -> str:
    if difference is None:
        return _NOT_APPLICABLE
    return f"{difference.value * 100:+.1f} pt [{difference.low * 100:+.1f}, {difference.high * 100:+.1f}]"


def _format_seconds(seconds: float | None) -> str:
    return _NOT_APPLICABLE if seconds is None else f"{seconds:.2f} s"


def _format_cost(cost: Decimal | None) -> str:
    return "unknown" if cost is None else f"${cost:,.6f}" if cost < Decimal("0.01") else f"${cost:,.4f}"


_ROW_FORMATTERS: dict[str, Callable[[ModelSummary], str]] = {
    "passed": lambda summary: _format_rate(summary.passed),
    "difference from first": lambda summary: _format_difference(summary.difference),
    "right tool": lambda summary: _format_rate(summary.right_tool),
    "valid arguments": lambda summary: _format_rate(summary.valid_arguments),
    "matching arguments": lambda summary: _format_rate(summary.matching_arguments),
    "needless calls": lambda summary: _format_rate(summary.needless_calls),
    "replies": lambda summary: f"{summary.reply_count:,}",
    "incomplete replies": lambda summary: f"{summary.incomplete_count:,}",
    "provider errors": lambda summary: f"{summary.error_count:,}",
    "median latency": lambda summary: _format_seconds(summary.median_seconds),
    "p95 latency": lambda summary: _format_seconds(summary.p95_seconds),
    "input tokens": lambda summary: f"{summary.usage.input_tokens:,}",
    "output tokens": lambda summary: f"{summary.usage.output_tokens:,}",
    "cost": lambda summary: _format_cost(summary.cost),
}


def format_summary_rows(summaries: Sequence[ModelSummary]) -> list[list[str]]:
    """Return a row for each metric: its name, then a cell for each model."""
    return [
        [name, *map(format_cell, summaries)]
        for name, format_cell in _ROW_FORMATTERS.items()
        if len(summaries) > 1 or name != "difference from first"
    ]


def format_expected_calls(case: Case) -> str:
    calls = [
        f"{call.name}({'…' if call.arguments is None else dump_exact_text(call.arguments)})"
        for call in case.expected_calls
    ]
    return ", ".join(calls) or "no call"


def format_verdict(trial: Trial) -> str:
    return "error" if trial.score is None else "passed" if trial.score.passed else "failed"


def format_answer(trial: Trial) -> str:
    """Return the calls of `trial`, or else its text or its provider error."""
    if trial.response is None:
        return trial.error or ""
    return ", ".join(map(_format_call, trial.response.calls)) or f"no call: {trial.response.text}"


def _format_call(call: ToolCall) -> str:
    return f"{call.name}({call.raw_arguments if call.arguments is None else dump_exact_text(call.arguments)})"


def group_equal_trials(trials: Sequence[Trial]) -> list[tuple[Trial, str]]:
    """Return one trial for each distinct answer, most frequent first, with a label such as "passed 2/3"."""
    keys = [(format_verdict(trial), format_answer(trial)) for trial in trials]
    trials_by_key = dict(zip(keys, trials, strict=True))
    return [
        (trials_by_key[key], f"{key[0]} {count}/{len(trials)}" if len(trials) > 1 else key[0])
        for key, count in Counter(keys).most_common()
    ]


def list_notes(trials: Sequence[Trial]) -> list[str]:
    """Return the distinct notes about what toolwire changed in the requests."""
    responses = (trial.response for trial in trials if trial.response)
    return list(dict.fromkeys(note for response in responses for note in response.notes))
