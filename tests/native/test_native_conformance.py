"""The conformance rules on model families other than each provider's default model."""

import pytest

from toolwire import Model
from toolwire.testing import Conformance

pytestmark = pytest.mark.full

SPECS = [
    "google:gemini-2.5-pro",
    "google-vertex:gemini-4-neon",
    "bedrock-converse:us.anthropic.claude-haiku-4-5-20251001-v1:0",
    "bedrock-converse:us.amazon.nova-2-lite-v1:0",
    "bedrock-converse:us.meta.llama4-maverick-17b-instruct-v1:0",
    "bedrock-converse:us.mistral.pixtral-large-2502-v1:0",
    "bedrock-converse:qwen.qwen3-vl-235b-a22b",
    "bedrock-converse:moonshotai.kimi-k2.5",
    "bedrock-converse:openai.gpt-oss-120b-1:0",
    "bedrock-converse:us.writer.palmyra-x5-v1:0",
]


@pytest.mark.parametrize("rule", Conformance.rules)
@pytest.mark.parametrize("spec", SPECS)
def test_family_satisfies_rule(spec, rule):
    suite = Conformance()
    suite.make_model = lambda simulator: Model(spec, base_url=simulator.base_url(spec), api_key="dummy")
    suite.check(rule, "sync-stream")
