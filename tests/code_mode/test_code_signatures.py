"""The signatures that the model reads, and the check of its code against them."""

import ast
from contextlib import suppress
from typing import Annotated, Literal

import pytest
from code_support import Shop, execute_code, get_description
from pydantic import BaseModel, Field, WithJsonSchema

from support.data import load_data
from toolwire import CodeMode, ConfigError, Tool, ToolResult


class Category(BaseModel):
    name: str = Field(description="Its display name.")
    parent: Category | None


def get_category(category_id: Annotated[int, Field(ge=1)], order: Literal["asc", "desc"] = "asc") -> Category:
    """Look up a category.

    Args:
        category_id: Its number.
    """
    return Category(name="chairs", parent=Category(name="furniture", parent=None))


def list_categories(filters: dict[str, str] | None = None) -> list[Category]:
    return []


def get_signatures(*tools):
    return get_description(CodeMode(tools)).partition("```python\n")[2].removesuffix("\n```")


def test_signatures_have_types_and_share_their_definitions():
    assert get_signatures(get_category, list_categories).splitlines() == [
        "class Category(TypedDict):",
        "    name: str  # Its display name.",
        "    parent: Category | None",
        "",
        "async def get_category(*, category_id: int, order: Literal['asc', 'desc'] = 'asc') -> Category:",
        '    """Look up a category.',
        '    category_id: Its number. (minimum: 1)"""',
        "",
        "async def list_categories(*, filters: dict[str, str] | None = ...) -> list[Category]: ...",
    ]


def test_an_unresolvable_return_type_is_any():
    def connect() -> Undefined: ...  # noqa: F821

    assert get_signatures(connect) == "async def connect() -> Any: ..."


def test_unusual_schemas_give_valid_python():
    schema = {
        "type": "object",
        "properties": {
            "tree": {"$ref": "#/$defs/Tree"},
            "headers": {"type": "object", "properties": {"content-type": {"type": ["string", "null"]}}},
            "anything": True,
        },
        "additionalProperties": True,
        "$defs": {"Tree": {"type": "array", "items": {"$ref": "#/$defs/Tree"}}},
    }
    definition = {"name": "send", "description": 'Say """hi""" in "C:\\new"', "parameters": schema}
    signatures = get_signatures(Tool.from_schema(definition, lambda **arguments: None))
    assert "'content-type': NotRequired[str | None]," in signatures
    assert "tree: list[Any] = ..., headers: Headers = ..., anything: Any = ..., **arguments: Any" in signatures
    assert ast.get_docstring(ast.parse(signatures).body[-1]).endswith('in "C:\\new"')


def test_valid_code_passes_the_check():
    code = """\
import asyncio
order = "".join(["de", "sc"])
category: Category = (await asyncio.gather(get_category(category_id=1, order=order)))[0]
parent = category["parent"]
json.dumps(parent["name"] if parent else None)
"""
    assert execute_code(code, get_category, type_check=True).text == '"furniture"'


def test_code_that_fails_the_check_runs_nothing():
    shop = Shop()
    code = """\
await get_order(order_id=1)
await get_order(order_id="one")
(await get_category(category_id=1))["nmae"]
await get_orders()
get_order(order_id=2)
"""
    result = execute_code(code, shop.get_order, get_category, type_check=True)
    assert result.is_error
    assert [line.split(":")[0] for line in result.text.splitlines()[1:-1]] == ["line 2", "line 3", "line 4", "line 5"]
    assert not shop.effects


def test_syntax_is_checked_without_the_type_checker():
    shop = Shop()
    result = execute_code("await get_order(order_id=1)\nfor", shop.get_order)
    assert "line 2: for\nSyntaxError" in result.text
    assert not shop.effects


@pytest.mark.parametrize(
    "options",
    [
        {"max_seconds": 0},
        {"max_memory": 10},
        {"max_output": 10**6},
        {"max_calls": True},
        {"type_check": "no"},
        {"name": ""},
        {"tools": get_category},
    ],
    ids=lambda options: next(iter(options)),
)
def test_an_invalid_option_is_named(options):
    with pytest.raises(ConfigError, match=f"{next(iter(options))} must be"):
        CodeMode(**{"tools": [], **options})


@pytest.mark.full
@pytest.mark.parametrize("corpus", ["schemas.jsonl.gz", "schemas-2.jsonl.gz"])
def test_real_definitions_give_valid_signatures_and_stubs(corpus):
    """Each schema is used for the parameters and for the return type."""
    tools = []
    for index, entry in enumerate(load_data(corpus)):
        with suppress(ConfigError):
            schema = Tool.from_schema(entry, external=True).parameters

            def call_tool(**arguments): ...

            call_tool.__annotations__["return"] = Annotated[ToolResult, WithJsonSchema(schema)]
            tools.append(Tool.from_schema(entry, call_tool, name=f"tool_{index}"))
    assert len(tools) > 100
    definitions = ast.parse(get_signatures(*tools)).body
    assert sum(isinstance(node, ast.AsyncFunctionDef) for node in definitions) == len(tools)
    code = "".join(f"repr({tool.name})\n" for tool in tools[::10])
    assert execute_code(f"{code}'checked'", *tools, type_check=True).text == "checked"
