"""Loading tools from a module, a Python file, a JSON file or an MCP server."""

import os
import re
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import reduce
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any
lazy from tempfile import TemporaryFile
lazy from traceback import extract_tb

import click

from toolwire import MCP, ConfigError, Conversation, Runner, Tool, ToolSearch, Toolset, ToolsetContext
from toolwire._cli.files import read_json
from toolwire._cli.terminal import print_stderr, redirect_user_output
from toolwire.lint._tool_building import has_implementation
lazy from toolwire._providers.registry import documents

HELP = """\b
A source of tools is one of:
  pkg.module, file.py            its Tool, Runner and toolset objects, and a list named tools
  pkg.module:name, file.py:name  one of those, a function, a definition, or a class with .tools
  file.json, -                   definitions in a provider's format or MCP's
  https://host/mcp               an MCP server, by its URL
  'mcp:python server.py'         an MCP server, by its command
"""
_MCP_SOURCE = re.compile(r"mcp:(?P<command>.*)|(?P<url>https?://.*)", re.IGNORECASE | re.DOTALL)
_PYTHON_SOURCE = re.compile(
    r"(?P<module>.*\.py|(?!.*\.(?:jsonl?|ndjson|txt|ya?ml)$)[^\W\d][\w.]*)(?::(?P<attribute>[\w.]+))?", re.IGNORECASE
)
_SERVER_LOG_LINE_COUNT = 10


def is_json_source(source: str) -> bool:
    if os.path.isfile(source) and not source.lower().endswith(".py"):
        return True
    return not (_MCP_SOURCE.fullmatch(source) or _PYTHON_SOURCE.fullmatch(source))


def load_tools(source: str, *, executable: bool = False) -> list[Any]:
    """Return the tools, functions and raw definitions of `source`. An MCP server stays connected until exit.

    If `executable` is true, a toolset is returned as it is. Otherwise it is replaced with its initial tools or, for
    an MCP command or URL, with the server's raw definitions, including the invalid ones.
    """
    items: list[Any] = []
    hint = ""
    if is_json_source(source):
        items = documents.find_definitions(read_json(source))
    elif match := _MCP_SOURCE.fullmatch(source):
        server = _connect_server(MCP(match["url"] or match["command"]))
        items = [server] if executable else server.definitions
    elif match := _PYTHON_SOURCE.fullmatch(source):
        with _wrap_user_code_errors(source):
            items = _load_python_tools(match["module"], match["attribute"], executable)
        hint = " Decorate functions with @tool, or name one, as in file.py:function."
    if not items:
        raise ConfigError(f"Source {source!r} has no tools.{hint}")
    return items


@contextmanager
def _wrap_user_code_errors(source: str) -> Iterator[None]:
    try:
        with redirect_user_output():
            yield
    except (Exception, SystemExit) as error:
        frames = [frame for frame in extract_tb(error.__traceback__) if frame.name == "<module>"]
        location = f" ({frames[-1].filename}, line {frames[-1].lineno})" if frames else ""
        raise ConfigError(f"Cannot load {source}{location}: {type(error).__name__}: {error}") from None


def _load_python_tools(module_name_or_path: str, attribute: str | None, keep_toolsets: bool) -> list[Any]:
    if module_name_or_path.lower().endswith(".py"):
        module = _import_file(Path(module_name_or_path).expanduser().resolve())
    else:
        sys.path.insert(0, os.getcwd())
        module = import_module(module_name_or_path)
    container = reduce(getattr, attribute.split("."), module) if attribute else _find_declared_tools(module)
    # Deduplicate by identity: a tool can be both a module attribute and an element of the module's list.
    return list({id(item): item for item in _flatten_tools(container, keep_toolsets)}.values())


def _import_file(path: Path) -> ModuleType:
    sys.path[:0] = [str(path.parent), os.getcwd()]
    loaded_module = sys.modules.get(path.stem)
    if loaded_module and getattr(loaded_module, "__file__", None) == str(path):
        return loaded_module
    # A file named email.py must not replace the `email` module in sys.modules.
    module_name = f"{path.stem}_{len(sys.modules)}" if loaded_module else path.stem
    spec = spec_from_file_location(module_name, path)
    if spec is None or spec.loader is None:
        raise ImportError(f"no loader accepts the file extension {path.suffix!r}; expected '.py'")
    module = module_from_spec(spec)
    sys.modules[module_name] = module
    spec.loader.exec_module(module)
    return module


def _find_declared_tools(module: ModuleType) -> list[Any]:
    """Return the attributes that `module` declares as tools. Its undecorated functions are never offered."""
    attributes = {name: value for name, value in vars(module).items() if not name.startswith("_")}
    declared_tools = [
        value
        for name, value in attributes.items()
        if isinstance(value, Tool | Runner)
        or _is_toolset(value)
        or (name.lower() == "tools" and isinstance(value, list | tuple))
    ]
    return declared_tools or [value for value in attributes.values() if documents.is_definition(value)]


def _is_toolset(value: object) -> bool:
    return isinstance(value, Toolset) and not isinstance(value, type)


def _flatten_tools(container: Any, keep_toolsets: bool) -> Iterator[Any]:
    if isinstance(container, type):
        container = container().tools
    if isinstance(container, MCP):
        _connect_server(container)
    if isinstance(container, ToolSearch) and not keep_toolsets:
        yield from container.list_catalog(ToolsetContext(Conversation()))
    elif _is_toolset(container):
        yield from [container] if keep_toolsets else container.list_tools(ToolsetContext(Conversation()))
    elif isinstance(container, dict):
        yield from documents.find_definitions(container)
    elif has_implementation(container):
        yield container
    elif isinstance(container, Iterable) and not isinstance(container, str | bytes):
        for element in container:
            yield from _flatten_tools(element, keep_toolsets)
    else:
        yield from _flatten_tools(container.tools, keep_toolsets)


def _connect_server(server: MCP) -> MCP:
    context = click.get_current_context()
    server.stderr = context.with_resource(_capture_server_log())
    return context.with_resource(server)


@contextmanager
def _capture_server_log() -> Iterator[Any]:
    """Yield a file for a server's standard error, and print its last lines after the server has stopped."""
    with TemporaryFile("w+", encoding="utf-8", errors="replace") as log_file:
        try:
            yield log_file
        finally:
            log_file.seek(0)
            for line in deque(log_file, maxlen=_SERVER_LOG_LINE_COUNT):
                print_stderr((f"server: {line.rstrip()[:500]}", "dim"))
