import os
import signal
from contextlib import nullcontext

import pytest
from hypothesis import HealthCheck, settings

from support.databases import create_database, start_postgres
from support.grid import DIALECTS, DRIVER_PARAMS, ROUTES, App, assert_conversation_portable
from toolwire import Store
from toolwire.testing import Simulator

# No test may connect beyond the loopback interface, or depend on the developer's keys.
for name in list(os.environ):
    is_toolwire_setting = name in ("TOOLWIRE_MODEL", "TOOLWIRE_BASE_URL")
    if (
        is_toolwire_setting
        or name.startswith(("ANTHROPIC_", "OPENAI_", "AZURE_", "AWS_", "GOOGLE_"))
        or name.endswith("_API_KEY")
    ):
        del os.environ[name]
os.environ.update(
    LITELLM_LOCAL_MODEL_COST_MAP="True",
    LITELLM_OFFLINE_MODE="true",
    AWS_EC2_METADATA_DISABLED="true",
    NO_GCE_CHECK="true",
    AWS_REGION="us-east-1",
    CLOUD_ML_REGION="us-east5",
    ANTHROPIC_VERTEX_PROJECT_ID="dummy",
    no_proxy="127.0.0.1,localhost",
)

# A shell starts its background jobs with SIGINT ignored, and some tests send it.
signal.signal(signal.SIGINT, signal.default_int_handler)

# The rejections that a request cannot prevent.
RECOVERABLE_RULES = ("thinking-binding", "context-window")

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture
def simulator():
    with Simulator() as server:
        yield server


@pytest.fixture(params=DIALECTS)
def provider(request):
    return request.param


@pytest.fixture(params=DRIVER_PARAMS)
def driver(request):
    return request.param


def check_app(app):
    """After a test, every provider must accept each conversation that it used."""
    with app.loop:
        yield app
    assert not [
        request.rejection for request in app.simulator.rejections if request.rejection.rule not in RECOVERABLE_RULES
    ]
    for conversation in set(app.conversations):
        assert_conversation_portable(conversation)


@pytest.fixture(params=ROUTES)
def app(request, simulator, driver):
    """Every route, with every driver."""
    yield from check_app(App(simulator, request.param, driver))


@pytest.fixture
def http_app(simulator, provider, driver):
    """Every dialect over direct HTTP, with every driver."""
    yield from check_app(App(simulator, provider, driver))


@pytest.fixture(params=["run", "astream"])
def single_dialect_app(request, simulator):
    """One dialect, sync and async: for what does not depend on the wire."""
    yield from check_app(App(simulator, "anthropic", request.param))


@pytest.fixture(params=["run", "astream", "stream+store", "arun+store"])
def persistent_app(request, simulator, tmp_path):
    """One dialect, sync and async, with and without a store."""
    driver, _, has_store = request.param.partition("+")
    with Store(f"sqlite:///{tmp_path}/store.db") if has_store else nullcontext() as store:
        yield from check_app(App(simulator, "anthropic", driver, store))


@pytest.fixture(scope="session")
def postgres_server():
    with start_postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.full)])
def database_url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/store.db"
    return create_database(request.getfixturevalue("postgres_server"))
