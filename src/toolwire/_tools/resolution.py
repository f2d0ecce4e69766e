"""The JSON form of validated arguments, which approval predicates, hooks and approvers see.

The conversion reads attributes directly, so that no serializer or `exclude=True` can hide a value. A secret appears
only as the model supplied it. A value without a JSON form is replaced by what the model supplied, or omitted.
"""

from collections.abc import Iterator, Mapping
from dataclasses import fields
from enum import Enum
from math import isfinite
from typing import Any, is_typeddict
lazy from decimal import Decimal

lazy from pydantic_core import to_jsonable_python

from toolwire._json import MAX_DEPTH, Json, convert_key, dumps, get_decimal_value, replace_text_surrogates
from toolwire._tools.values import ARRAY_TYPES, is_dataclass_instance, is_model_class

OMITTED = sentinel("OMITTED")


class JsonResolver:
    """Converts validated values to JSON. `property_names` maps each class to the JSON names of its fields."""

    def __init__(self, property_names: Mapping[type, dict[str, str]]) -> None:
        self._property_names = property_names
        self._ancestor_ids: set[int] = set()

    def resolve_value(self, value: Any, supplied: Any = OMITTED) -> Any:
        """Return the JSON form of `value`, or `OMITTED`. `supplied` is the model's input at the same path."""
        if value is None or type(value) in (int, bool):
            return value
        if type(value) is str:
            return replace_text_surrogates(value)
        if id(value) in self._ancestor_ids or len(self._ancestor_ids) >= MAX_DEPTH - 1:
            return supplied
        self._ancestor_ids.add(id(value))
        try:
            resolved = self._convert_value(value, supplied)
        except ValueError, TypeError:
            resolved = OMITTED
        finally:
            self._ancestor_ids.remove(id(value))
        return supplied if resolved is OMITTED else resolved

    def resolve_fields(self, values: Mapping[Any, Any], names: Mapping[str, str], supplied: Any) -> Json:
        """Return the JSON object for `values`, with its keys translated by `names`."""
        supplied_items = supplied if isinstance(supplied, dict) else {}
        resolved = {}
        for field_name, value in values.items():
            key = names.get(field_name) or convert_key(field_name)
            item = self.resolve_value(value, supplied_items.get(key, supplied_items.get(field_name, OMITTED)))
            if item is not OMITTED:
                resolved[key] = item
        return resolved

    def _convert_value(self, value: Any, supplied: Any) -> Any:
        if isinstance(value, ARRAY_TYPES):
            return self._convert_array(value, supplied)
        if is_model_class(type(value)):
            return self._convert_model(value, supplied)
        if isinstance(value, Enum):
            return self.resolve_value(value.value, supplied)
        if isinstance(value, float):
            return float(value) if isfinite(value) else OMITTED
        if isinstance(value, Mapping):
            return self.resolve_fields(value, self._find_typed_dict_names(value, supplied), supplied)
        if isinstance(value, (sentinel, Iterator)) or hasattr(value, "get_secret_value"):
            return OMITTED
        if isinstance(value, Decimal):
            return _convert_decimal(value, supplied)
        if is_dataclass_instance(value):
            return self._convert_dataclass(value, supplied)
        return to_jsonable_python(value)

    def _convert_array(self, value: Any, supplied: Any) -> Any:
        supplied_items = iter(supplied if isinstance(supplied, list) else ())
        items = [self.resolve_value(item, next(supplied_items, OMITTED)) for item in value]
        if OMITTED in items:
            return OMITTED
        return sorted(items, key=dumps) if isinstance(value, (set, frozenset)) else items

    def _convert_model(self, model: Any, supplied: Any) -> Any:
        if model.__pydantic_root_model__:
            return self.resolve_value(model.root, supplied)
        values = {name: value for name, value in vars(model).items() if name in model.__pydantic_fields__}
        return self.resolve_fields((model.__pydantic_extra__ or {}) | values, self._get_names(model), supplied)

    def _convert_dataclass(self, value: Any, supplied: Any) -> Json:
        names = self._get_names(value)
        values = dict.fromkeys(names, OMITTED)  # An `InitVar` is not stored, so it resolves to the supplied value.
        for field in fields(value):
            values[field.name] = getattr(value, field.name, OMITTED) if field.init else OMITTED
        return self.resolve_fields(values, names, supplied)

    def _get_names(self, value: object) -> dict[str, str]:
        for cls in type(value).__mro__:
            if cls in self._property_names:
                return self._property_names[cls]
        return {}

    def _find_typed_dict_names(self, value: Mapping[Any, Any], supplied: Any) -> dict[str, str]:
        """An instance of a TypedDict is a plain dict, so identify its class by an alias that the model supplied."""
        if isinstance(supplied, dict) and (aliases := supplied.keys() - value.keys()):
            for cls, names in self._property_names.items():
                if is_typeddict(cls) and any(alias in aliases and name in value for name, alias in names.items()):
                    return names
        return {}


def _convert_decimal(value: Decimal, supplied: Any) -> Any:
    """Return a number if the model supplied one and no digit is lost. Otherwise return a string."""
    if isinstance(supplied, (int, float)) and value.is_finite():
        if isinstance(supplied, int) and value == value.to_integral_value():
            return int(value)
        if get_decimal_value(float(value)) == value:
            return float(value)
    return str(value)
