"""The definitions that the sandbox runs before the model's code.

Each tool is a coroutine function inside the sandbox, so a call that is never awaited never runs. It serializes its
arguments there too, where the limits on time and memory apply.
"""

import re
from collections.abc import Iterable
lazy from secrets import token_hex

from toolwire._code_mode.functions import Function

# The sandbox's only request to the host. Its arguments are the tool's name and the call's arguments as JSON text.
HOST_FUNCTION = "_toolwire_call_tool"

# Default arguments bind the global names that a tool or the code may rebind.
_PRELUDE = f"""\
import asyncio
import json

def _toolwire_convert(value, isinstance=isinstance, type=type, list=list, str=str, set_types=(set, frozenset)):
    from datetime import date, datetime, time
    from decimal import Decimal
    if isinstance(value, Decimal):
        if not value.is_finite():
            raise ValueError("A tool's arguments must be finite numbers; got " + str(value))
        return _toolwire_decimal_marker + str(value)
    if isinstance(value, (date, datetime, time)):
        return value.isoformat()
    if isinstance(value, set_types):
        return list(value)
    raise TypeError("A tool's arguments must be JSON values; got a value of type " + type(value).__name__)

def _toolwire_define(name, parameter_names, dumps=json.dumps, len=len):
    async def call_tool(**arguments):
        if parameter_names:
            renamed = {{parameter_names.get(key, key): value for key, value in arguments.items()}}
            if len(renamed) < len(arguments):
                raise TypeError(name + " got two values for one parameter")
            arguments = renamed
        text = dumps(arguments, default=_toolwire_convert, allow_nan=False, ensure_ascii=False, separators=(",", ":"))
        return await {HOST_FUNCTION}(name, text)
    return call_tool
"""


def create_decimal_marker() -> str:
    """`json.dumps` can write a `Decimal` only as a string, so it gets a prefix that no other string has."""
    return token_hex(16)


def restore_decimals(raw_arguments: str, decimal_marker: str) -> str:
    """Write each marked string as a JSON number with the same digits."""
    if decimal_marker not in raw_arguments:
        return raw_arguments
    return re.sub(f'"{decimal_marker}([-+.0-9Ee]+)"', r"\1", raw_arguments)


def build_prelude(functions: Iterable[Function], type_names: Iterable[str], decimal_marker: str) -> str:
    lines = [_PRELUDE, f"_toolwire_decimal_marker = {decimal_marker!r}", *(f"{name} = dict" for name in type_names)]
    for function in functions:
        identifiers = function.get_parameter_identifiers()
        parameter_names = {identifier: name for name, identifier in identifiers.items() if identifier != name}
        lines.append(f"{function.identifier} = _toolwire_define({function.tool.name!r}, {parameter_names!r})")
    return "\n".join(lines)
