"""The mapping between the JSON arguments of a call and the keyword arguments of its function."""

from toolwire._json import Json
from toolwire._schema.validation import InvalidArgumentsError
from toolwire._tools.arguments import Arguments
from toolwire._tools.signature import Signature
from toolwire._tools.values import SCALAR_TYPES


class ArgumentBinder:
    """Converts arguments in both directions. If `parameter` is set, it receives the whole converted value."""

    def __init__(self, signature: Signature, arguments: Arguments, parameter: str | None) -> None:
        self._signature = signature
        self._arguments = arguments
        self._parameter = parameter
        self.has_mutable_defaults = not SCALAR_TYPES.issuperset(map(type, signature.defaults.values()))
        self.is_repeatable = arguments.is_deterministic

    def convert_exact(self, arguments: Json) -> Json | None:
        """Return the keyword arguments, if a quick check shows that `arguments` are valid and need no coercion."""
        return None if self._parameter else self._arguments.convert_exact(arguments)

    def convert_arguments(self, arguments: Json) -> Json:
        """Return the keyword arguments for the function, or raise `InvalidArgumentsError`."""
        values: Json = self._arguments.convert(arguments)
        if self._parameter:
            return {self._parameter: values}
        if not values.keys() <= self._signature.parameters.keys():
            unknown_names = [name for name in values if not self._signature.accepts_keyword(name)]
            if unknown_names:
                raise InvalidArgumentsError(([name], "this tool has no such argument") for name in unknown_names)
        return values

    def resolve_arguments(self, values: Json, supplied: Json) -> Json:
        """Return the JSON form of `values`, which `convert_arguments` made from `supplied`, with all defaults."""
        resolver = self._arguments.create_resolver()
        names = self._arguments.get_field_names()
        if self._parameter:
            resolved = resolver.resolve_value(values[self._parameter], supplied)
            return resolved if isinstance(resolved, dict) else supplied
        # A parameter that the schema does not declare is private to the function, and so is its default.
        defaults = {
            name: value for name, value in self._signature.defaults.items() if name in names and name not in values
        }
        return resolver.resolve_fields(values | defaults, names, supplied)
