"""The results of an evaluation."""

from collections.abc import Sequence
from dataclasses import asdict
from statistics import mode

from toolwire._errors import validate_option
from toolwire._json import Json

from ._cases import Case
from ._summary import summarize_trials
from ._trials import Trial
lazy from ._html import render_report

_RATE_TOLERANCE = 1e-9  # A mean of fractions such as 1/3 may be just below the threshold that it equals.


class Report:
    """The results of `evaluate`.

    Attributes:
        cases: The cases, in their original order.
        repeats: The number of trials for each case and model.
        trials: Every trial, ordered by case, model and repeat.
        summaries: The `ModelSummary` of each model, by label.
        disagreements: The cases for which the models' most frequent outcomes differ. An outcome is whether the
            reply passed, and the names of the tools that it called.
    """

    def __init__(self, cases: Sequence[Case], labels: Sequence[str], trials: Sequence[Trial], repeats: int) -> None:
        self.cases = tuple(cases)
        self.repeats = repeats
        self.trials = tuple(trials)
        self._trials: dict[tuple[str, str], list[Trial]] = {}
        trials_by_label: dict[str, list[Trial]] = {label: [] for label in labels}
        for trial in trials:
            self._trials.setdefault((trial.case.id, trial.model), []).append(trial)
            trials_by_label[trial.model].append(trial)
        self.summaries = {
            label: summarize_trials(trials_by_label[label], trials_by_label[labels[0]] if index else ())
            for index, label in enumerate(labels)
        }
        self.disagreements = tuple(filter(self._has_disagreement, cases))

    def get_trials(self, case: Case, label: str) -> list[Trial]:
        """Return the repeats of `case` on the model with this label."""
        return list(self._trials[case.id, label])

    def _has_disagreement(self, case: Case) -> bool:
        modal_outcomes = set()
        for label in self.summaries:
            outcomes = [
                (trial.score.passed, *sorted(call.name for call in trial.response.calls))
                for trial in self.get_trials(case, label)
                if trial.score and trial.response
            ]
            if outcomes:
                modal_outcomes.add(mode(sorted(outcomes)))  # Sorted, so that a tie does not depend on the order.
        return len(modal_outcomes) > 1

    def check_threshold(self, threshold: float) -> list[str]:
        """Return a message for each model whose pass rate is below `threshold`, or that has unanswered cases."""
        is_valid = isinstance(threshold, int | float) and 0 <= threshold <= 1
        validate_option("threshold", threshold, is_valid, "a number from 0 to 1")
        messages = []
        for label, summary in self.summaries.items():
            if summary.passed and summary.passed.value < threshold - _RATE_TOLERANCE:
                messages.append(f"{label}: the pass rate {summary.passed.value:.1%} is below {threshold:.1%}.")
            if count := summary.unanswered_case_count:
                messages.append(f"{label}: {count} of {len(self.cases)} cases have only provider errors.")
        return messages

    def to_dict(self) -> Json:
        """Return the JSON form, which `toolwire eval --json` prints. A cost is a decimal string."""
        return {
            "repeats": self.repeats,
            "models": {
                label: asdict(summary) | {"cost": None if summary.cost is None else str(summary.cost)}
                for label, summary in self.summaries.items()
            },
            "disagreements": [case.id for case in self.disagreements],
            "cases": [
                {"id": case.id, "prompt": case.text, "expected_calls": list(map(asdict, case.expected_calls))}
                for case in self.cases
            ],
            "trials": [trial.to_dict() for trial in self.trials],
        }

    def to_html(self) -> str:
        """Return a self-contained HTML page, which has no script and loads no resource."""
        return render_report(self)
