"""The pytest plugin. It loads in every project that has toolwire, so all of its behaviour is opt-in."""

# Pytest calls `inspect.signature` on each fixture, which would evaluate its annotations and import the simulator.
from __future__ import annotations

import re
from collections.abc import Generator, Iterator
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import Any
from zlib import crc32

import pytest

from toolwire import testing

_HELP = "reject requests from any toolwire model that is neither scripted nor connected to a Simulator"
_CASSETTE_MARKER = "toolwire_cassette"
_MAX_FILE_STEM_LENGTH = 100
_HAS_PASSED = pytest.StashKey[bool]()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("toolwire").addoption("--toolwire-forbid-real-requests", action="store_true", help=_HELP)
    parser.addini("toolwire_forbid_real_requests", _HELP, type="bool", default=False)
    parser.getgroup("toolwire").addoption(
        "--toolwire-cassette-mode",
        choices=("once", "replay", "record"),
        help=f"override the mode of every {_CASSETTE_MARKER} marker",
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", f"{_CASSETTE_MARKER}(path=None, mode='once'): record or replay model requests")
    # A fixture would start too late to block a request that is sent while a test module is imported.
    if config.getoption("toolwire_forbid_real_requests") or config.getini("toolwire_forbid_real_requests"):
        stack = ExitStack()
        stack.enter_context(testing.forbid_real_requests())
        config.add_cleanup(stack.close)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if report.when == "call":
        item.stash[_HAS_PASSED] = report.passed
    return report


@pytest.fixture(autouse=True)
def _apply_toolwire_cassette(request: pytest.FixtureRequest) -> Iterator[None]:
    """`use_cassette` for a test that has the marker, and for its function-scoped fixtures."""
    if (marker := request.node.get_closest_marker(_CASSETTE_MARKER)) is None:
        yield
        return
    with _open_marker_cassette(request.node, *marker.args, **marker.kwargs) as cassette:
        yield
        if not request.node.stash.get(_HAS_PASSED, False):
            cassette.discard()


def _open_marker_cassette(
    item: pytest.Item, path: str | Path | None = None, mode: Any = "once"
) -> AbstractContextManager[testing.Cassette]:
    relative_path = _get_default_cassette_path(item) if path is None else path
    return testing.use_cassette(
        item.path.parent / relative_path, item.config.getoption("toolwire_cassette_mode") or mode
    )


def _get_default_cassette_path(item: pytest.Item) -> Path:
    name = ".".join([*(node.name for node in item.listchain() if isinstance(node, pytest.Class)), item.name])
    stem = re.sub(r"[^\w.\[\]-]", "_", name, flags=re.ASCII)[:_MAX_FILE_STEM_LENGTH]
    if stem != name:  # Two parameter ids may differ only in the characters that were replaced.
        stem += f"-{crc32(name.encode(errors='replace')):08x}"
    return Path("cassettes", item.path.stem, f"{stem}.json")


@pytest.fixture
def scripted_model() -> testing.ScriptedModel:
    """A `ScriptedModel` with an empty script. Add steps with `play`."""
    return testing.ScriptedModel()


@pytest.fixture
def toolwire_simulator() -> Iterator[testing.Simulator]:
    """A running `Simulator` with an empty script. Add steps with `play`."""
    with testing.Simulator() as simulator:
        yield simulator


@pytest.fixture
def simulated_provider(
    toolwire_simulator: testing.Simulator, monkeypatch: pytest.MonkeyPatch, request: pytest.FixtureRequest
) -> testing.Simulator:
    """A `Simulator` that the environment variables select, for code that creates its own `Model()` or `Runner()`.

    The provider is "anthropic", or the spec that the test passes as an indirect parameter.
    """
    for name, value in toolwire_simulator.env(getattr(request, "param", "anthropic")).items():
        monkeypatch.setenv(name, value)
    return toolwire_simulator


@pytest.fixture
def no_real_requests() -> Iterator[None]:
    """`forbid_real_requests` for one test."""
    with testing.forbid_real_requests():
        yield
