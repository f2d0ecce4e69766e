"""The examples in the docs run, their links resolve, and the public names are documented and typed."""

import ast
import inspect
import os
import re
import runpy
import subprocess
import sys
from functools import cache, cached_property
from importlib import import_module
from pathlib import Path
from typing import get_origin

import pytest

from support.wire import PNG
from toolwire import Conversation
from toolwire._providers import registry
from toolwire.testing import Call, forbid_real_requests

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
REFERENCE_SCRIPT = runpy.run_path(str(ROOT / "scripts" / "api_reference.py"))
CODE_BLOCK_PATTERN = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)

# What the simulated model does with the prompts in the examples.
CALLS = {
    "What is the weather in Seoul?": Call("get_weather", {"city": "Seoul"}),
    "Refund 50 on order A7.": Call("refund", {"order": "A7", "amount": 50}),
    "What does the product in this order look like?": Call("get_photo", {"sku": "A1"}),
    "Show me product A1.": Call("get_photo", {"sku": "A1"}),
    "Have billing refund order A7.": Call("billing", {"prompt": "Refund 50 on order A7."}),
    "Refund the late orders among the first 100.": Call(
        "run_code", {"code": "if (await get_order(order_id=7))['is_late']:\n    print(await refund(order_id=7))"}
    ),
    "What have I ordered?": Call("list_orders"),
    "Do I need an umbrella in Seoul?": Call("search_tools", {"query": "umbrella"}),
    "How many A1 are in stock?": Call("check_stock", {"sku": "A1"}),
}
ANSWERS = {"Give me a forecast for Seoul.": '{"city": "Seoul", "degrees": 22}'}


def select_reply(request):
    call = next((CALLS[prompt] for prompt in request.prompts if prompt in CALLS), None)
    return call if call and not request.results else ANSWERS.get(request.prompts[-1], "Done.")


def extract_code_blocks(page, language):
    """Return each block, padded so that a traceback has the line numbers of `page`."""
    text = page.read_text(encoding="utf-8")
    return [
        "\n" * text.count("\n", 0, match.start(2)) + match[2]
        for match in CODE_BLOCK_PATTERN.finditer(text)
        if match[1] == language
    ]


def read_prose(page):
    return CODE_BLOCK_PATTERN.sub("", page.read_text(encoding="utf-8"))


def list_anchors(page):
    headings = re.findall(r"^#+ (.+)$", read_prose(page), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if extract_code_blocks(page, "python")], ids=lambda page: page.name
)
def test_examples_run(page, simulator, tmp_path, monkeypatch):
    """The blocks of a page run in order, as one program."""
    simulator.script = select_reply
    for name, value in (simulator.env("openai") | simulator.env("anthropic")).items():
        monkeypatch.setenv(name, value)
    providers = dict(registry._registered())  # An example may register its own.
    monkeypatch.setattr(registry, "_registered", lambda: providers)
    (tmp_path / "chair.png").write_bytes(PNG)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    with forbid_real_requests():
        for block in extract_code_blocks(page, "python"):
            exec(compile(block, str(page), "exec"), namespace)
    assert not simulator.rejections
    assert not [result for request in simulator.requests for result in request.results if result.is_error]


def test_sample_conversation_loads():
    (sample,) = extract_code_blocks(ROOT / "docs" / "loop.md", "json")
    assert len(Conversation.from_json(sample).messages) == 3


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", read_prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        if anchor:
            assert anchor in list_anchors(target), link


def test_readme_lists_every_page():
    assert not [page.name for page in PAGES[2:] if f"(docs/{page.name})" not in read_prose(PAGES[0])]


def test_provider_table_is_up_to_date():
    script = runpy.run_path(str(ROOT / "scripts" / "provider_table.py"))
    page = script["PAGE_PATH"].read_text(encoding="utf-8")
    assert page == script["replace_table"](page), "Run scripts/provider_table.py."


def test_api_reference_is_up_to_date():
    page = REFERENCE_SCRIPT["PAGE_PATH"].read_text(encoding="utf-8")
    assert page == REFERENCE_SCRIPT["create_page"](), "Run scripts/api_reference.py."


@cache
def find_documented_classes(module):
    """Parse the source, because dataclasses and named tuples generate a `__doc__`."""
    nodes = ast.walk(ast.parse(inspect.getsource(sys.modules[module])))
    return {node.name for node in nodes if isinstance(node, ast.ClassDef) and ast.get_docstring(node)}


def find_undocumented_names(name, value):
    if inspect.isfunction(value) and not value.__doc__:
        yield name
    if inspect.isclass(value) and not get_origin(value):
        if value.__name__ not in find_documented_classes(value.__module__):
            yield name
        toolwire_bases = [base for base in value.__mro__ if base.__module__.startswith("toolwire")]
        for member in {member for base in toolwire_bases for member in vars(base) if not member.startswith("_")}:
            attribute = inspect.getattr_static(value, member)
            is_method = inspect.isfunction(attribute) or isinstance(
                attribute, property | cached_property | classmethod | staticmethod
            )
            if is_method and not inspect.getdoc(getattr(value, member)):
                yield f"{name}.{member}"


@pytest.mark.parametrize("module", REFERENCE_SCRIPT["MODULE_NAMES"])
def test_public_names_have_docstrings(module):
    module = import_module(module)
    assert module.__doc__
    assert not [missing for name in module.__all__ for missing in find_undocumented_names(name, getattr(module, name))]


@pytest.mark.full
@pytest.mark.parametrize("checker", ["mypy", "basedpyright"])
def test_user_program_type_checks(checker, tmp_path):
    """It runs outside the checkout, so that none of this project's settings apply."""
    (tmp_path / "program.py").write_bytes((ROOT / "tests" / "support" / "typed_program.py").read_bytes())
    (tmp_path / "pyrightconfig.json").write_text('{"typeCheckingMode": "standard"}')
    options = ["--strict", "--cache-dir", os.devnull] if checker == "mypy" else ["--pythonpath", sys.executable]
    command = [sys.executable, "-m", checker, *options, "program.py"]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert process.returncode == 0, process.stdout + process.stderr
