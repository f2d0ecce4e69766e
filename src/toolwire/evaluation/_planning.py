"""Validating the input of an evaluation and listing its requests, before any is sent."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any, NamedTuple
lazy from difflib import get_close_matches
lazy from urllib.parse import urlsplit

from toolwire._errors import ConfigError, validate_option
from toolwire._json import Json, compute_digest, dumps
from toolwire._models.model import Model, as_model
from toolwire._tools.definition import Tool
from toolwire._tools.index import ToolIndex
from toolwire._tools.toolset import CombinedToolset, ToolsetContext, ToolsInput, combine_tools

from ._case_files import load_cases
from ._cases import Case, parse_case
from ._checkpoint import Checkpoint
from ._scoring import validate_expected_arguments

type CasesInput = str | PathLike[str] | Iterable[Case | Mapping[str, Any]]
type ModelsInput = str | Model | Sequence[str | Model] | Mapping[str, str | Model]

_BYTES_PER_TOKEN = 4


@dataclass(frozen=True)
class ModelPlan:
    """The work that remains for one model.

    Attributes:
        request_count: The requests to send, not counting retries.
        resumed_count: The responses that the checkpoint already has.
        estimated_input_tokens: The size of the requests to send, at four bytes for each token.
    """

    request_count: int
    resumed_count: int
    estimated_input_tokens: int


class PlannedRequest(NamedTuple):
    case: Case
    label: str
    repeat_index: int
    toolset: CombinedToolset
    tools: ToolIndex
    key: str  # Identifies the response in a checkpoint. It changes with the request body, not with the expected calls.
    byte_count: int


class Plan:
    """Every request of an evaluation."""

    def __init__(
        self,
        cases: CasesInput,
        models: ModelsInput,
        tools: ToolsInput,
        *,
        repeats: int = 1,
        system: str | None = None,
        checkpoint: str | PathLike[str] | None = None,
        **settings: Any,
    ) -> None:
        validate_option("repeats", repeats, type(repeats) is int and repeats > 0, "a positive int")
        self.cases = _collect_cases(cases)
        self.models = _label_models(models)
        for model in self.models.values():
            model.validate_settings(settings)
        self.repeats = repeats
        self.system = system
        self.settings = settings
        self.checkpoint = Checkpoint(checkpoint)
        self.requests: list[PlannedRequest] = []
        self._digest_counts: Counter[str] = Counter()
        toolset = combine_tools(tools)
        for case in self.cases:
            try:
                self._add_requests(case, toolset)
            except ConfigError as error:
                raise ConfigError(f"Case {case.id}: {error}") from None

    def _add_requests(self, case: Case, toolset: CombinedToolset) -> None:
        conversation = case.create_conversation(self.system)
        tools = toolset.list_tools(ToolsetContext(conversation))
        if case.tools is not None:
            toolset = CombinedToolset([_require_tool(name, tools) for name in case.tools])
            tools = toolset.fixed_tools
        for expected in case.expected_calls:
            validate_expected_arguments(expected, _require_tool(expected.name, tools))
        for label, model in self.models.items():
            body = model.encode(conversation, toolset, **self.settings)
            digest = _compute_request_digest(label, model, body)
            byte_count = len(dumps(body))
            for repeat_index in range(self.repeats):
                self._digest_counts[digest] += 1
                key = f"{digest}-{self._digest_counts[digest]}"
                self.requests.append(PlannedRequest(case, label, repeat_index, toolset, tools, key, byte_count))

    def summarize_work(self) -> dict[str, ModelPlan]:
        """Return the remaining work, by model label."""
        unsent_sizes: dict[str, list[int]] = {label: [] for label in self.models}
        for request in self.requests:
            if request.key not in self.checkpoint.responses:
                unsent_sizes[request.label].append(request.byte_count)
        trial_count = len(self.cases) * self.repeats
        return {
            label: ModelPlan(len(sizes), trial_count - len(sizes), sum(sizes) // _BYTES_PER_TOKEN)
            for label, sizes in unsent_sizes.items()
        }


def _compute_request_digest(label: str, model: Model, body: Json) -> str:
    # The port is excluded, because a local server may use another one after a restart.
    hosts = [urlsplit(endpoint.address).hostname for endpoint in model.endpoints]
    return compute_digest(label, model.spec, hosts, body)


def _require_tool(name: str, tools: ToolIndex) -> Tool:
    if (tool := tools.get(name)) is None:
        closest_names = get_close_matches(name, [tool.name for tool in tools], n=5, cutoff=0)
        raise ConfigError(f"No tool named {name!r} is offered. The closest names are: {closest_names}.")
    return tool


def _collect_cases(source: CasesInput) -> list[Case]:
    items = load_cases(source) if isinstance(source, str | PathLike) else source
    is_iterable = isinstance(items, Iterable) and not isinstance(items, Mapping)
    validate_option("cases", source, is_iterable, "a path or a list of cases")
    cases: dict[str, Case] = {}
    for number, item in enumerate(items, 1):
        try:
            case = item if isinstance(item, Case) else parse_case(item, "")
        except ConfigError as error:
            raise ConfigError(f"Case {number}: {error}") from None
        case = case if case.id else replace(case, id=str(number))
        if case.id in cases:
            raise ConfigError(f"Two cases have the id {case.id!r}. Give each a unique id.")
        cases[case.id] = case
    if not cases:
        raise ConfigError('There are no cases. Expected at least one {"prompt": ..., "expected_calls": [...]}.')
    return list(cases.values())


def _label_models(source: ModelsInput) -> dict[str, Model]:
    """Return the models by label. The default label is the spec, numbered if several models have the same."""
    sources = [source] if isinstance(source, str | Model) else source
    is_valid = isinstance(sources, Sequence | Mapping) and len(sources) > 0
    validate_option("models", source, is_valid, "a spec, a Model, or a non-empty list or dict of these")
    if isinstance(sources, Mapping):
        return {str(label): as_model(model) for label, model in sources.items()}
    models = {}
    spec_counts: Counter[str] = Counter()
    for model in map(as_model, sources):
        spec_counts[model.spec] += 1
        suffix = f" #{spec_counts[model.spec]}" if spec_counts[model.spec] > 1 else ""
        models[model.spec + suffix] = model
    return models
