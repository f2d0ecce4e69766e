"""The description of a tool's arguments, and the one that a JSON Schema gives."""

from abc import ABC, abstractmethod
from inspect import Parameter
from typing import Any

from toolwire._json import Json, dumps, has_inexact_float, loads_plain
from toolwire._schema.loading import load_schema
from toolwire._schema.validation import InvalidArgumentsError, SchemaValidator
from toolwire._tools.resolution import JsonResolver
from toolwire._tools.signature import Signature
lazy from toolwire._tools import numbers


class Arguments(ABC):
    """The schema of a tool's arguments, and their conversion to Python values."""

    schema: Json
    is_deterministic = False  # Whether converting the same arguments again gives equal values, with no side effect.

    @abstractmethod
    def convert(self, arguments: Json) -> Any:
        """Return new, mutable values for the function, or raise `InvalidArgumentsError`."""

    def convert_exact(self, arguments: Json) -> Json | None:
        """Return what `convert` would, if a quick check shows that `arguments` are valid and need no coercion."""
        return None

    def get_field_names(self) -> dict[str, str]:
        """Return the JSON property name of each declared argument, by its name in the converted values."""
        return {name: name for name in self.schema.get("properties", ())}

    def create_resolver(self) -> JsonResolver:
        """Return what converts the values back to JSON."""
        return JsonResolver({})


class SchemaArguments(Arguments):
    """Arguments that a JSON Schema describes."""

    is_deterministic = True

    def __init__(self, schema: object, tool_name: str, signature: Signature, fill_defaults: bool) -> None:
        self.schema = load_schema(schema, tool_name)
        self._validator = SchemaValidator(self.schema, tool_name)
        parameters = signature.parameters
        self._required_names = [name for name in parameters if parameters[name].default is Parameter.empty]
        properties = self.schema.get("properties", {}) if fill_defaults else {}
        self._defaults = {
            name: dumps(node["default"])
            for name, node in properties.items()
            if isinstance(node, dict) and "default" in node and signature.accepts_keyword(name)
        }

    def convert(self, arguments: Json) -> Any:
        if has_inexact_float(arguments):
            arguments = numbers.convert_schema_numbers(arguments, self._validator)
        else:
            arguments = loads_plain(dumps(arguments))
        self._validator.validate(arguments)
        arguments = self._fill_defaults(arguments, [name for name in self._defaults if name not in arguments])
        if missing_names := [name for name in self._required_names if name not in arguments]:
            raise InvalidArgumentsError(([name], "this tool needs a value for it") for name in missing_names)
        return arguments

    def _fill_defaults(self, arguments: Json, names: list[str]) -> Json:
        """Add the defaults that keep `arguments` valid, by bisection. Real defaults often violate their schema."""
        filled = arguments | {name: loads_plain(self._defaults[name]) for name in names}
        if not names or self._validator.is_valid(filled):
            return filled
        if len(names) == 1:
            return arguments
        middle = len(names) // 2
        return self._fill_defaults(self._fill_defaults(arguments, names[:middle]), names[middle:])
