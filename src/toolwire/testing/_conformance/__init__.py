"""The conformance suite: the rules that every route to a model must satisfy, checked against the simulator."""

from contextlib import closing
from typing import Any, ClassVar
from unittest import SkipTest

from toolwire import Model

from .._guard import forbid_real_requests
from .._simulator import Simulator
from . import calls, faults, features, history, media, settings, tool_kinds  # noqa: F401  (they register rules)
from .assertions import RuleViolation
from .harness import MODES, Harness
from .registry import RULE_CHECKS


class ConformanceError(AssertionError):
    """A route violated a rule. The message starts with the rule's id."""


class Conformance:
    """Subclass this as `TestSomething` and implement `make_model`. Pytest then checks each rule in each mode.

    Attributes:
        rules: The requirement of each rule, by its id.
        modes: The modes in which each rule is checked.
        simulator_class: Replace it with a subclass that translates your own wire format.
    """

    rules: ClassVar[dict[str, str]] = {rule_id: check.__doc__ or "" for rule_id, check in RULE_CHECKS.items()}
    modes: ClassVar[tuple[str, ...]] = MODES
    simulator_class: ClassVar[type[Simulator]] = Simulator

    def make_model(self, simulator: Simulator) -> Model:
        """Return a new `Model` that reaches `simulator` through the route under test."""
        raise NotImplementedError(f"{type(self).__name__} must define make_model(self, simulator).")

    def check(self, rule: str, mode: str = "sync") -> None:
        """Check one rule, with or without pytest.

        Raises:
            ConformanceError: The route violates the rule.
            unittest.SkipTest: The model's quirks exclude the feature, or the rule requires a missing package.
        """
        __tracebackhide__ = True
        if rule not in RULE_CHECKS:
            raise ValueError(f"rule must be a key of Conformance.rules; got {rule!r}.")
        if mode not in MODES:
            raise ValueError(f"mode must be one of {', '.join(MODES)}; got {mode!r}.")
        with (
            forbid_real_requests(),
            self.simulator_class() as simulator,
            self.make_model(simulator) as model,
            closing(Harness(simulator, model, mode)) as harness,
        ):
            try:
                RULE_CHECKS[rule](harness)
            except SkipTest:
                raise
            except Exception as error:
                cause = str(error) if isinstance(error, RuleViolation) else f"{type(error).__name__}: {error}"
                lines = [f"{rule}: {self.rules[rule]}", f"{model.spec}, {mode}: {cause}"]
                lines += [
                    f"The simulator rejected a request for {request.rejection.rule}: {request.rejection.message}"
                    for request in simulator.requests
                    if request.rejection
                ]
                raise ConformanceError("\n".join(lines)) from error

    def pytest_generate_tests(self, metafunc: Any) -> None:
        """Parametrize `test_rule` by rule and mode. Unlike a marker, this hook needs no import of pytest."""
        if metafunc.function.__name__ == "test_rule":
            metafunc.parametrize("rule", list(self.rules))
            metafunc.parametrize("mode", self.modes)

    def test_rule(self, rule: str, mode: str) -> None:
        """The test that pytest collects."""
        __tracebackhide__ = True
        self.check(rule, mode)
