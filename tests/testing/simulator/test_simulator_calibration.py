"""The rules against recorded traffic: a request that a vendor accepted must not be rejected.

The recordings have no headers, so each request is sent with the API version of its time and the one beta that some
of them need. Their signatures were issued by the vendors, which requires `foreign_signatures`.
"""

import copy
import gzip
import json
import os
from collections import Counter
from functools import cache
from pathlib import Path
from urllib.parse import quote

import pytest
from simulator_requests import VERTEX_PREFIX, Request, find_violated_rule

pytestmark = pytest.mark.full

PATHS = {"anthropic": "/v1/messages", "openai-chat": "/v1/chat/completions", "openai-responses": "/v1/responses"}
NATIVE_PATHS = {
    "gemini": "/v1beta/models/{}:generateContent",
    "vertex": VERTEX_PREFIX + "/models/{}:generateContent",
    "bedrock": "/model/{}/converse",
}
HEADERS = {
    "authorization": "Bearer k",
    "anthropic-version": "2023-06-01",
    "anthropic-beta": "mid-conversation-tool-changes-2026-07-01",
}


@cache
def load_exchanges(file_name):
    if not (data_directory := os.environ.get("TOOLWIRE_TEST_DATA")):
        pytest.skip("TOOLWIRE_TEST_DATA is not set")
    with gzip.open(Path(data_directory) / file_name) as lines:
        return [json.loads(line) for line in lines]


def build_request(exchange):
    path = PATHS.get(exchange["dialect"]) or NATIVE_PATHS[exchange["vendor"]].format(quote(exchange["model"], safe=""))
    return Request(path, exchange["request"], HEADERS)


def select_requests(file_name, status, *vendors):
    exchanges = [exchange for exchange in load_exchanges(file_name) if exchange["status"] == status]
    return [build_request(exchange) for exchange in exchanges if exchange["vendor"] in vendors]


def count_violations(requests, foreign_signatures=True):
    return Counter(find_violated_rule(request, foreign_signatures=foreign_signatures) for request in requests)


@pytest.mark.parametrize(
    ("file_name", "vendors", "request_count"),
    [
        ("traffic.jsonl.gz", ("anthropic", "openai"), 875),
        ("traffic.jsonl.gz", ("deepseek", "mistral"), 123),
        ("traffic-native.jsonl.gz", ("vertex",), 140),
        ("traffic-native.jsonl.gz", ("bedrock",), 239),
    ],
)
def test_accepted_requests_are_accepted(file_name, vendors, request_count):
    assert count_violations(select_requests(file_name, 200, *vendors)) == {None: request_count}


def test_gemini_api_requests_are_accepted_except_for_a_zero_thinking_budget():
    """Since these were recorded, the Gemini API routes gemini-2.5-flash to a model that cannot disable thinking."""
    requests = select_requests("traffic-native.jsonl.gz", 200, "gemini")
    assert count_violations(requests) == {None: 622, "thinking-budget": 33}
    rejected_requests = [
        copy.deepcopy(request) for request in requests if find_violated_rule(request, foreign_signatures=True)
    ]
    for request in rejected_requests:
        assert "/gemini-2.5-flash:" in request.path
        thinking_config = request.body["generationConfig"].pop("thinkingConfig")
        assert thinking_config.get("thinkingBudget", thinking_config.get("thinking_budget")) == 0
    assert count_violations(rejected_requests) == {None: 33}


def test_only_signed_thinking_requires_foreign_signatures():
    requests = select_requests("traffic.jsonl.gz", 200, "anthropic", "openai")
    assert count_violations(requests, foreign_signatures=False) == {None: 866, "thinking-signature": 9}


@pytest.mark.parametrize(
    ("file_name", "vendors", "expected"),
    [
        ("traffic.jsonl.gz", ("anthropic", "openai"), {"effort": 1, None: 11}),
        ("traffic-native.jsonl.gz", tuple(NATIVE_PATHS), {"role": 1, "result-content": 1, None: 11}),
    ],
)
def test_rejected_requests(file_name, vendors, expected):
    """The accepted ones depend on what the simulator cannot know: keys, model lists, remote files, context windows."""
    assert count_violations(select_requests(file_name, 400, *vendors)) == expected
