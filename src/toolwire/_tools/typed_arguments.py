"""Arguments that any Python type describes, with pydantic's schema and validation."""

import re
from functools import cached_property, partial
from typing import Any

from pydantic import TypeAdapter, ValidationError
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import SchemaValidator as CoreValidator
from pydantic_core import core_schema

from toolwire._json import Json, dumps, has_inexact_float, loads_plain
from toolwire._schema.loading import load_schema
from toolwire._schema.traversal import get_enum_values, walk_schema
from toolwire._schema.validation import InvalidArgumentsError, SchemaValidator
from toolwire._tools.arguments import Arguments
from toolwire._tools.core_schema import (
    NodeRewriter,
    build_validator,
    collect_property_names,
    is_deterministic_node,
    walk_core_schema,
)
from toolwire._tools.resolution import JsonResolver
lazy from toolwire._tools import numbers


class _ToolSchemaGenerator(GenerateJsonSchema):
    """Generates schemas that have no titles and forbid undeclared properties."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def sort(self, value: Any, parent_key: str | None = None) -> Any:
        return value

    def emit_warning(self, kind: Any, detail: str) -> None:
        pass  # The warnings concern defaults without a JSON form, which the model does not need.

    def model_schema(self, schema: Any) -> Any:
        return _close_object_schema(super().model_schema(schema))

    def dataclass_schema(self, schema: Any) -> Any:
        return _close_object_schema(super().dataclass_schema(schema))

    def typed_dict_schema(self, schema: Any) -> Any:
        return _close_object_schema(super().typed_dict_schema(schema))


def _close_object_schema(node: Json) -> Json:
    node.pop("title", None)
    if "properties" in node:
        node.setdefault("additionalProperties", False)
    return node


def _is_not_a_number(text: str) -> bool:
    return not re.fullmatch(r"[-+\d.eE]*", text) or text.count("-") > 1


# pydantic parses these formats more leniently than RFC 3339, such as a time without an offset, which is useful.
# But it also parses "2024" as a Unix timestamp, which these checks prevent.
_TIME_FORMATS = dict.fromkeys(("date", "date-time", "time", "duration"), _is_not_a_number)


def _collect_items(node: Any) -> Any:
    return core_schema.no_info_after_validator_function(list, node)


# pydantic validates an `Iterable` while it is consumed, which would be after the tool has started.
_EAGER_REWRITERS: dict[str, NodeRewriter] = {"generator": _collect_items}


class TypedArguments(Arguments):
    """Arguments that a Python type describes. They must also match the schema that the model is sent.

    Args:
        hint: The type.
        tool_name: The name to use in error messages.
        declared_schema: A schema to send in place of the generated one. Arguments must satisfy it and `hint`.
    """

    def __init__(self, hint: Any, tool_name: str, declared_schema: object = None) -> None:
        adapter = TypeAdapter(hint)
        self._hint = hint
        self.schema = adapter.json_schema(schema_generator=_ToolSchemaGenerator)
        self._generated_schema = self.schema
        self._core_schema = adapter.core_schema
        self._tool_name = tool_name
        self._core_validator: Any = adapter.validator
        nodes = list(walk_core_schema(self._core_schema))
        self.is_deterministic = all(map(is_deterministic_node, nodes))
        if any(node["type"] == "generator" for node in nodes):
            self._core_validator = build_validator(self._core_schema, _EAGER_REWRITERS)
        # Even in strict mode, pydantic accepts a number for a date and `true` for `Literal[1]`.
        self._needs_schema_validation = any(
            node.get("format") in _TIME_FORMATS or any(isinstance(value, int) for value in get_enum_values(node) or ())
            for node in walk_schema(self.schema)
        )
        self._declared_validator = None
        if declared_schema is not None:
            self.schema = load_schema(declared_schema, tool_name)
            self._declared_validator = SchemaValidator(self.schema, tool_name, dict(_TIME_FORMATS))

    def get_field_names(self) -> dict[str, str]:
        return self._property_names.get(self._hint, {})

    def create_resolver(self) -> JsonResolver:
        return JsonResolver(self._property_names)

    @cached_property
    def _property_names(self) -> dict[type, dict[str, str]]:
        """The JSON property name of each field, for every class in the type."""
        return collect_property_names(self._core_schema)

    @cached_property
    def _schema_validator(self) -> SchemaValidator:
        return SchemaValidator(self._generated_schema, self._tool_name, dict(_TIME_FORMATS))

    @cached_property
    def _exact_validator(self) -> CoreValidator:
        return build_validator(self._core_schema, _EAGER_REWRITERS | numbers.EXACT_NUMBER_REWRITERS)

    def convert(self, arguments: Json) -> Any:
        data = dumps(arguments)
        if not has_inexact_float(arguments):
            return self._validate_json(self._core_validator, data)
        validate = partial(self._validate_json, self._exact_validator, data)
        return numbers.validate_exactly(validate, arguments)

    def _validate_json(self, validator: CoreValidator, data: bytes) -> Any:
        if self._declared_validator:
            self._declared_validator.validate(loads_plain(data))
        try:
            values = validator.validate_json(data, strict=True, extra="forbid")
        except ValidationError as strict_error:
            if not self._schema_validator.is_valid(loads_plain(data)):
                raise _convert_validation_error(strict_error) from None
            try:  # The schema allows what strict mode does not, such as the extra keys of a model that accepts them.
                return validator.validate_json(data)
            except ValidationError as error:
                raise _convert_validation_error(error) from None
        if self._needs_schema_validation:
            self._schema_validator.validate(loads_plain(data))
        return values


def _convert_validation_error(error: ValidationError) -> InvalidArgumentsError:
    details = error.errors(include_url=False, include_input=False, include_context=False)
    return InvalidArgumentsError((detail["loc"], detail["msg"]) for detail in details)
