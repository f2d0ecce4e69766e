"""Detection of tools that a model cannot distinguish, in time linear in the number of tools."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from typing import NamedTuple

from toolwire._tools.definition import Tool
from toolwire.lint._findings import Finding, Rule, create_finding
from toolwire.lint._text import extract_keywords, extract_terms, split_words

_MIN_SIMILARITY = 0.7
_HIGH_SIMILARITY = 0.85
_INDEXED_TERM_COUNT = 6
_MAX_BUCKET_SIZE = 8


class _ToolTerms(NamedTuple):
    tool: Tool
    name: set[str]
    description: Counter[str]


def find_similar_tools(tools: list[Tool]) -> Iterator[Finding]:
    """Report each tool that is similar to an earlier one.

    Similar descriptions share one of their rarest terms. Each tool is therefore indexed under those terms, and
    compared only with the last `_MAX_BUCKET_SIZE` tools under each.
    """
    all_terms = [
        _ToolTerms(tool, set(extract_keywords(tool.name)), Counter(extract_keywords(tool.description)))
        for tool in tools
    ]
    frequencies = Counter(term for terms in all_terms for term in terms.description)
    buckets: defaultdict[object, deque[int]] = defaultdict(lambda: deque(maxlen=_MAX_BUCKET_SIZE))
    for index, terms in enumerate(all_terms):
        shared_terms = sorted((frequencies[term], term) for term in terms.description if frequencies[term] > 1)
        bucket_keys = [frozenset(terms.description), *shared_terms[:_INDEXED_TERM_COUNT]] if shared_terms else []
        for candidate_index in sorted({candidate for key in bucket_keys for candidate in buckets[key]}):
            if _are_indistinguishable(terms, all_terms[candidate_index]):
                message = f"The description is nearly identical to that of {tools[candidate_index].name!r}."
                fix = "Merge the tools, or say in each description when to prefer it."
                yield create_finding(Rule.SIMILAR_TOOLS, terms.tool.name, message, fix)
                break
        for key in bucket_keys:
            buckets[key].append(index)


def _are_indistinguishable(first: _ToolTerms, second: _ToolTerms) -> bool:
    similarity = (first.description & second.description).total() / (first.description | second.description).total()
    if similarity < _MIN_SIMILARITY:
        return False
    # Related tools, such as start_server and stop_server, differ by the same terms in name and description.
    name_difference = first.name ^ second.name
    if any(first.description[term] != second.description[term] for term in name_difference):
        return False
    if _differ_only_by_plural(first.tool.name, second.tool.name):
        return split_words(first.tool.description) == split_words(second.tool.description)
    if similarity == 1 or not name_difference:
        return True
    # The test for related tools detects nothing if the names and descriptions are in different languages.
    is_same_language = not first.name.isdisjoint(first.description)
    has_same_parameters = _get_parameter_names(first.tool) == _get_parameter_names(second.tool)
    return similarity >= _HIGH_SIMILARITY and is_same_language and has_same_parameters


def _differ_only_by_plural(first_name: str, second_name: str) -> bool:
    has_same_terms = extract_terms(first_name) == extract_terms(second_name)
    return has_same_terms and split_words(first_name) != split_words(second_name)


def _get_parameter_names(tool: Tool) -> set[str]:
    return set(tool.parameters.get("properties", ()))
