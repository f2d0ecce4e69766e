"""The timeline and JSON output of `toolwire show`."""

from pathlib import Path

from cli_support import UNSAFE_TEXT, assert_escaped, run_cli, run_cli_on_json

from support.wire import create_chat_call
from toolwire import Conversation

VERSION_1_FILE = Path(__file__).parents[1] / "formats" / "conversation-1.json"


def test_timeline_shows_usage_calls_and_results():
    lines = run_cli("show", VERSION_1_FILE).stdout.splitlines()
    assert "anthropic:claude-sonnet-5-6 · 1.2 s · 90 tokens in (40 cached), 12 out" in lines
    assert '  → get_weather {"city": "서울"}' in lines
    assert "  ✗ get_weather get_weather was not run." in lines


def test_json_output_has_totals_and_pending_keys():
    summary = run_cli("show", VERSION_1_FILE, "--json").json
    assert summary["calls"] == 3
    assert summary["usage"]["input_tokens"] == 90
    assert summary["pending"][0]["key"] == Conversation.from_json(VERSION_1_FILE.read_bytes()).unanswered[0].key


def test_results_are_escaped_and_truncated_unless_full_is_passed():
    history = [
        {"role": "user", "content": "Hi"},
        {"role": "assistant", "content": UNSAFE_TEXT, "tool_calls": [create_chat_call(UNSAFE_TEXT, UNSAFE_TEXT)]},
        {"role": "tool", "tool_call_id": "c1", "content": "x" * 999},
    ]
    truncated_output = run_cli_on_json(history, "show").stdout
    full_output = run_cli_on_json(history, "show", "--full").stdout
    assert "x" * 999 in full_output
    assert "x" * 999 not in truncated_output
    assert_escaped(truncated_output)
    assert_escaped(full_output)
