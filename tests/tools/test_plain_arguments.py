"""Tools whose parameters have plain JSON types behave exactly as they do with pydantic, and do not import it."""

import json
import subprocess
import sys
from inspect import Parameter, Signature
from typing import Annotated, Literal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from toolwire import InvalidArgumentsError, ToolCall, tool

SCALAR_HINTS = st.sampled_from([str, int, float, bool, Literal["a"], Literal["a", "b"]])
HINTS = st.recursive(
    SCALAR_HINTS, lambda inner: inner.map(lambda hint: list[hint]) | inner.map(lambda hint: hint | None)
)
DESCRIPTIONS = st.lists(st.sampled_from(["First.", "Second.", ""]), max_size=2)
DEFAULTS = st.sampled_from([Parameter.empty, None, "a", 1, [1.5]])
SCALARS = st.sampled_from([None, True, 0, 2, 2.0, 2.5, 2**53 + 1, 10**400, 1e22, "a", "B", "2", "[2]", {}])
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner, max_size=2), max_leaves=3)


def create_tool(parameters, extra_metadata):
    """Metadata other than a string selects pydantic, which ignores metadata that it does not know."""

    def echo(**arguments):
        """Return the arguments.

        Args:
            x: From the docstring.
        """
        return arguments

    declared = []
    for name, (hint, descriptions, default) in parameters.items():
        metadata = (*descriptions, *extra_metadata)
        annotation = Annotated[hint, *metadata] if metadata else hint
        declared.append(Parameter(name, Parameter.KEYWORD_ONLY, annotation=annotation, default=default))
    echo.__signature__ = Signature(declared)
    return tool(echo)


def describe_outcome(echo, arguments):
    try:
        validated = echo.validate(ToolCall("call_1", "echo", arguments))
    except InvalidArgumentsError as error:
        return str(error)
    return repr(validated.bind(None)()), validated.submitted.key, validated.resolved.key


@settings(max_examples=250, derandomize=True, deadline=None)
@given(st.dictionaries(st.sampled_from("xy"), st.tuples(HINTS, DESCRIPTIONS, DEFAULTS), min_size=1), st.data())
def test_schemas_values_and_errors_equal_those_from_pydantic(parameters, data):
    plain = create_tool(parameters, ())
    general = create_tool(parameters, (object(),))
    assert json.dumps(plain.parameters) == json.dumps(general.parameters)
    near_valid = st.fixed_dictionaries(
        {name: st.from_type(hint).filter(is_json) | VALUES for name, (hint, _, _) in parameters.items()}
    )
    for arguments in data.draw(
        st.lists(near_valid | st.dictionaries(st.sampled_from("xyz"), VALUES), min_size=3, max_size=3)
    ):
        assert describe_outcome(plain, arguments) == describe_outcome(general, arguments)


def is_json(value):
    try:
        json.dumps(value, allow_nan=False)
    except ValueError:
        return False
    return True


@pytest.mark.parametrize(("days", "expected_output"), [(2, "False False"), ("two", "True True")])
def test_only_an_invalid_call_imports_pydantic(days, expected_output):
    program = f"""
import sys
from typing import Literal
from toolwire import Toolbox, ToolCall

def forecast(city: str, days: int, limit: float, unit: Literal["C", "F"] = "C", tags: list[str] | None = None):
    return {{"city": city, "limits": [limit] * days}}

arguments = {{"city": "Lisbon", "days": {days!r}, "limit": 30, "tags": ["sea"]}}
result = Toolbox([forecast]).execute(ToolCall("call_1", "forecast", arguments))
print(result.is_error, any(name.startswith("pydantic") for name in sys.modules))
"""
    completed = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert completed.stdout.strip() == expected_output


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX")
@pytest.mark.parametrize(
    ("statement", "expected_output"),
    [
        ("return {'total': 42}", 'False {"total":42}'),
        ("return {42: b'paid'}", "False {42: b'paid'}"),
        ("raise KeyError", "True pay failed with KeyError after 1 attempt. Try another way, or tell the user."),
    ],
)
def test_an_outcome_is_kept_when_nothing_more_can_be_imported(statement, expected_output):
    program = f"""
import resource
from toolwire import Toolbox, ToolCall

def pay():
    resource.setrlimit(resource.RLIMIT_NOFILE, (3, 3))
    {statement}

result = Toolbox([pay]).execute(ToolCall("call_1", "pay"))
print(result.is_error, result.text)
"""
    completed = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert completed.stdout.strip() == expected_output
