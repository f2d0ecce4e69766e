"""Generate docs/reference.md from the signatures and docstrings of the public names."""

import ast
import inspect
import subprocess
import sys
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType

PAGE_PATH = Path(__file__).resolve().parents[1] / "docs" / "reference.md"
MODULE_NAMES = [
    "toolwire",
    "toolwire.hooks",
    "toolwire.ui",
    "toolwire.temporal",
    "toolwire.evaluation",
    "toolwire.testing",
    "toolwire.lint",
    "toolwire.adapter",
]
INTRODUCTION = """# API reference

The public names, with their signatures and docstrings. `scripts/api_reference.py` generates this page from the source.
"""
INDENT = "    "
MAX_LINE_LENGTH = 110

type Function = ast.FunctionDef | ast.AsyncFunctionDef


@cache
def parse_module(module_name: str) -> list[ast.stmt]:
    return ast.parse(inspect.getsource(import_module(module_name))).body


def get_defined_name(node: ast.stmt) -> str | None:
    match node:
        case ast.ClassDef(name=name) | ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name):
            return name
        case ast.TypeAlias(name=ast.Name(name)) | ast.AnnAssign(ast.Name(name)) | ast.Assign([ast.Name(name)]):
            return name
    return None


def find_definition(module_name: str, name: str) -> ast.stmt:
    """Follow the imports of `name` to its definition. Of several overloads, return the implementation."""
    for node in reversed(parse_module(module_name)):
        if get_defined_name(node) == name:
            return node
        for alias in node.names if isinstance(node, ast.ImportFrom) else ():
            if (alias.asname or alias.name) == name:
                source = import_module("." * node.level + (node.module or ""), sys.modules[module_name].__package__)
                return find_definition(source.__name__, alias.name)
    raise LookupError(f"{module_name} does not define {name!r}.")


def format_docstring(node: ast.ClassDef | Function) -> list[str]:
    docstring = ast.get_docstring(node)
    if not docstring:
        return []
    text = f'"""{docstring}\n"""' if "\n" in docstring else f'"""{docstring}"""'
    return [f"{INDENT}{line}".rstrip() for line in text.splitlines()]


def format_type_parameters(node: ast.ClassDef | Function) -> str:
    return f"[{', '.join(map(ast.unparse, node.type_params))}]" if node.type_params else ""


def format_function(node: Function) -> list[str]:
    keyword = "async def" if isinstance(node, ast.AsyncFunctionDef) else "def"
    returns = f" -> {ast.unparse(node.returns)}" if node.returns else ""
    signature = f"{keyword} {node.name}{format_type_parameters(node)}({ast.unparse(node.args)}){returns}:"
    names = [ast.unparse(decorator).removeprefix("cached_") for decorator in node.decorator_list]
    decorators = [f"@{name}" for name in names if name in ("property", "classmethod", "staticmethod")]
    return [*decorators, signature, *(format_docstring(node) or [f"{INDENT}..."])]


def is_public_member(node: ast.stmt) -> bool:
    name = get_defined_name(node)
    if name is None or (name.startswith("_") and name not in ("__init__", "__call__")):
        return False
    if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        return True
    is_setter = any(ast.unparse(decorator).endswith(".setter") for decorator in node.decorator_list)
    return not is_setter and "not public API" not in (ast.get_docstring(node) or "")


def format_class(node: ast.ClassDef, cls: type, public_values: list[object]) -> list[str]:
    """The members of a base class that is not public are listed as the class's own."""
    public_bases = [base for base in cls.__mro__[1:] if any(base is value for value in public_values)]
    inherited = {ancestor for base in public_bases for ancestor in base.__mro__}
    members: dict[str | None, ast.stmt] = {}
    for base in cls.__mro__:
        if base.__module__.startswith("toolwire") and base not in inherited:
            definition = find_definition(base.__module__, base.__name__)
            assert isinstance(definition, ast.ClassDef)
            own_members = {get_defined_name(member): member for member in filter(is_public_member, definition.body)}
            members |= {name: member for name, member in own_members.items() if name not in members}
    hidden_names = {base.__name__ for base in cls.__bases__ if base.__module__.startswith("toolwire")}
    hidden_names -= {base.__name__ for base in public_bases}
    base_names = [name for name in map(ast.unparse, node.bases) if name.partition("[")[0] not in hidden_names]
    bases = f"({', '.join(base_names)})" if base_names else ""
    member_lines = [f"{INDENT}{line}".rstrip() for member in members.values() for line in format_statement(member)]
    return [f"class {node.name}{format_type_parameters(node)}{bases}:", *format_docstring(node), *member_lines]


def format_statement(node: ast.stmt) -> list[str]:
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        return format_function(node)
    text = ast.unparse(node)
    is_abbreviated = len(text) > MAX_LINE_LENGTH or " = field(" in text
    return [f"{text.partition(' = ')[0]} = ..." if is_abbreviated and not isinstance(node, ast.TypeAlias) else text]


def format_module(module: ModuleType, public_values: list[object]) -> Iterator[str]:
    yield f"## {module.__name__}\n\n{inspect.getdoc(module)}\n"
    for name in sorted(module.__all__, key=str.lower):
        node = find_definition(module.__name__, name)
        is_class = isinstance(node, ast.ClassDef)
        lines = format_class(node, getattr(module, name), public_values) if is_class else format_statement(node)
        yield "\n".join([f"### {name}\n", "```pyi", *lines, "```\n"])


def create_page() -> str:
    modules = list(map(import_module, MODULE_NAMES))
    public_values = [getattr(module, name) for module in modules for name in module.__all__]
    links = " · ".join(f"[`{name}`](#{name.replace('.', '')})" for name in MODULE_NAMES)
    sections = [section for module in modules for section in format_module(module, public_values)]
    page = "\n".join([INTRODUCTION, f"{links}\n", *sections])
    command = [sys.executable, "-m", "ruff", "format", "--isolated", "--line-length=120", "--stdin-filename=page.md"]
    return subprocess.run(command, input=page, stdout=subprocess.PIPE, encoding="utf-8", check=True).stdout


if __name__ == "__main__":
    PAGE_PATH.write_text(create_page(), encoding="utf-8")
