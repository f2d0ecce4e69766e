"""The parameters of a tool's function, and how arguments are passed to them."""

import inspect
import sys
from annotationlib import Format
from collections.abc import Callable
from functools import partial
from inspect import Parameter
from typing import Any

lazy from pydantic.fields import FieldInfo

from toolwire._errors import ConfigError
from toolwire._json import Json
from toolwire._tools.annotations import evaluate_annotation, is_context_annotation
from toolwire._tools.context import Context

_VARIADIC_KINDS = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


def get_parameters(function: Callable[..., Any]) -> list[Parameter]:
    """Return the parameters of `function`. An undefined name in an annotation becomes a forward reference."""
    return list(inspect.signature(function, annotation_format=Format.FORWARDREF).parameters.values())


def is_pydantic_field(default: object) -> bool:
    """Return whether a parameter's `default` is a `Field(...)`, without importing pydantic."""
    return "pydantic.fields" in sys.modules and isinstance(default, FieldInfo)


class Signature:
    """The signature of a function, as a model can call it.

    Attributes:
        source: The function or object inside any `partial`, which has the name and the docstring.
        name: The name of `source`, or None if it is a callable instance.
        parameters: The parameters by name, except bound, injected and variadic ones.
        defaults: The default of each of these that has one, except a pydantic `Field`.
        keywords: The `**kwargs` parameter, if there is one.
        context: The name of the `Context` parameter, if there is one.
        needs_instance: Whether the function is a method that is not yet bound.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self.source: Any = function
        self._reserved_names: set[str] = set()
        while isinstance(self.source, partial):
            self._reserved_names.update(self.source.keywords)
            self.source = self.source.func
        self.name: str | None = getattr(self.source, "__name__", None)
        try:
            declared = get_parameters(function)
        except TypeError, ValueError:
            raise ConfigError(f"A tool is a function or a Tool; cannot read parameters from {function!r}.") from None
        if inspect.isasyncgenfunction(self.source):
            raise ConfigError(f"{self.name} is an async generator. Return one value, and use Context.progress.")
        self.needs_instance = bool(declared) and declared[0].name in ("self", "cls") and _is_defined_in_class(function)
        if self.needs_instance:
            del declared[0]
        declared = [parameter for parameter in declared if parameter.name not in self._reserved_names]
        self._positional = [parameter for parameter in declared if parameter.kind is Parameter.POSITIONAL_ONLY]
        self.keywords = next((parameter for parameter in declared if parameter.kind is Parameter.VAR_KEYWORD), None)
        self.parameters = {parameter.name: parameter for parameter in declared if parameter.kind not in _VARIADIC_KINDS}
        self.context = next((name for name, parameter in self.parameters.items() if self._is_context(parameter)), None)
        if self.context:
            self._reserved_names.add(self.context)
            del self.parameters[self.context]
        self.defaults = {
            name: parameter.default
            for name, parameter in self.parameters.items()
            if parameter.default is not Parameter.empty and not is_pydantic_field(parameter.default)
        }

    def accepts_keyword(self, name: str) -> bool:
        return name in self.parameters or (self.keywords is not None and name not in self._reserved_names)

    def get_hint(self, parameter: Parameter) -> Any:
        """Evaluate the annotation of one parameter. The other annotations may contain undefined names."""
        if parameter.annotation is Parameter.empty:
            return Any
        try:
            return evaluate_annotation(parameter.annotation, self._get_annotated_function())
        except Exception as error:
            raise create_unresolved_type_error(parameter.name, self.name, error) from None

    def bind_arguments(self, function: Callable[..., Any], values: Json, context: Context | None) -> Callable[[], Any]:
        """Return `function` with `values` and `context` bound to its parameters."""
        keywords = {**values, self.context: context} if self.context else dict(values)
        positional = [keywords.pop(parameter.name, parameter.default) for parameter in self._positional]
        return partial(function, *positional, **keywords)

    def _is_context(self, parameter: Parameter) -> bool:
        if type(parameter.annotation) is type:
            return parameter.annotation is Context
        return is_context_annotation(parameter.annotation, self._get_annotated_function())

    def _get_annotated_function(self) -> Any:
        return inspect.unwrap(self.source)


def create_unresolved_type_error(parameter_name: str, tool_name: str | None, error: Exception) -> ConfigError:
    reason = str(error).partition("\n")[0]
    return ConfigError(
        f"Cannot resolve the type of parameter {parameter_name!r} of {tool_name or 'the tool'} ({reason}). "
        "Import or define the type before the tool, and not only under TYPE_CHECKING."
    )


def _is_defined_in_class(function: object) -> bool:
    return inspect.isfunction(function) and "." in function.__qualname__.rpartition("<locals>.")[2]
