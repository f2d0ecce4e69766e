"""Compare how models call an application's tools on its own prompts. No tool function runs."""

from ._case_files import load_cases
from ._cases import Case, ExpectedCall, extract_cases
from ._execution import aevaluate, evaluate, plan_evaluation
from ._planning import ModelPlan
from ._report import Report
from ._scoring import Score
from ._statistics import Estimate
from ._summary import ModelSummary
from ._trials import Response, Trial

__all__ = [
    "Case",
    "Estimate",
    "ExpectedCall",
    "ModelPlan",
    "ModelSummary",
    "Report",
    "Response",
    "Score",
    "Trial",
    "aevaluate",
    "evaluate",
    "extract_cases",
    "load_cases",
    "plan_evaluation",
]
