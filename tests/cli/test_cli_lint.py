"""The output, options and exit codes of `toolwire lint`."""

import pytest
from cli_support import WEATHER_SOURCE, run_cli, run_cli_on_json

from support.wire import create_definition

VAGUE_DEFINITION = {
    **create_definition({"data": {"type": "object"}}, name="do_thing"),
    "description": "does various things",
}
INFO_ONLY_DEFINITION = {
    **create_definition({"city": {"type": "string"}}, name="get_weather"),
    "description": "Get the current weather in a city. Use it when the user asks about the weather.",
}


def test_well_defined_tool_passes():
    assert run_cli("lint", WEATHER_SOURCE).exit_code == 0


def test_text_output_contains_every_finding():
    result = run_cli_on_json(VAGUE_DEFINITION, "lint")
    findings = run_cli_on_json(VAGUE_DEFINITION, "lint", "--json").json["findings"]
    assert result.exit_code == 1
    assert findings
    for finding in findings:
        assert f"{finding['place']}: {finding['severity']} {finding['code']}: {finding['message']}" in result.stdout
        assert f"fix: {finding['fix']}" in result.stdout


def test_ignore_suppresses_findings():
    codes = {finding["code"] for finding in run_cli_on_json(VAGUE_DEFINITION, "lint", "--json").json["findings"]}
    assert codes <= run_cli("lint", "--rules", "--json").json.keys()
    assert run_cli_on_json(VAGUE_DEFINITION, "lint", *(f"--ignore={code}:do_thing" for code in codes)).exit_code == 0
    assert run_cli_on_json(VAGUE_DEFINITION, "lint", "--ignore", "no-such-code").exit_code == 2


@pytest.mark.parametrize(
    ("document", "expected_exit_codes"),
    [
        (INFO_ONLY_DEFINITION, [0, 0, 0, 1]),
        (VAGUE_DEFINITION, [0, 0, 1, 1]),
        ([7, {"name": "a", "parameters": {"type": "array"}}], [0, 1, 1, 1]),
    ],
    ids=["info", "warning", "error"],
)
def test_fail_on_sets_the_severity_threshold(document, expected_exit_codes):
    thresholds = ("never", "error", "warning", "info")
    exit_codes = [run_cli_on_json(document, "lint", "--fail-on", threshold).exit_code for threshold in thresholds]
    assert exit_codes == expected_exit_codes
