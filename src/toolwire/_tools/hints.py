"""Building the arguments of a tool from the type hints of its function."""

from functools import partial
from inspect import Parameter
from typing import Annotated, Any, NotRequired, TypedDict, Union, Unpack, get_args, get_origin, get_type_hints

lazy from pydantic import PydanticUserError, TypeAdapter
lazy from pydantic.fields import Field

from toolwire._errors import ConfigError
from toolwire._json import Json
from toolwire._schema.loading import load_schema
from toolwire._tools.arguments import Arguments
from toolwire._tools.plain_arguments import PlainArguments, find_plain_type
from toolwire._tools.resolution import OMITTED
from toolwire._tools.signature import Signature, create_unresolved_type_error, is_pydantic_field
lazy from toolwire._tools.typed_arguments import TypedArguments


def build_typed_arguments(
    signature: Signature, tool_name: str, descriptions: dict[str, str], declared_schema: object = None
) -> Arguments:
    """Return the arguments that `signature` accepts. `descriptions` are those of its docstring, by parameter."""
    hints = {name: signature.get_hint(parameter) for name, parameter in signature.parameters.items()}
    build_general = partial(_build_pydantic_arguments, signature, hints, tool_name, declared_schema)
    if declared_schema is not None:
        return build_general()
    plain_types = {name: plain_type for name, hint in hints.items() if (plain_type := find_plain_type(hint))}
    has_field = any(is_pydantic_field(parameter.default) for parameter in signature.parameters.values())
    arguments: Arguments
    if len(plain_types) < len(hints) or has_field or signature.keywords:
        arguments = build_general()
    else:
        required_names = [name for name in hints if name not in signature.defaults]
        arguments = PlainArguments(plain_types, required_names, build_general)
    _annotate_properties(arguments, signature, descriptions)
    arguments.schema = load_schema(arguments.schema, tool_name)
    return arguments


def _build_pydantic_arguments(
    signature: Signature, parameter_hints: Json, tool_name: str, declared_schema: object
) -> TypedArguments:
    hints = {
        name: _build_field_hint(hint, signature.parameters[name].default) for name, hint in parameter_hints.items()
    }
    options: Json = {}
    if signature.keywords:
        keywords_hint = signature.get_hint(signature.keywords)
        if get_origin(keywords_hint) is Unpack:
            hints |= _get_unpacked_hints(get_args(keywords_hint)[0], signature.keywords.name, tool_name)
        else:
            options["extra_items"] = keywords_hint
    try:
        return TypedArguments(TypedDict("Arguments", hints, **options), tool_name, declared_schema)  # type: ignore[operator]
    except (PydanticUserError, NameError) as error:
        for name, field_hint in hints.items():
            _validate_field_hint(field_hint, name, tool_name)
        raise _create_type_error(signature.keywords.name if signature.keywords else "?", tool_name, error) from None


def _build_field_hint(hint: Any, default: Any) -> Any:
    # A plain string in `Annotated` is a description, even if the `Annotated` is a member of a union.
    for member in get_args(hint) if get_origin(hint) is Union else (hint,):
        for metadata in getattr(member, "__metadata__", ()):
            if isinstance(metadata, str):
                hint = Annotated[hint, Field(description=metadata)]
    if is_pydantic_field(default):
        return Annotated[hint, default]
    return hint if default is Parameter.empty else NotRequired[hint]


def _get_unpacked_hints(typed_dict: Any, parameter_name: str, tool_name: str) -> Json:
    try:
        hints = get_type_hints(typed_dict, include_extras=True)
    except NameError as error:
        raise create_unresolved_type_error(parameter_name, tool_name, error) from None
    return {name: NotRequired[hint] if name in typed_dict.__optional_keys__ else hint for name, hint in hints.items()}


def _validate_field_hint(hint: Any, parameter_name: str, tool_name: str) -> None:
    """Raise `ConfigError` if `hint` has no JSON Schema."""
    try:
        adapter = TypeAdapter(TypedDict("Parameter", {"value": hint}))  # type: ignore[operator]
        adapter.rebuild()  # Raises a NameError that has the undefined name.
        adapter.json_schema()
    except (PydanticUserError, NameError) as error:
        raise _create_type_error(parameter_name, tool_name, error) from None


def _create_type_error(parameter_name: str, tool_name: str, error: Exception) -> ConfigError:
    if isinstance(error, NameError) or getattr(error, "code", None) == "class-not-fully-defined":
        return create_unresolved_type_error(parameter_name, tool_name, error)
    return ConfigError(
        f"Parameter {parameter_name!r} of {tool_name} has a type with no JSON representation. Change the type, "
        f"bind the value with functools.partial, or pass it in a Context. ({str(error).splitlines()[0]})"
    )


def _annotate_properties(arguments: Arguments, signature: Signature, descriptions: dict[str, str]) -> None:
    """Add the docstring's descriptions and the function's defaults to the schema."""
    resolver = arguments.create_resolver()
    for name, property_name in arguments.get_field_names().items():
        node = arguments.schema["properties"].get(property_name, {})
        if name in descriptions:
            node.setdefault("description", descriptions[name])
        default = signature.defaults.get(name)
        # None is not shown: it adds nothing to "optional", and is not a valid value for `category: str = None`.
        if default is not None and (resolved := resolver.resolve_value(default)) is not OMITTED:
            node["default"] = resolved
