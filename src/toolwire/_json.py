"""JSON as every provider accepts it: compact UTF-8, finite numbers and no lone surrogates.

`loads` discards nothing that a tool's arguments depend on: a number that a float may not hold becomes an
`ExactFloat`, and an object with a duplicate key becomes a `DuplicateKeyDict`.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import cache
from math import isfinite
from typing import Any, Literal, NoReturn, Self
lazy import json
lazy from base64 import b64encode
lazy from decimal import Decimal
lazy from hashlib import sha256

from jiter import from_json, to_json
lazy import pydantic_core

Json = dict[str, Any]  # Not a `type` alias, since `toolwire.adapter` exports it and it can be called.

MAX_DEPTH = 100
MAX_PARSED_DEPTH = 2 * MAX_DEPTH  # Allows for the document that contains the arguments.
MAX_EXACT_INTEGER = 2**53  # A float represents every integer below this.
_FLOAT_DIGITS = 15  # A float preserves every decimal number of this many significant digits.
_NON_FLOAT_SCALARS = frozenset({str, int, bool, type(None)})
# Maps the characters of a number to "0" or "e", and those that can precede a number, even a quoted one, to ":".
_NUMBER_MASK = bytes.maketrans(b'123456789.E,[" \t\r\n', b"0000000000e:::::::")
_LONG_MANTISSA = b"0" * (_FLOAT_DIGITS + 1)


class ExactFloat(float):
    """A float that keeps the JSON `literal` that it was parsed from."""

    __slots__ = ("literal",)
    literal: str

    def __new__(cls, literal: str) -> Self:
        number = super().__new__(cls, literal)
        object.__setattr__(number, "literal", literal)
        return number

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"Cannot set {name!r}: numbers are immutable.")

    def __repr__(self) -> str:
        return self.literal

    def __reduce__(self) -> tuple[Any, ...]:
        return ExactFloat, (self.literal,)


class RoundedFloat(float):
    """A float from another parser, such as an SDK's, that is long enough to have lost digits."""

    __slots__ = ()


class DuplicateKeyDict(dict[str, Any]):
    """An object in which `duplicate_key` occurred more than once. It holds the last value."""

    __slots__ = ("duplicate_key",)
    duplicate_key: str


def dumps(value: object, inf_nan_mode: Literal["null", "strings"] = "null") -> bytes:
    """Serialize `value` as compact UTF-8. `inf_nan_mode` is how a number that JSON does not have is written."""
    try:
        return to_json(value, allow_inf_nan=False)
    except TypeError, ValueError, RecursionError:  # It is not plain JSON, so it needs pydantic's conversions.
        return pydantic_core.to_json(value, inf_nan_mode=inf_nan_mode)


def dump_text(value: object) -> str:
    return dumps(value).decode()


def dump_exact_text(value: Any) -> str:
    """Serialize like `dump_text`, but write each `ExactFloat` as its literal."""
    return dump_python_text(value) if has_inexact_float(value) else dump_text(value)


def dump_python_text(value: Any) -> str:
    """Serialize like `dump_exact_text`, but keep a duplicate key, and convert types as pydantic does."""
    if isinstance(value, dict):
        members = [f"{dump_text(convert_key(key))}:{dump_python_text(item)}" for key, item in value.items()]
        if type(value) is DuplicateKeyDict:  # The value that was overwritten is unknown.
            members.insert(0, f"{dump_text(value.duplicate_key)}:null")
        return "{" + ",".join(members) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(dump_python_text, value)) + "]"
    if type(value) in _NON_FLOAT_SCALARS:
        return dump_text(value)
    return value.literal if type(value) is ExactFloat else pydantic_core.to_json(value, inf_nan_mode="null").decode()


def loads(text: str | bytes) -> Any:
    """Parse JSON, or raise ValueError. A lone surrogate, which is legal JSON, becomes U+FFFD."""
    try:
        return loads_regular(text.encode() if isinstance(text, str) else text)
    except ValueError, TypeError:
        return replace_surrogates(loads_with_surrogates(text))


def loads_regular(data: bytes, may_have_long_number: bool = True) -> Any:
    """Parse like `loads`, but raise ValueError for a duplicate key or a lone surrogate too."""
    value = from_json(data, cache_mode=False, catch_duplicate_keys=True)
    return loads_with_surrogates(data) if may_have_long_number and has_long_number(data) else value


def loads_plain(text: str | bytes) -> Any:
    """Parse like `loads`, but faster and into built-in types only. Use it for JSON that toolwire serialized."""
    try:
        return from_json(text.encode() if isinstance(text, str) else text, cache_mode="keys")
    except ValueError, TypeError:
        return loads_plain(dumps(loads(text)))


def loads_with_surrogates(text: str | bytes | bytearray) -> Any:
    """Parse like `loads`, but keep lone surrogates."""
    try:
        return _get_exact_decoder().decode(text if isinstance(text, str) else text.decode(errors="replace"))
    except RecursionError:
        raise _create_depth_error() from None


def has_long_number(data: bytes | bytearray) -> bool:
    """Return whether JSON text may contain a number that a float rounds. The digits inside an id do not match."""
    masked = b":" + data.translate(_NUMBER_MASK)
    if _LONG_MANTISSA in masked and (b":" + _LONG_MANTISSA in masked or b":-" + _LONG_MANTISSA in masked):
        return True
    return b"0e-000" in masked


def _parse_float(literal: str) -> float:
    number = float(literal)
    return ExactFloat(literal) if has_long_number(literal.encode()) or may_be_rounded(number) else number


def _build_object(members: list[tuple[str, Any]]) -> Json:
    unique = dict(members)
    if len(unique) == len(members):
        return unique
    marked = DuplicateKeyDict()
    for key, item in members:
        if key in marked:
            marked.duplicate_key = key
        marked[key] = item
    return marked


@cache
def _get_exact_decoder() -> json.JSONDecoder:
    return json.JSONDecoder(parse_float=_parse_float, object_pairs_hook=_build_object)


def may_be_rounded(number: float) -> bool:
    """Return whether `number` has more significant digits than a float is guaranteed to preserve."""
    return abs(number) >= MAX_EXACT_INTEGER or float(f"{number:.{_FLOAT_DIGITS}g}") != number


def is_inexact(number: float) -> bool:
    """Return whether converting the float itself to an `int` or `Decimal` may not give the value of its literal."""
    return type(number) is not float or abs(number) >= MAX_EXACT_INTEGER


def has_inexact_float(value: Any) -> bool:
    return has_float(value, is_inexact)


def has_float(value: Any, predicate: Callable[[float], bool]) -> bool:
    """Return whether `predicate` is true for any float in a JSON value."""
    if isinstance(value, dict) and _NON_FLOAT_SCALARS.issuperset(map(type, value.values())):
        return False
    return any(map(predicate, iterate_floats(value)))


def iterate_floats(value: Any) -> Iterator[float]:
    """Yield every float in a JSON value."""
    containers: list[Any] = [(value,)]
    for container in containers:
        for item in container:
            if type(item) in _NON_FLOAT_SCALARS:
                continue
            if isinstance(item, dict):
                containers.append(item.values())
            elif isinstance(item, list):
                containers.append(item)
            elif isinstance(item, float):
                yield item


def map_floats(value: Any, convert: Callable[[float], object]) -> Any:
    """Copy a JSON value, replacing each float with `convert(float)`."""
    if isinstance(value, dict):
        return {key: map_floats(item, convert) for key, item in value.items()}
    if isinstance(value, list):
        return [map_floats(item, convert) for item in value]
    return convert(value) if isinstance(value, float) else value


def replace_text_surrogates(text: str) -> str:
    """Join surrogate pairs and replace lone surrogates, which UTF-8 cannot encode."""
    try:
        if not str.isascii(text):
            text.encode()
    except UnicodeEncodeError:
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text


def replace_surrogates(value: Any, remaining_depth: int = MAX_PARSED_DEPTH) -> Any:
    """Copy a JSON value, applying `replace_text_surrogates` to every key and string."""
    if not remaining_depth:
        raise _create_depth_error()
    if isinstance(value, str):
        return replace_text_surrogates(value)
    if isinstance(value, dict):
        members = [
            (replace_surrogates(key), replace_surrogates(item, remaining_depth - 1)) for key, item in value.items()
        ]
        return _rebuild_object(value, members)
    if isinstance(value, (list, tuple)):
        return [replace_surrogates(item, remaining_depth - 1) for item in value]
    return value


def _rebuild_object(original: Mapping[Any, Any], members: list[tuple[str, Any]]) -> Json:
    rebuilt = _build_object(members)
    if type(original) is DuplicateKeyDict:
        rebuilt = DuplicateKeyDict(rebuilt)
        rebuilt.duplicate_key = original.duplicate_key
    return rebuilt


def from_sdk(value: Any) -> Any:
    """Copy `value` as JSON, converting each SDK object in it to the fields that its provider sent."""
    return _convert_sdk_value(value, MAX_PARSED_DEPTH)


def _convert_sdk_value(value: Any, remaining_depth: int) -> Any:
    if not remaining_depth:
        raise _create_depth_error()
    if type(value) is str:
        return replace_text_surrogates(value)
    if type(value) in _NON_FLOAT_SCALARS or type(value) is ExactFloat:
        return value
    if hasattr(value, "model_dump"):
        fields = value.model_dump(mode="json", by_alias=True, exclude_unset=True, warnings=False)
        # google-genai's `ModelContent` has its role only as a default value.
        if isinstance(role := getattr(value, "role", None), str):
            fields.setdefault("role", role)
        return _convert_sdk_value(fields, remaining_depth - 1)
    if isinstance(value, (bytes, bytearray)):  # boto3 and google-genai hold as bytes what the wire has as base64.
        return b64encode(value).decode()
    if isinstance(value, Mapping):
        members = [(convert_key(key), _convert_sdk_value(item, remaining_depth - 1)) for key, item in value.items()]
        return _rebuild_object(value, members)
    if isinstance(value, (list, tuple)):
        return [_convert_sdk_value(item, remaining_depth - 1) for item in value]
    return loads_plain(dump_python_text(replace_surrogates(value)))


def convert_key(key: object) -> str:
    """Return the string that represents `key` in a JSON object, or raise ValueError."""
    if type(key) is str:
        return replace_text_surrogates(key)
    converted: str = next(iter(from_json(pydantic_core.to_json({key: None}))))
    return converted


def _create_depth_error() -> ValueError:
    return ValueError(f"nested deeper than {MAX_DEPTH} levels")


def validate_json_value(value: object, remaining_depth: int = MAX_DEPTH) -> None:
    """Raise ValueError if `value` cannot be serialized and loaded again."""
    if isinstance(value, (dict, list)):
        if not remaining_depth:
            raise _create_depth_error()
        for item in value.values() if isinstance(value, dict) else value:
            if type(item) not in _NON_FLOAT_SCALARS:
                validate_json_value(item, remaining_depth - 1)
    elif isinstance(value, float) and not isfinite(value):
        raise ValueError(f"{value} is not a JSON number in the range of a float")


def _refuse_mutation(self: object, *args: object, **kwargs: object) -> NoReturn:
    raise TypeError(
        "The JSON values of a call, message or tool are immutable. Change a copy.deepcopy() of the value. To edit "
        "a call, pass the copy to Approve(arguments=...) or BeforeCall.rewrite()."
    )


class FrozenDict(dict[str, Any]):
    """An immutable JSON object. Unlike `frozendict`, it is a `dict`, which SDKs and user code test for."""

    __slots__ = ()
    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse_mutation

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)  # Copies are mutable.


class FrozenList(list[Any]):
    """An immutable JSON array. Unlike a tuple, it is equal to a `list` with the same items."""

    __slots__ = ()
    __setitem__ = __delitem__ = __iadd__ = __imul__ = _refuse_mutation
    append = clear = extend = insert = pop = remove = reverse = sort = _refuse_mutation

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


def freeze_json(value: Any, remaining_depth: int = MAX_DEPTH, *, unique_keys: bool = False) -> Any:
    """Return `value` as an immutable value. Raise ValueError if it cannot be serialized and loaded again.

    With `unique_keys`, a `DuplicateKeyDict` at any depth is also a ValueError.
    """
    if type(value) is FrozenDict or type(value) in _NON_FLOAT_SCALARS:
        return value
    if type(value) is dict and remaining_depth and _NON_FLOAT_SCALARS.issuperset(map(type, value.values())):
        return FrozenDict(value)
    return _freeze_value(value, remaining_depth, unique_keys)


def _freeze_value(value: Any, remaining_depth: int, unique_keys: bool) -> Any:
    if isinstance(value, dict):
        if not remaining_depth:
            raise _create_depth_error()
        if unique_keys and type(value) is DuplicateKeyDict:
            raise ValueError(f"duplicate key {value.duplicate_key!r:.100}")
        frozen = FrozenDict(value)
        for key, item in value.items():
            if type(item) not in _NON_FLOAT_SCALARS:
                dict.__setitem__(frozen, key, _freeze_value(item, remaining_depth - 1, unique_keys))
        return frozen
    if isinstance(value, (list, tuple)):
        if not remaining_depth:
            raise _create_depth_error()
        return FrozenList(
            [
                item if type(item) in _NON_FLOAT_SCALARS else _freeze_value(item, remaining_depth - 1, unique_keys)
                for item in value
            ]
        )
    validate_json_value(value)
    if type(value) is ExactFloat and not has_extra_digits(value):
        return float(value)  # No digit is lost, and some libraries reject subclasses of float.
    return value


def has_extra_digits(number: float) -> bool:
    """Return whether `number` keeps a literal with digits that its float value lacks."""
    return type(number) is ExactFloat and get_decimal_value(number) != get_decimal_value(float(number))


def get_decimal_value(number: float) -> Decimal:
    """Return the value of the JSON literal of `number`, or raise ValueError."""
    try:
        return Decimal(repr(number))
    except ArithmeticError:
        raise ValueError(f"the exponent of {number!r:.100} is out of range") from None


def compute_digest(*values: object) -> str:
    """Return a digest of JSON values that is independent of the process and of key order."""
    return sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:32]


def merge(base: Json, patch: Mapping[str, Any]) -> Json:
    """Apply `patch` to a copy of `base`: objects are merged, lists concatenated and other values replaced."""
    merged = dict(base)
    for key, value in patch.items():
        existing = base.get(key)
        if isinstance(existing, dict) and isinstance(value, Mapping):
            value = merge(existing, value)
        elif isinstance(existing, list) and isinstance(value, list):
            value = existing + value
        merged[key] = value
    return merged
