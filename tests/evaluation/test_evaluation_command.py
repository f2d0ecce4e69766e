"""`toolwire eval`, and its HTML report."""

import json
from html.parser import HTMLParser
from pathlib import Path

import pytest
from evaluation_support import create_case

from cli.cli_support import UNSAFE_TEXT, assert_escaped, open_terminal, run_cli
from toolwire.testing import Call, Fail

TOOL_SOURCE = Path(__file__).with_name("evaluation_support.py")
MODELS = ["anthropic:claude-haiku-5-5", "openai:gpt-4.1"]
MARKUP = '</p><script>alert(1)</script><img src="x">&amp;'


@pytest.fixture
def cases_path(tmp_path):
    cases = [create_case(f"Weather? {MARKUP}", city="Seoul") | {"id": MARKUP}, {"prompt": "Hi", "expected_calls": []}]
    path = tmp_path / "cases.jsonl"
    path.write_text("\n".join(map(json.dumps, cases)))
    return path


@pytest.fixture
def run_eval(simulator, cases_path):
    def select_reply(request):
        if request.prompts == ["Hi"]:
            return "Hello."
        return Call("get_weather", {"city": "Seoul"}) if "claude" in request.body["model"] else UNSAFE_TEXT + MARKUP

    simulator.script = select_reply
    environment = simulator.env("anthropic") | simulator.env("openai")
    return lambda *options: run_cli("eval", cases_path, *MODELS, "--tools", TOOL_SOURCE, *options, env=environment)


def test_table_lists_the_models_and_their_disagreements(run_eval):
    result = run_eval()
    header, passed_row, *_ = result.stdout.splitlines()
    assert result.exit_code == 0
    assert header.split() == MODELS
    assert passed_row.split() == ["passed", "100.0%", "[34.2,", "100.0]", "50.0%", "[9.5,", "90.5]"]
    assert "The models disagree on 1 case." in result.stdout
    assert "Missing call to get_weather." in result.stdout
    assert "[4/4]" in result.stderr
    assert_escaped(result.stdout)


@pytest.mark.parametrize(("threshold", "exit_code"), [("0.5", 0), ("0.51", 1), ("90", 2), ("nan", 2)])
def test_threshold_sets_the_exit_code(threshold, exit_code, run_eval):
    assert run_eval("--threshold", threshold).exit_code == exit_code


def test_json_output_is_the_same_after_resumption(run_eval, simulator, tmp_path):
    options = ["--json", "--repeats", 2, "--resume", tmp_path / "replies.jsonl"]
    output = run_eval(*options).json
    assert output["models"][MODELS[1]]["right_tool"]["value"] == 0.5
    assert output["disagreements"] == [MARKUP]
    assert run_eval(*options).json == output
    assert len(simulator.requests) == 8


def test_provider_errors_fail_the_command(run_eval, simulator):
    simulator.script = lambda request: Fail(401)
    result = run_eval()
    assert result.exit_code == 1
    assert "2 provider errors" in result.stderr
    assert "2 of 2 cases have only provider errors" in result.stderr


def test_dry_run_needs_no_key_and_writes_nothing(cases_path, simulator, tmp_path):
    options = [
        "--dry-run",
        "--json",
        "--repeats",
        3,
        "--resume",
        tmp_path / "replies.jsonl",
        "--base-url",
        simulator.url,
    ]
    result = run_cli("eval", "-", *MODELS, "-t", TOOL_SOURCE, *options, stdin=cases_path.read_bytes())
    assert result.json["request_count"] == 12
    assert not simulator.requests
    assert list(tmp_path.iterdir()) == [cases_path]


class PageParser(HTMLParser):
    def __init__(self):
        super().__init__()
        self.tags = set()
        self.texts = []

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.texts.append(data)


def test_html_report_shows_markup_as_text(run_eval, tmp_path):
    run_eval("--html", tmp_path / "report.html")
    parser = PageParser()
    parser.feed((tmp_path / "report.html").read_text(encoding="utf-8"))
    assert not parser.tags & {"script", "img", "link"}
    assert sum(MARKUP in text for text in parser.texts) == 3  # The id, the prompt and the answer.


@pytest.mark.parametrize("name", ["absent/report.html", "cases.jsonl", "."])
def test_invalid_html_path_fails_before_any_request(name, run_eval, simulator, tmp_path):
    assert run_eval("--html", tmp_path / name).exit_code == 2
    assert not simulator.requests


@pytest.mark.full
def test_terminal_shows_a_progress_bar(cases_path, simulator):
    simulator.script = lambda request: "Hello."
    with open_terminal("eval", cases_path, "-t", TOOL_SOURCE, env=simulator.env("anthropic")) as terminal:
        terminal.wait_for_text("Evaluating")
        terminal.wait_for_text("1 case failed.")
