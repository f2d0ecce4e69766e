"""Third-party use: adding a provider or a wire format, and running the suite on it by subclassing."""

import json
import os
import runpy
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from conformance_providers import register_temporarily

from toolwire import Model, RateLimitError, Runner
from toolwire.adapter import CallFragment, Provider, find_dialect, find_provider
from toolwire.testing import Call, Conformance, Fail, ScriptedModel, Simulator
from toolwire_adapters.chat import Chat

EXAMPLE_PATH = Path(__file__).parents[3] / "examples" / "custom_provider.py"


@pytest.fixture
def acme_provider():
    with register_temporarily(runpy.run_path(str(EXAMPLE_PATH))["ACME"]):
        yield


@pytest.mark.usefixtures("acme_provider")
class TestAcme(Conformance):
    def make_model(self, simulator):
        return simulator.model("acme")


def test_example_dialect_overrides_error_encoding_and_classification(acme_provider):
    model = ScriptedModel([Call("missing"), Fail(429, code="acme_wallet_empty")], "acme", retries=2)
    with pytest.raises(RateLimitError):
        Runner(model).run("Go.")
    assert len(model.requests) == 2
    assert model.requests[1].body["messages"][-1]["failed"] is True


def run_python(*arguments, **environment):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, check=True).stdout


def test_example_runs():
    assert run_python(EXAMPLE_PATH) == "It is clear in Oslo.\n"


def test_entry_point_of_another_distribution_is_found(tmp_path):
    shutil.copy(EXAMPLE_PATH, tmp_path)
    metadata_directory = tmp_path / "toolwire_acme-1.0.dist-info"
    metadata_directory.mkdir()
    (metadata_directory / "METADATA").write_text("Metadata-Version: 2.1\nName: toolwire-acme\nVersion: 1.0\n")
    (metadata_directory / "entry_points.txt").write_text("[toolwire.providers]\nacme = custom_provider:ACME\n")
    with Simulator(["Beep."]) as simulator:
        environment = {"TOOLWIRE_MODEL": "acme", "ACME_BASE_URL": simulator.url, "ACME_API_KEY": "dummy"}
        output = run_python(
            "-c", "import toolwire; print(toolwire.Runner().run('Hi').text)", PYTHONPATH=str(tmp_path), **environment
        )
    assert output == "Beep.\n"
    assert simulator.requests[0].headers["x-acme-key"] == "dummy"


class EnvelopedDialect(Chat):
    """A format that the simulator cannot read: its own path, and an envelope around each request and reply."""

    path = "/generate"

    def encode_request(self, request):
        return {"request": super().encode_request(request)}

    def decode(self, response):
        return super().decode(response.get("response", response))  # A folded stream has no envelope.

    def decode_history(self, history):
        return super().decode_history(history["request"])


class EnvelopedSimulator(Simulator):
    def respond(self, path, headers, body):
        response = super().respond("/chat/completions", headers, json.dumps(json.loads(body)["request"]).encode())
        if response.status != 200 or self.requests[-1].stream:
            return response
        return replace(response, chunks=[b'{"response":%s}' % b"".join(response.chunks)])


class TestOwnWireFormat(Conformance):
    simulator_class = EnvelopedSimulator
    modes = ("sync", "async-stream")

    def make_model(self, simulator):
        return Model("enveloped:any", base_url=simulator.url)

    @pytest.fixture(autouse=True)
    def enveloped_provider(self):
        with register_temporarily(Provider("enveloped", EnvelopedDialect(), needs_key=False)):
            yield


class RequiredMembersDialect:
    """A built-in dialect without its optional features: it has no `vendor_tools`, and emits no `CallFragment`."""

    def __init__(self, dialect):
        self.dialect = dialect

    def __getattr__(self, name):
        if name == "vendor_tools":
            raise AttributeError(name)
        return getattr(self.dialect, name)

    def fold(self, emit):
        return self.dialect.fold(lambda delta: None if isinstance(delta, CallFragment) else emit(delta))


@pytest.mark.parametrize("provider_name", ["anthropic", "openai-chat"])
@pytest.mark.parametrize("rule", ["native-tools-run", "provider-tools-reported", "arguments-streamed"])
def test_dialect_without_the_optional_features_passes(provider_name, rule):
    provider = find_provider(provider_name)
    suite = Conformance()
    suite.make_model = lambda simulator: simulator.model(provider_name)
    with register_temporarily(provider._replace(dialect=RequiredMembersDialect(find_dialect(provider.dialect)))):
        suite.check(rule, "sync-stream")
