"""Invalid options are rejected before Temporal is contacted."""

import pytest

from toolwire import ConfigError, Runner
from toolwire.temporal import ToolwirePlugin, get_run_handle, start_run
from toolwire.testing import ScriptedModel


def test_runner_needs_a_store():
    with pytest.raises(ConfigError, match=r"runners\['shop'\] has no store"):
        ToolwirePlugin({"shop": Runner(ScriptedModel())})


@pytest.mark.parametrize(
    "options",
    [
        {"runners": []},
        {"runners": {"shop": "openai"}},
        {"context_factory": {}},
        {"rounds_per_activity": 0},
        {"seconds_per_activity": "60"},
        {"cache_size": -1},
    ],
    ids=str,
)
def test_invalid_plugin_option(options):
    with pytest.raises(ConfigError, match=next(iter(options))):
        ToolwirePlugin(**{"runners": {}} | options)


@pytest.mark.parametrize(
    "options",
    [
        {"runner_name": None},
        {"prompt": None},
        {"prompt": " "},
        {"task_queue": ""},
        {"conversation_id": "a" * 256},
        {"context": {"connection": object()}},
        {"context": {1: "an int key"}},
        {"store": "sqlite:///app.db"},
        {"heartbeat_timeout": 0},
    ],
    ids=lambda options: next(iter(options)),
)
async def test_invalid_start_option(options):
    with pytest.raises(ConfigError, match=next(iter(options))):
        await start_run(None, **{"runner_name": "shop", "prompt": "Go.", "task_queue": "shop"} | options)


def test_invalid_conversation_id_for_a_handle():
    with pytest.raises(ConfigError, match="conversation_id"):
        get_run_handle(None, 7)
