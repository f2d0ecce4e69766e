"""Each rule rejects a request that violates it, and accepts the most similar request that does not."""

import ast
import re
from pathlib import Path

import pytest
from simulator_converse_cases import CONVERSE_CASES
from simulator_gemini_cases import GEMINI_CASES
from simulator_messages_cases import MESSAGES_CASES, build_result_request
from simulator_openai_cases import CALL, CHAT_CASES, OUTPUT, RESPONSES_CASES
from simulator_requests import (
    build_messages_request,
    build_responses_request,
    build_text,
    build_user_message,
    find_violated_rule,
)

from toolwire.testing import _simulator

CASES_BY_DIALECT = {
    "messages": MESSAGES_CASES,
    "chat": CHAT_CASES,
    "responses": RESPONSES_CASES,
    "gemini": GEMINI_CASES,
    "converse": CONVERSE_CASES,
}
# The index of the rule id among the arguments of each function that takes one.
RULE_ARGUMENT_INDEXES = {
    "Rejection": 0,
    "RequestRejected": 0,
    "reject_if": 1,
    "reject_parameter_if": 1,
    "check_length": 2,
    "check_content": 2,
    "check_pattern": 2,
    "get_union_member": 3,
}
# These need a script, engine options or generated data, so they have tests of their own.
RULES_WITHOUT_TABLE_ROW = {
    "json-body",
    "request-size",
    "context-window",
    "thinking-binding",
    "encrypted-content",
    "image-size",
}


def collect_source_rules():
    rules = set()
    for path in Path(_simulator.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            match node:
                case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)) if name in RULE_ARGUMENT_INDEXES:
                    rule_expression = node.args[RULE_ARGUMENT_INDEXES[name]]
                case ast.Assign(targets=[ast.Name(id="rule")]):
                    rule_expression = node.value
                case _:
                    continue
            match rule_expression:
                case ast.Constant(value=rule):
                    rules.add(rule)
                case ast.IfExp(body=ast.Constant(value=rule), orelse=ast.Constant(value=other_rule)):
                    rules.update([rule, other_rule])
    return rules


@pytest.mark.parametrize(
    "case",
    [pytest.param(case, id=f"{dialect}-{case.rule}") for dialect, cases in CASES_BY_DIALECT.items() for case in cases],
)
def test_rule_rejects_only_the_invalid_request(case):
    assert find_violated_rule(case.invalid) == case.rule
    assert find_violated_rule(case.valid) is None


def test_oversized_request_is_rejected():
    assert (
        find_violated_rule(build_messages_request(build_user_message(build_text("x" * 32 * 2**20)))) == "request-size"
    )


def test_oversized_result_is_rejected():
    assert find_violated_rule(build_responses_request(CALL, {**OUTPUT, "output": "x" * 10_485_761})) == "result-content"


def test_check_false_disables_the_rules():
    request = build_result_request(build_text())
    assert find_violated_rule(request) == "result-follows-call"
    assert find_violated_rule(request, check=False) is None


def test_every_rule_is_tested_and_documented():
    source_rules = collect_source_rules()
    table_rules = {case.rule for cases in CASES_BY_DIALECT.values() for case in cases}
    assert table_rules | RULES_WITHOUT_TABLE_ROW == source_rules
    page = (Path(__file__).parents[3] / "docs" / "simulator.md").read_text()
    documented_table = page.partition("| Subject | Rules |")[2].partition("\n\n")[0]
    assert set(re.findall(r"`([a-z-]+)`", documented_table)) == source_rules
