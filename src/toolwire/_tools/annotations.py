"""Evaluation and simplification of the type annotations in a tool's signature."""

import ast
import inspect
import sys
from annotationlib import Format, ForwardRef, call_evaluate_function
from types import FrameType, SimpleNamespace
from typing import Annotated, Any, Literal, TypeAliasType, TypeVar, Union, get_args, get_origin, get_type_hints

from toolwire._tools.context import Context


def evaluate_annotation(annotation: Any, function: Any) -> Any:
    """Return the type that an annotation of `function` denotes. Raise NameError if a name is undefined."""
    if type(annotation) is type:
        return annotation
    holder = SimpleNamespace(__annotations__={"hint": annotation})
    global_names = _get_global_names(function)
    try:
        hints = get_type_hints(holder, global_names, _get_type_parameters(function), include_extras=True)
    except NameError:
        hints = get_type_hints(holder, global_names, _get_enclosing_names(function), include_extras=True)
    return simplify_hint(hints["hint"])


def simplify_hint(hint: Any) -> Any:
    """Expand `type` aliases and remove sentinels, at the top level and inside unions and `Annotated`."""
    origin = get_origin(hint)
    alias = origin or hint
    # A quoted name belongs to the module of the alias, which pydantic finds only through the alias itself.
    if isinstance(alias, TypeAliasType) and not _has_quoted_name(alias.__value__):
        return simplify_hint(_substitute_type_arguments(alias, get_args(hint)) if origin else alias.__value__)
    if origin is Annotated:
        return Annotated[simplify_hint(hint.__origin__), *hint.__metadata__]
    if origin is Union:
        members = [simplify_hint(member) for member in get_args(hint) if not isinstance(member, sentinel)]
        return Union[*members]
    return hint


def _has_quoted_name(hint: Any) -> bool:
    origin = get_origin(hint)
    if origin is Annotated:
        return _has_quoted_name(hint.__origin__)
    return isinstance(hint, (str, ForwardRef)) or (origin is not Literal and any(map(_has_quoted_name, get_args(hint))))


def _substitute_type_arguments(alias: TypeAliasType, arguments: tuple[Any, ...]) -> Any:
    value = alias.__value__
    if not all(isinstance(parameter, TypeVar) for parameter in alias.__type_params__):
        return value[arguments]
    substitutions: dict[Any, Any] = {
        parameter: parameter.__default__ if parameter.has_default() else parameter
        for parameter in alias.__type_params__
    }
    substitutions.update(zip(alias.__type_params__, arguments, strict=False))
    if isinstance(value, TypeVar):
        return substitutions[value]
    parameters = getattr(value, "__parameters__", ())
    return value[tuple(substitutions.get(parameter, parameter) for parameter in parameters)] if parameters else value


def is_context_annotation(annotation: Any, function: Any) -> bool:
    """Return whether `annotation` denotes `Context`. The names in it may be undefined at run time."""
    if isinstance(annotation, (str, ForwardRef)):
        return _is_context_source(annotation if isinstance(annotation, str) else annotation.__forward_arg__, function)
    origin = get_origin(annotation) or annotation
    if isinstance(origin, TypeAliasType):
        try:
            value = simplify_hint(annotation)
        except NameError:
            assert origin.evaluate_value is not None
            value = call_evaluate_function(origin.evaluate_value, Format.FORWARDREF, owner=origin)
        return is_context_annotation(origin.__value__ if value is annotation else value, function)
    if origin is Annotated:
        return is_context_annotation(annotation.__origin__, function)
    if origin is Union:
        return any(is_context_annotation(member, function) for member in get_args(annotation))
    return origin is Context


def _is_context_source(source: str, function: Any) -> bool:
    try:
        expression = ast.parse(source.strip(), mode="eval").body
    except SyntaxError:
        return False
    return _is_context_expression(expression, function)


def _is_context_expression(expression: ast.expr, function: Any) -> bool:
    match expression:
        case ast.Constant(value=str(source)):
            return _is_context_source(source, function)
        case ast.BinOp(left=left, right=right):
            return _is_context_expression(left, function) or _is_context_expression(right, function)
        case ast.Subscript(value=outer, slice=inner):
            outer_name = ast.unparse(outer).rpartition(".")[2]
            if outer_name not in ("Optional", "Union", "Annotated"):
                return _is_context_expression(outer, function)
            members = inner.elts if isinstance(inner, ast.Tuple) else [inner]
            members = members[:1] if outer_name == "Annotated" else members
            return any(_is_context_expression(member, function) for member in members)
        case ast.Name() | ast.Attribute():
            source = ast.unparse(expression)
            try:
                value = ForwardRef(source).evaluate(globals=_get_global_names(function))
            except Exception:
                return source.rpartition(".")[2] == "Context"
            return not isinstance(value, str) and is_context_annotation(value, function)
    return False


def _get_global_names(function: Any) -> dict[str, Any]:
    module = sys.modules.get(getattr(function, "__module__", ""))
    return getattr(function, "__globals__", None) or getattr(module, "__dict__", {})


def _get_type_parameters(function: Any) -> dict[str, Any]:
    return {parameter.__name__: parameter for parameter in getattr(function, "__type_params__", ())}


def _get_enclosing_names(function: Any) -> dict[str, Any]:
    """Return the local names of the classes and functions that enclose `function`, if they are still executing."""
    names = _get_type_parameters(function)
    if inspect.ismethod(function):
        for cls in type(function.__self__).__mro__:
            names = {**vars(cls), **_get_type_parameters(cls), **names}
    frame: FrameType | None = inspect.currentframe()
    while frame:
        if getattr(function, "__qualname__", "").startswith(f"{frame.f_code.co_qualname}."):
            names = {**frame.f_locals, **names}
        frame = frame.f_back
    return names
