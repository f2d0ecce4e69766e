"""The checks of a single tool: its name, its description and its parameter list."""

from collections.abc import Iterator

from toolwire._tools.definition import Tool
from toolwire.lint import _patterns
from toolwire.lint._findings import Finding, Rule, create_finding
from toolwire.lint._parameter_checks import MIN_DESCRIPTION_LENGTH, check_parameters, find_mode_parameters
from toolwire.lint._resolved_schema import ResolvedSchema
from toolwire.lint._text import extract_keywords, measure_length, split_words

_MAX_REQUIRED_PARAMETERS = 6
_MAX_FILLER_LENGTH = 40  # Also bounds the backtracking of `_patterns.FILLER`.


def check_tool(tool: Tool) -> Iterator[Finding]:
    root = ResolvedSchema(tool.parameters, tool.parameters)
    parameter_findings = [*find_mode_parameters(tool, root), *check_parameters(tool, root)]
    if tool.signature.keywords and not root.properties and tool.parameters.get("additionalProperties") in (True, {}):
        message = "The tool accepts arbitrary keyword arguments."
        parameter_findings.append(
            create_finding(Rule.CATCH_ALL_PARAMETER, tool.name, message, "Declare each parameter.")
        )
    has_catch_all = any(finding.code == Rule.CATCH_ALL_PARAMETER.code for finding in parameter_findings)
    yield from _check_name_and_description(tool.name, tool.description, has_catch_all)
    required_count = len(tool.parameters.get("required", ()))
    if required_count > _MAX_REQUIRED_PARAMETERS:
        message = f"The tool has {required_count} required parameters; expected at most {_MAX_REQUIRED_PARAMETERS}."
        fix = "Give defaults to the parameters that have a typical value, or split the tool."
        yield create_finding(Rule.TOO_MANY_REQUIRED, tool.name, message, fix)
    yield from parameter_findings


def _check_name_and_description(name: str, description: str, has_catch_all: bool) -> Iterator[Finding]:
    """A short description is advisory if the name is specific, and a vague name if the description is complete."""
    is_short = measure_length(description) < MIN_DESCRIPTION_LENGTH
    is_vague_name = measure_length(name) < 2 or _is_filler(name)
    if is_vague_name:
        message = f"The name {name!r} does not identify what the tool does."
        fix = "Name the action and its object."
        yield create_finding(Rule.VAGUE_NAME, name, message, fix, is_advisory=not is_short)
    fix = "Say what the tool does, what it returns, and when to use it."
    if not description.strip():
        yield create_finding(Rule.MISSING_DESCRIPTION, name, "The tool has no description.", fix)
    elif is_short:
        repeats_name = set(extract_keywords(description)) <= set(extract_keywords(name))
        is_advisory = not (repeats_name or _is_filler(description) or is_vague_name or has_catch_all)
        message = f"The description {description.strip()[:80]!r} is too short to say when to use the tool."
        yield create_finding(Rule.SHORT_DESCRIPTION, name, message, fix, is_advisory=is_advisory)


def _is_filler(text: str) -> bool:
    return len(text) < _MAX_FILLER_LENGTH and bool(_patterns.FILLER.fullmatch("".join(split_words(text))))
