"""Token counts, the prefix cache and the context window."""

import pytest
from simulator_requests import (
    OMITTED,
    build_assistant_message,
    build_chat_request,
    build_converse_request,
    build_gemini_request,
    build_messages_request,
    build_responses_request,
    build_text,
    build_user_content,
    build_user_message,
    fetch_reply,
    find_violated_rule,
    read_body,
    send_request,
)

from toolwire.testing import Turn
from toolwire.testing._simulator import Engine

CACHE_MARK = {"type": "ephemeral"}
LONG_TEXT = "word " * 1600  # 2,000 tokens.


def fetch_usages(*requests, usage_key="usage", step="Hello"):
    """Send `requests` to one engine, and return the usage of each reply."""
    engine = Engine()
    return [fetch_reply(request, step, engine)[usage_key] for request in requests]


def test_claude_reads_what_an_earlier_mark_wrote():
    history = [build_user_message(), build_assistant_message(), build_user_message()]
    first, second = fetch_usages(
        build_messages_request(system=LONG_TEXT, cache_control=CACHE_MARK),
        build_messages_request(*history, system=LONG_TEXT, cache_control=CACHE_MARK),
    )
    assert first["input_tokens"] == 0
    assert first["cache_read_input_tokens"] == 0
    assert first["cache_creation_input_tokens"] > 2000
    assert second["cache_read_input_tokens"] == first["cache_creation_input_tokens"]
    assert second["cache_creation_input_tokens"] in range(1, 30)


@pytest.mark.parametrize(
    ("model", "changed_fields", "is_hit"),
    [
        pytest.param("sonnet-5-6", {}, True, id="unchanged"),
        pytest.param("haiku-4-5", {}, False, id="below-minimum"),
        pytest.param("sonnet-5-6", {"cache_control": OMITTED}, False, id="no-mark"),
        pytest.param(
            "sonnet-5-6", {"tools": [{"name": "f", "input_schema": {"type": "object"}}]}, False, id="new-tool"
        ),
        pytest.param(
            "sonnet-5-6", {"messages": [build_user_message(*[build_text()] * 20)]}, True, id="within-lookback"
        ),
        pytest.param("sonnet-5-6", {"messages": [build_user_message(*[build_text()] * 21)]}, False, id="past-lookback"),
    ],
)
def test_claude_cache_hit(model, changed_fields, is_hit):
    first_request = build_messages_request(model=model, system=[build_text(LONG_TEXT, cache_control=CACHE_MARK)])
    second_request = build_messages_request(
        model=model, system=LONG_TEXT, **{"cache_control": CACHE_MARK, **changed_fields}
    )
    _, second = fetch_usages(first_request, second_request)
    assert (second["cache_read_input_tokens"] > 2000) is is_hit


@pytest.mark.parametrize(
    ("fields", "is_hit"),
    [
        pytest.param({"model": "gpt-6.1-sol", "instructions": LONG_TEXT}, True, id="instructions"),
        pytest.param({"model": "gpt-6.1-sol", "instructions": LONG_TEXT[:4000]}, False, id="below-minimum"),
        pytest.param({"model": "gpt-6.2-sol", "instructions": LONG_TEXT}, False, id="instructions-last"),
        pytest.param({"input": [{"role": "developer", "content": LONG_TEXT}]}, True, id="developer-message"),
        pytest.param({"input": LONG_TEXT, "prompt_cache_options": {"mode": "explicit"}}, False, id="explicit-no-mark"),
    ],
)
def test_openai_cache_hit(fields, is_hit):
    request = build_responses_request(**fields)
    first, second = fetch_usages(request, request)
    assert first["input_tokens"] > 1000
    assert second["input_tokens"] == first["input_tokens"]
    assert second["input_tokens_details"]["cached_tokens"] == (first["input_tokens"] if is_hit else 0)


def test_chat_reads_only_the_unchanged_prefix():
    system = {"role": "system", "content": LONG_TEXT}
    _, second = fetch_usages(
        build_chat_request(system, build_user_message()),
        build_chat_request(system, build_user_message(build_text(LONG_TEXT))),
    )
    assert second["prompt_tokens_details"]["cached_tokens"] in range(2000, 2100)
    assert second["prompt_tokens"] > 4000


def test_gemini_prompt_count_includes_cached_tokens_and_candidates_exclude_thoughts():
    request = build_gemini_request(build_user_content({"text": LONG_TEXT}))
    first, second = fetch_usages(request, request, usage_key="usageMetadata", step=Turn("Hi", thinking=LONG_TEXT))
    assert "cachedContentTokenCount" not in first
    assert second["cachedContentTokenCount"] == first["promptTokenCount"]
    assert second["promptTokenCount"] == first["promptTokenCount"]
    assert second["candidatesTokenCount"] < 10
    assert (
        second["totalTokenCount"]
        == second["promptTokenCount"] + second["candidatesTokenCount"] + second["thoughtsTokenCount"]
    )


def test_converse_input_count_excludes_cached_tokens():
    request = build_converse_request(system=[{"text": LONG_TEXT}, {"cachePoint": {"type": "default", "ttl": "1h"}}])
    unmarked_request = build_converse_request(system=[{"text": LONG_TEXT}])
    first, second, unmarked = fetch_usages(request, request, unmarked_request)
    written_tokens = first["cacheWriteInputTokens"]
    assert written_tokens > 2000
    assert first["cacheDetails"] == [{"ttl": "1h", "inputTokens": written_tokens}]
    assert second["cacheReadInputTokens"] == written_tokens
    assert second["cacheWriteInputTokens"] == 0
    assert second["totalTokens"] == second["inputTokens"] + written_tokens + second["outputTokens"]
    assert unmarked["inputTokens"] == second["inputTokens"] + written_tokens


@pytest.mark.parametrize(
    ("long_request", "expected_phrase"),
    [
        (build_messages_request(system=LONG_TEXT), b"prompt is too long"),
        (build_chat_request({"role": "user", "content": LONG_TEXT}), b"maximum context length"),
        (build_responses_request(input=LONG_TEXT), b"exceeds the context window"),
        (
            build_gemini_request(build_user_content({"text": LONG_TEXT})),
            b"exceeds the maximum number of tokens allowed",
        ),
        (build_converse_request(system=[{"text": LONG_TEXT}]), b"Input is too long"),
    ],
)
def test_overflow_has_the_vendors_message(long_request, expected_phrase):
    assert find_violated_rule(long_request, context_window=2100) is None
    assert find_violated_rule(long_request, context_window=1900) == "context-window"
    assert expected_phrase in read_body(send_request(Engine(context_window=1900), long_request))
