"""Builders of the rows of the rule tables."""

from typing import NamedTuple

from simulator_requests import STRING_SCHEMA, Request, build_object_schema


class RuleCase(NamedTuple):
    """A rule, a request that violates it, and the most similar request that violates no rule."""

    rule: str
    invalid: Request
    valid: Request


def vary_argument(rule, build_request, invalid_argument, valid_argument):
    return RuleCase(rule, build_request(invalid_argument), build_request(valid_argument))


def vary_field(rule, build_request, name, invalid_value, valid_value, *arguments, **fields):
    invalid = build_request(*arguments, **{name: invalid_value}, **fields)
    valid = build_request(*arguments, **{name: valid_value}, **fields)
    return RuleCase(rule, invalid, valid)


def vary_model(rule, build_request, invalid_model, valid_model, *arguments, **fields):
    return vary_field(rule, build_request, "model", invalid_model, valid_model, *arguments, **fields)


def vary_strict_property(build_request, invalid_schema, valid_schema=STRING_SCHEMA):
    invalid_object = build_object_schema(a=invalid_schema)
    valid_object = build_object_schema(a=valid_schema)
    return vary_argument("strict-keyword", build_request, invalid_object, valid_object)


def build_wide_schema(property_count, property_schema=STRING_SCHEMA):
    return build_object_schema(**{f"p{index}": property_schema for index in range(property_count)})
