"""Selecting the public methods of an object by name or pattern."""

from collections.abc import Sequence
from inspect import getattr_static
from types import FunctionType
lazy from fnmatch import fnmatchcase

from toolwire._errors import ConfigError, validate_option


def select_method_names(instance: object, include: Sequence[str], exclude: Sequence[str], tool_type: type) -> list[str]:
    """Return the selected names in definition order. No property is evaluated.

    A wildcard matches only the methods that the instance's own class defines, so that a base class, such as an ORM's
    model, cannot add one. An inherited method is selected by its exact name.
    """
    validate_option("instance", instance, not isinstance(instance, type), "an instance, not a class")
    for parameter, patterns in (("include", include), ("exclude", exclude)):
        is_valid = isinstance(patterns, list | tuple) and all(isinstance(pattern, str) for pattern in patterns)
        validate_option(parameter, patterns, is_valid, 'a list of names or patterns, such as ["get_*"]')
    cls = type(instance)
    method_types = (FunctionType, staticmethod, classmethod, tool_type)
    public_names = [
        name
        for name in dict.fromkeys(name for base in cls.__mro__ for name in vars(base))
        if not name.startswith("_") and _is_method(getattr_static(instance, name), method_types)
    ]
    candidates = [name for name in public_names if name in vars(cls) or name in include]
    for parameter, patterns, names in (("include", include, candidates), ("exclude", exclude, public_names)):
        for pattern in patterns:
            if not any(fnmatchcase(name, pattern) for name in names):
                raise ConfigError(
                    f"{parameter} has {pattern!r}, which matches no public method of {cls.__name__}. Its methods "
                    f"are: {', '.join(public_names) or 'none'}. An inherited method needs its exact name."
                )
    selected = [name for name in candidates if _matches_any(name, include) and not _matches_any(name, exclude)]
    if not selected:
        raise ConfigError(f"include={include!r} and exclude={exclude!r} select no method of {cls.__name__}.")
    return selected


def _is_method(attribute: object, method_types: tuple[type, ...]) -> bool:
    """A decorator such as `functools.cache` returns a callable object that wraps the function."""
    return isinstance(attribute, method_types) or (callable(attribute) and hasattr(attribute, "__wrapped__"))


def _matches_any(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)
