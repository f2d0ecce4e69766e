import asyncio
import inspect

import pytest
from temporal_cluster import TemporalServer

from support.databases import create_database
from toolwire import Store

TEST_TIMEOUT_SECONDS = 850


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    """Run each async test in this directory on its own event loop."""
    if not inspect.iscoroutinefunction(pyfuncitem.obj):
        return None
    arguments = {name: pyfuncitem.funcargs[name] for name in inspect.signature(pyfuncitem.obj).parameters}
    asyncio.run(asyncio.wait_for(pyfuncitem.obj(**arguments), TEST_TIMEOUT_SECONDS))
    return True


@pytest.fixture(scope="session")
def address():
    with TemporalServer() as server:
        yield server.address


@pytest.fixture(scope="session")
def shared_database_url(postgres_server):
    return create_database(postgres_server)


@pytest.fixture
def store(shared_database_url):
    with Store(shared_database_url) as store:
        yield store
