"""The registry of conformance rules."""

from collections.abc import Callable

from .harness import Harness

type RuleCheck = Callable[[Harness], None]

RULE_CHECKS: dict[str, RuleCheck] = {}


def register_rule(rule_id: str) -> Callable[[RuleCheck], RuleCheck]:
    """Register a check under `rule_id`, which is public. The docstring of the check states the requirement."""

    def register(check: RuleCheck) -> RuleCheck:
        RULE_CHECKS[rule_id] = check
        return check

    return register
