"""Rendering a report as one HTML page. Every interpolated value is escaped, unless it is itself a template."""

from collections.abc import Sequence
from html import escape
from string.templatelib import Interpolation, Template
from typing import TYPE_CHECKING

from toolwire._json import replace_text_surrogates

from ._cases import Case
from ._formatting import (
    INTERVAL_NOTE,
    format_answer,
    format_expected_calls,
    format_summary_rows,
    format_verdict,
    group_equal_trials,
    list_notes,
)
from ._trials import Trial

if TYPE_CHECKING:
    from ._report import Report

_STYLE = Template("""
:root { color-scheme: light dark; font: 15px/1.45 system-ui, sans-serif; }
body { max-width: 90rem; margin: 2rem auto; padding: 0 1rem; }
section { overflow-x: auto; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: .4rem .8rem; border-bottom: 1px solid #8885; text-align: left; vertical-align: top; }
summary { margin: 1.5rem 0 .5rem; font-size: 1.2rem; font-weight: 600; cursor: pointer; }
.cases { width: 100%; table-layout: fixed; overflow-wrap: anywhere; }
.cases th { width: 16rem; }
.text { max-height: 12rem; margin: 0; overflow-y: auto; white-space: pre-wrap; unicode-bidi: plaintext; }
code, .answer { font: .85rem/1.45 ui-monospace, monospace; }
ul { margin: .2rem 0; padding-left: 1.1rem; }
.passed { color: light-dark(#116329, #56d364); }
.failed { color: light-dark(#b3261e, #ff7b72); }
.error { color: light-dark(#7d4e00, #e3b341); }
""")


def render_report(report: Report) -> str:
    disagreeing_ids = {case.id for case in report.disagreements}
    unpassed_ids = {trial.case.id for trial in report.trials if format_verdict(trial) != "passed"}
    other_cases = [case for case in report.cases if case.id not in disagreeing_ids]
    failed_cases = [case for case in other_cases if case.id in unpassed_ids]
    passed_cases = [case for case in other_cases if case.id not in unpassed_ids]
    failed_title = f"{'Other cases' if report.disagreements else 'Cases'} with a failure or an error"
    page = t"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>toolwire evaluation</title>
<style>{_STYLE}</style>
</head>
<body>
<h1>toolwire evaluation</h1>
<p>Cases: {len(report.cases)}. Repeats: {report.repeats}. {INTERVAL_NOTE}</p>
{_render_summary(report)}
{_render_cases(report, "Cases on which the models disagree", report.disagreements, is_open=True)}
{_render_cases(report, failed_title, failed_cases, is_open=not report.disagreements)}
{_render_cases(report, "Cases that always passed", passed_cases, is_open=False)}
{_render_notes(list_notes(report.trials))}
</body>
</html>
"""
    return replace_text_surrogates(_render_value(page))


def _render_value(value: object) -> str:
    if isinstance(value, Template):
        return "".join(_render_value(part.value) if isinstance(part, Interpolation) else part for part in value)
    if isinstance(value, list):
        return "".join(map(_render_value, value))
    return escape(str(value))


def _render_header(first_heading: str, report: Report) -> Template:
    headings = [t'<th scope="col">{heading}</th>' for heading in (first_heading, *report.summaries)]
    return t"<thead><tr>{headings}</tr></thead>\n"


def _render_summary(report: Report) -> Template:
    rows = [
        t'<tr><th scope="row">{name}</th>{[t"<td>{cell}</td>" for cell in cells]}</tr>\n'
        for name, *cells in format_summary_rows(list(report.summaries.values()))
    ]
    return t"<section><table>{_render_header('metric', report)}<tbody>{rows}</tbody></table></section>"


def _render_notes(notes: Sequence[str]) -> Template:
    if not notes:
        return t""
    items = [t"<li>{note}</li>" for note in notes]
    return t"<details><summary>Changes that toolwire made to the requests</summary><ul>{items}</ul></details>"


def _render_cases(report: Report, title: str, cases: Sequence[Case], is_open: bool) -> Template:
    if not cases:
        return t""
    rows = [_render_case(report, case) for case in cases]
    table = t'<table class="cases">{_render_header("case", report)}<tbody>{rows}</tbody></table>'
    summary = t"<summary>{title} ({len(cases)})</summary>"
    return t"<details{' open' if is_open else ''}>{summary}<section>{table}</section></details>"


def _render_case(report: Report, case: Case) -> Template:
    description = t'<b>{case.id}</b><p class="text">{case.text}</p>Expected: <code>{format_expected_calls(case)}</code>'
    cells = [t"<td>{_render_trials(report.get_trials(case, label))}</td>" for label in report.summaries]
    return t"<tr><td>{description}</td>{cells}</tr>\n"


def _render_trials(trials: Sequence[Trial]) -> list[Template]:
    fragments = []
    for trial, label in group_equal_trials(trials):
        fragments.append(t'<b class="{format_verdict(trial)}">{label}</b>')
        fragments.append(t'<p class="text answer">{format_answer(trial)}</p>')
        if trial.score and trial.score.failures:
            fragments.append(t"<ul>{[t'<li>{failure}</li>' for failure in trial.score.failures]}</ul>")
    return fragments
