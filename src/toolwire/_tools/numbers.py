"""Exact conversion of JSON numbers that a float does not preserve, for `int` and `Decimal` parameters."""

from collections.abc import Callable
from contextvars import ContextVar
from decimal import Decimal
from functools import partial
from typing import Any

from pydantic_core import core_schema

from toolwire._json import Json, RoundedFloat, get_decimal_value, is_inexact, iterate_floats, map_floats
from toolwire._schema.validation import InvalidArgumentsError, SchemaValidator
from toolwire._tools.core_schema import NodeRewriter
from toolwire._tools.values import walk_values

type ExactValues = dict[float, Decimal | None]
"""The value that was written for each float. None means that it is unknown, so the float must be refused."""

# Not pydantic's validation context, since that is visible to the user's validators.
_exact_values: ContextVar[ExactValues] = ContextVar("exact_values")
_ROUNDED_NUMBER = "this number may have been rounded. Write an integer without '.' or 'e', and a decimal as a string"


def validate_exactly(validate: Callable[[], Any], arguments: Json) -> Any:
    """Call `validate`, which runs a validator built with `EXACT_NUMBER_REWRITERS` on `arguments`."""
    exact_values = _collect_exact_values(arguments)
    with _exact_values.set(exact_values):
        values = validate()
    _reject_rounded_values(values, exact_values)
    return values


def _collect_exact_values(arguments: Any) -> ExactValues:
    """Return the written value of each inexact float in `arguments`."""
    numbers = list(iterate_floats(arguments))
    exact_values: ExactValues = {number: _get_exact_value(number) for number in numbers if is_inexact(number)}
    for number in numbers:
        if number in exact_values and exact_values[number] != _get_exact_value(number):
            exact_values[number] = None  # Two different literals round to this float.
    return exact_values


def _get_exact_value(number: float) -> Decimal | None:
    return None if type(number) is RoundedFloat else get_decimal_value(number)


def _convert_to_integer(exact_value: Decimal | None) -> int:
    if exact_value is None:
        raise ValueError(_ROUNDED_NUMBER)
    if exact_value != exact_value.to_integral_value():
        raise ValueError(f"{exact_value} is not an integer")
    return int(exact_value)


def _restore_integer(value: Any) -> Any:
    is_known = isinstance(value, float) and value in _exact_values.get()
    return _convert_to_integer(_exact_values.get()[value]) if is_known else value


def _restore_decimal(value: Any) -> Any:
    if isinstance(value, float) and value in _exact_values.get():
        value = _exact_values.get()[value]
        if value is None:
            raise ValueError(_ROUNDED_NUMBER)
    # The result is validated as Python input, for which strict mode requires an instance of `Decimal`.
    try:
        return Decimal(str(value)) if type(value) in (int, float, str) else value
    except ArithmeticError:
        return value


def _prepend_validator(function: Callable[..., Any], node: Any) -> Any:
    return core_schema.no_info_before_validator_function(function, node)


EXACT_NUMBER_REWRITERS: dict[str, NodeRewriter] = {
    "int": partial(_prepend_validator, _restore_integer),
    "decimal": partial(_prepend_validator, _restore_decimal),
}


def _reject_rounded_values(values: object, exact_values: ExactValues) -> None:
    """Raise `InvalidArgumentsError` if a user's validator or `__init__` made a `Decimal` from a rounded float."""
    rounded = {
        conversion
        for number, exact_value in exact_values.items()
        for conversion in (Decimal(number), Decimal(float.__repr__(number)))
        if conversion != exact_value
    }
    if any(isinstance(value, Decimal) and value.is_finite() and value in rounded for value in walk_values(values)):
        raise InvalidArgumentsError([((), _ROUNDED_NUMBER)])


def convert_schema_numbers(arguments: Json, validator: SchemaValidator) -> Json:
    """Copy `arguments` with built-in numbers only: an exact `int` where the schema requires one, else a float."""
    # An inexact float can look like an integer. Give it a fraction to find out whether the schema requires one.
    fractional = map_floats(arguments, _add_fraction)
    converted: Json = map_floats(arguments, float)
    for path, _ in validator.iterate_violations(fractional):
        *parent_path, key = ["arguments", *path]
        source: Any = {"arguments": arguments}
        target: Any = {"arguments": converted}
        for step in parent_path:
            source = source[step]
            target = target[step]
        try:
            exact = map_floats(source[key], _convert_inexact_integer)
        except ValueError as error:
            raise InvalidArgumentsError([(path, str(error))]) from None
        if parent_path:
            target[key] = exact
        else:
            converted = exact
    return converted


def _add_fraction(number: float) -> float | Decimal:
    return Decimal(f"{int(number)}.5") if is_inexact(number) and number.is_integer() else float(number)


def _convert_inexact_integer(number: float) -> float:
    return (
        _convert_to_integer(_get_exact_value(number)) if is_inexact(number) and number.is_integer() else float(number)
    )
