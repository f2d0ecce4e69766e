"""The lint rules, their findings, and the suppression of findings."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum
from typing import Literal

from toolwire._errors import ConfigError

type Severity = Literal["error", "warning", "info"]


class Rule(Enum):
    """A lint rule. Its `code` is public: users pass it to `ignore` and read it in findings."""

    INVALID_DEFINITION = "invalid-definition", "error", "The definition cannot be converted to a tool."
    DUPLICATE_NAME = "duplicate-name", "error", "Two tools have the same name."
    MISSING_DESCRIPTION = "missing-description", "error", "The tool has no description."
    SHORT_DESCRIPTION = "thin-description", "warning", "The description is too short to say when to use the tool."
    VAGUE_NAME = "vague-name", "warning", "The name does not identify what the tool does."
    CATCH_ALL_PARAMETER = "catch-all-parameter", "warning", "An undescribed sole or required parameter takes any value."
    UNTYPED_PARAMETER = "untyped-parameter", "warning", "A parameter has no type."
    SHOULD_BE_ENUM = "should-be-enum", "warning", "A parameter lists a closed set of values but is not an enum."
    TOO_MANY_REQUIRED = "too-many-required", "warning", "More than six parameters are required."
    SIMILAR_TOOLS = "near-twins", "warning", "Two tools have descriptions that a model cannot distinguish."
    MODE_PARAMETER = "mode-parameter", "info", "One parameter selects between different operations."
    LOOSE_STRUCTURE = "loose-structure", "info", "An object has no properties, or an array has no item type."
    UNDESCRIBED_PARAMETER = "undescribed-parameter", "info", "A parameter has no description."
    MISSING_EXAMPLE = "missing-example", "info", "A string with a fixed format, such as a date, has no example."
    PROVIDER_CHANGE = "provider-change", "info", "The definition has to be modified for some provider."
    TOO_MANY_TOOLS = "too-many-tools", "info", "There are more tools than some provider accepts in one request."
    TOKEN_COST = "token-cost", "info", "The definition adds more than about 1,000 tokens to each request."
    LARGE_CATALOG = "large-catalog", "info", "More than 30 tools add more than about 10,000 tokens to each request."

    def __init__(self, code: str, severity: Severity, description: str) -> None:
        self.code = code
        self.severity: Severity = severity
        self.description = description


RULES: dict[str, str] = {rule.code: rule.description for rule in Rule}
"""The description of each rule, by code."""


@dataclass(frozen=True)
class Finding:
    """One problem in a tool definition.

    Attributes:
        code: The rule's code, a key of `RULES`.
        severity: "error" and "warning" should fail a build; "info" is advisory.
        tool: The tool's name or, if it has none, its 1-based position, such as "#3".
        place: `tool` or `tool.parameter`, with a dotted path for a nested parameter. `ignore=["code:place"]`
            suppresses the finding.
        message: The problem.
        fix: How to correct it.
    """

    code: str
    severity: Severity
    tool: str
    place: str
    message: str
    fix: str


def create_finding(
    rule: Rule, tool_name: str, message: str, fix: str, path: tuple[str, ...] = (), *, is_advisory: bool = False
) -> Finding:
    """Create a finding. `is_advisory` lowers its severity to "info", for cases that are often intentional."""
    severity = "info" if is_advisory else rule.severity
    return Finding(rule.code, severity, tool_name, ".".join((tool_name, *path)), message, fix)


def parse_suppressions(entries: Iterable[str]) -> set[tuple[str, str]]:
    """Parse each entry of `ignore` to (code, location). An empty location matches every finding with that code."""
    suppressions = set()
    for entry in [entries] if isinstance(entries, str) else entries:
        raw_code, _, location = str(entry).partition(":")
        code = "-".join(raw_code.lower().replace("_", " ").replace("-", " ").split())
        if code not in RULES:
            raise ConfigError(f"ignore has the unknown rule code {raw_code.strip()!r}; expected {', '.join(RULES)}.")
        suppressions.add((code, location.strip()))
    return suppressions


def is_suppressed(finding: Finding, suppressions: set[tuple[str, str]]) -> bool:
    # A tool name may contain dots, so only the text after it is split into path segments.
    segments = finding.place.removeprefix(finding.tool).split(".")
    locations = ["", *(finding.tool + ".".join(segments[: depth + 1]) for depth in range(len(segments)))]
    return any((finding.code, location) in suppressions for location in locations)
