"""Keys, URLs, SigV4 and OAuth, against loopback servers."""

import asyncio
import hashlib
import hmac
import json
import logging
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest
from native_support import API_KEY, build_converse_response, build_gemini_response, build_json_response
lazy from cryptography.hazmat.primitives import serialization
lazy from cryptography.hazmat.primitives.asymmetric import rsa

from toolwire import AuthError, ConfigError, Model, ProviderError
from toolwire_adapters.converse.connection import find_region
from toolwire_adapters.credentials import CredentialCache
from toolwire_adapters.gemini.connection import build_vertex_url

GEMINI_ANSWER = build_gemini_response({"text": "Done."})
CONVERSE_ANSWER = build_converse_response({"text": "Done."})
SECRET_KEY = "dummy-secret-access-key"
SESSION_TOKEN = "dummy-session-token"


@pytest.mark.parametrize(
    ("variables", "expected_key"),
    [({"GEMINI_API_KEY": "second"}, "second"), ({"GEMINI_API_KEY": "second", "GOOGLE_API_KEY": "first"}, "first")],
)
def test_the_gemini_api_reads_the_variables_of_google_genai(server, monkeypatch, variables, expected_key):
    for name, value in {**variables, "GOOGLE_GEMINI_BASE_URL": server.url}.items():
        monkeypatch.setenv(name, value)
    server.responses = [GEMINI_ANSWER]
    Model("google:gemini-x").send("Hi.")
    assert server.requests[0].path == "/v1beta/models/gemini-x:generateContent"
    assert server.requests[0].headers["x-goog-api-key"] == expected_key


@pytest.mark.parametrize(("suffix", "expected_prefix"), [("/v1beta/", "/v1beta"), ("/proxy", "/proxy/v1")])
def test_the_api_version_is_added_unless_the_base_url_has_one(server, monkeypatch, suffix, expected_prefix):
    monkeypatch.setenv("GOOGLE_GENAI_API_VERSION", "v1")
    server.create_model("google:gemini-x", GEMINI_ANSWER, base_url=server.url + suffix).send("Hi.")
    assert server.requests[0].path == f"{expected_prefix}/models/gemini-x:generateContent"


@pytest.mark.parametrize(
    ("spec", "variable_name"),
    [("google", "GOOGLE_API_KEY"), ("google-vertex", "GOOGLE_CLOUD_PROJECT"), ("bedrock-converse", "AWS_REGION")],
)
def test_missing_configuration_names_the_variable_at_the_first_request(spec, variable_name):
    model = Model(spec)
    with pytest.raises(ConfigError, match=variable_name):
        model.send("Hi.")


@pytest.mark.parametrize("spec", ["google", "google-vertex", "bedrock-converse"])
def test_a_key_with_a_line_break_is_rejected_without_quoting_it(server, spec):
    with pytest.raises(ConfigError) as caught:
        server.create_model(spec, api_key="secret\r\nx-other: 1")
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize(
    ("location", "host"),
    [
        ("global", "aiplatform.googleapis.com"),
        ("eu", "aiplatform.eu.rep.googleapis.com"),
        ("us-central1", "us-central1-aiplatform.googleapis.com"),
    ],
)
def test_the_vertex_host_depends_on_the_location(monkeypatch, location, host):
    monkeypatch.setenv("GOOGLE_CLOUD_LOCATION", location)
    assert build_vertex_url("", has_api_key=True) == "https://aiplatform.googleapis.com/v1beta1/publishers/google"
    monkeypatch.setenv("GOOGLE_CLOUD_PROJECT", "shop")
    expected_url = f"https://{host}/v1beta1/projects/shop/locations/{location}/publishers/google"
    assert build_vertex_url("", has_api_key=False) == expected_url


def test_a_location_or_region_must_be_a_host_label(monkeypatch):
    monkeypatch.setenv("GOOGLE_CLOUD_PROJECT", "shop")
    monkeypatch.setenv("GOOGLE_CLOUD_LOCATION", "us central")
    monkeypatch.setenv("AWS_REGION", "us/east")
    with pytest.raises(ConfigError, match="GOOGLE_CLOUD_LOCATION"):
        build_vertex_url("", has_api_key=False)
    with pytest.raises(ConfigError, match="AWS_REGION"):
        find_region("")


def test_the_region_comes_from_the_url_then_the_environment_then_the_profile(monkeypatch):
    with open(os.environ["AWS_CONFIG_FILE"], "w") as file:
        file.write("[default]\nregion = eu-north-1\n")
    assert find_region("") == "eu-north-1"
    monkeypatch.setenv("AWS_DEFAULT_REGION", "eu-west-2")
    assert find_region("") == "eu-west-2"
    monkeypatch.setenv("AWS_REGION", "eu-west-1")
    assert find_region("") == "eu-west-1"
    assert find_region("https://bedrock-runtime.us-west-2.amazonaws.com") == "us-west-2"


def test_an_api_key_imports_no_cloud_library(server):
    server.responses = [GEMINI_ANSWER, GEMINI_ANSWER, CONVERSE_ANSWER]
    program = f"""
import sys, toolwire
for spec in ("google", "google-vertex", "bedrock-converse"):
    toolwire.Model(spec, base_url={server.url!r}, api_key={API_KEY!r}).send("Hi.")
print([name for name in sys.modules if name.startswith(("botocore", "google.auth"))])
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "[]"
    assert server.requests[1].headers["x-goog-api-key"] == API_KEY
    assert server.requests[2].headers["authorization"] == f"Bearer {API_KEY}"


@pytest.fixture
def aws_credentials(monkeypatch):
    monkeypatch.setenv("AWS_REGION", "eu-west-1")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "AKIDDUMMY")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET_KEY)
    monkeypatch.setenv("AWS_SESSION_TOKEN", SESSION_TOKEN)


def compute_authorization(request):
    """Compute Signature Version 4 from the request as the server received it, without botocore."""
    names = ["content-type", "host", "x-amz-date", "x-amz-security-token"]
    timestamp = request.headers["x-amz-date"]
    scope = [timestamp[:8], "eu-west-1", "bedrock", "aws4_request"]
    header_lines = [f"{name}:{request.headers[name]}" for name in names]
    body_digest = hashlib.sha256(request.data).hexdigest()
    canonical = "\n".join(["POST", quote(request.path), "", *header_lines, "", ";".join(names), body_digest])
    text = "\n".join(["AWS4-HMAC-SHA256", timestamp, "/".join(scope), hashlib.sha256(canonical.encode()).hexdigest()])
    digest = f"AWS4{SECRET_KEY}".encode()
    for value in [*scope, text]:
        digest = hmac.digest(digest, value.encode(), "sha256")
    credential = f"AKIDDUMMY/{'/'.join(scope)}"
    return f"AWS4-HMAC-SHA256 Credential={credential}, SignedHeaders={';'.join(names)}, Signature={digest.hex()}"


@pytest.mark.usefixtures("aws_credentials")
@pytest.mark.parametrize("is_async", [False, True])
def test_the_signature_covers_the_request_as_it_is_sent(server, is_async):
    spec = "bedrock-converse:arn:aws:bedrock:eu-west-1:000000000000:inference-profile/eu.amazon.nova-pro-v1:0"
    model = server.create_model(spec, CONVERSE_ANSWER, api_key=None)
    reply = asyncio.run(model.asend("Grüße")) if is_async else model.send("Grüße")
    (request,) = server.requests
    assert reply.text == "Done."
    assert request.headers["x-amz-security-token"] == SESSION_TOKEN
    assert request.headers["authorization"] == compute_authorization(request)


@pytest.mark.usefixtures("aws_credentials")
def test_a_session_token_is_in_neither_errors_nor_logs(server, caplog):
    rejection = build_json_response({"message": f"The canonical string had x-amz-security-token:{SESSION_TOKEN}"}, 403)
    with caplog.at_level(logging.DEBUG), pytest.raises(AuthError) as caught:
        server.create_model("bedrock-converse", rejection, api_key=None).send("Hi.")
    assert SESSION_TOKEN not in str(caught.value)
    assert SESSION_TOKEN not in caplog.text
    assert SECRET_KEY not in caplog.text


def test_missing_aws_credentials_send_nothing(server, monkeypatch):
    monkeypatch.setenv("AWS_REGION", "eu-west-1")
    with pytest.raises(ConfigError, match="AWS_BEARER_TOKEN_BEDROCK"):
        server.create_model("bedrock-converse", api_key=None).send("Hi.")
    assert not server.requests


@pytest.fixture(scope="module")
def private_key_text():
    key = rsa.generate_private_key(public_exponent=65537, key_size=2048)
    encoding = serialization.Encoding.PEM
    return key.private_bytes(encoding, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()).decode()


@pytest.fixture
def oauth_server(server, monkeypatch, tmp_path, private_key_text):
    """`server`, also serving as the token endpoint of a service account."""
    account = {"type": "service_account", "project_id": "shop", "client_email": "app@shop.example"}
    path = tmp_path / "account.json"
    path.write_text(json.dumps({**account, "private_key": private_key_text, "token_uri": f"{server.url}/token"}))
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(path))
    monkeypatch.setenv("GOOGLE_CLOUD_PROJECT", "shop")
    monkeypatch.setenv("GOOGLE_API_KEY", "a-gemini-api-key")
    server.respond = lambda request: server.responses.pop(0) if request.path == "/token" else GEMINI_ANSWER
    return server


def build_token(number, lifetime_seconds=3600):
    return {"access_token": f"dummy-access-token-{number}", "expires_in": lifetime_seconds}


def list_authorizations(server):
    return [request.headers["authorization"] for request in server.requests if request.path != "/token"]


def test_concurrent_vertex_requests_share_one_token(oauth_server):
    model = oauth_server.create_model("google-vertex:gemini-x", build_token(1), api_key=None)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(model.send, ["Hi."] * 8))
    assert list_authorizations(oauth_server) == ["Bearer dummy-access-token-1"] * 8
    request = oauth_server.requests[-1]
    assert request.path == "/v1beta1/projects/shop/locations/global/publishers/google/models/gemini-x:generateContent"
    assert "x-goog-api-key" not in request.headers


def test_an_expired_token_is_refreshed(oauth_server):
    model = oauth_server.create_model("google-vertex", build_token(1, lifetime_seconds=1), build_token(2), api_key=None)
    model.send("Hi.")
    asyncio.run(model.asend("Hi."))
    assert list_authorizations(oauth_server) == ["Bearer dummy-access-token-1", "Bearer dummy-access-token-2"]


def test_a_rejected_refresh_is_an_auth_error(oauth_server):
    rejection = build_json_response({"error": "invalid_grant", "error_description": "Account disabled."}, 400)
    with pytest.raises(ProviderError, match="Account disabled") as caught:
        oauth_server.create_model("google-vertex", rejection, api_key=None).send("Hi.")
    assert type(caught.value) is AuthError
    assert not list_authorizations(oauth_server)


def test_a_missing_credentials_file_sends_nothing(server, monkeypatch, tmp_path):
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path / "missing.json"))
    with pytest.raises(ConfigError, match="gcloud auth"):
        server.create_model("google-vertex", api_key=None).send("Hi.")
    assert not server.requests


@pytest.mark.skipif(not hasattr(os, "fork"), reason="requires fork()")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_loads_its_own_credentials_while_the_parent_holds_the_lock():
    cache = CredentialCache(os.getpid)

    def exit_with_result():
        with cache.lock_credentials() as owner_id:
            os._exit(0 if owner_id == os.getpid() else 1)

    with cache.lock_credentials():
        if (child_id := os.fork()) == 0:
            thread = threading.Thread(target=exit_with_result)
            thread.start()
            thread.join(10)
            os._exit(2)
    assert os.waitpid(child_id, 0)[1] == 0
