"""The stored form of a request, and finding the recorded request that equals it."""

import json
import re
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from difflib import unified_diff
from itertools import islice
from typing import Any

from toolwire._json import ExactFloat, Json, loads, map_floats
from toolwire.adapter import Post

from .redaction import PLACEHOLDER, map_strings

# toolwire generates such an id if the provider sends none. See `assign_unique_ids`.
_GENERATED_ID = re.compile(r"\bcall_[0-9a-f]{24}\b")
# A provider that restricts the format of an id receives a digest of it.
_DIGEST_ID = re.compile(r'"tool_call_id":\s*"([0-9a-f]{9})"')
_REDACTED_TEXT_PATTERN = r'[^\s"]*'
_MAX_DIFF_LINES = 60
_MAX_DIFF_LINE_LENGTH = 300


def serialize_request(spec: str, post: Post) -> Json:
    """Return what identifies a request. The base URL and the headers are excluded, and random ids are numbered."""
    body = map_floats(loads(post.body), lambda number: number.literal if type(number) is ExactFloat else number)
    digest_ids = set(_DIGEST_ID.findall(post.body.decode()))
    numbered_ids: dict[str, str] = {}

    def get_numbered_id(call_id: str) -> str:
        return numbered_ids.setdefault(call_id, f"<call id {len(numbered_ids) + 1}>")

    def replace_ids(text: str) -> str:
        if text in digest_ids:
            return get_numbered_id(text)
        return _GENERATED_ID.sub(lambda match: get_numbered_id(match[0]), text)

    return {"model": spec, "path": post.path, "body": map_strings(body, replace_ids)}


class RequestIndex:
    """The recorded requests. Each matches once, and equal requests match in the recorded order."""

    def __init__(self, requests: Sequence[Json]) -> None:
        self._requests = requests
        self._unused_indexes: dict[str, deque[int]] = defaultdict(deque)
        for index, request in enumerate(requests):
            self._unused_indexes[_format_canonically(request)].append(index)
        # The credential that was redacted is usually different or absent in a replay.
        self._redacted_patterns = {
            text: re.compile(f"(?:{_REDACTED_TEXT_PATTERN})".join(map(re.escape, text.split(PLACEHOLDER))))
            for text in self._unused_indexes
            if PLACEHOLDER in text
        }

    def pop_match(self, request: Json) -> int | None:
        """Return the index of the first unused request that matches, and mark it as used."""
        for indexes in self._iterate_matches(request):
            if indexes:
                return indexes.popleft()
        return None

    def _iterate_matches(self, request: Json) -> Iterator[deque[int]]:
        text = _format_canonically(request)
        if text in self._unused_indexes:
            yield self._unused_indexes[text]
        for recorded_text, pattern in self._redacted_patterns.items():
            if pattern.fullmatch(text):
                yield self._unused_indexes[recorded_text]

    def explain_mismatch(self, request: Json) -> str:
        """Return why `request` has no match, with its difference from the most similar recorded request."""
        if not self._requests:
            return "The cassette contains no request."
        if next(self._iterate_matches(request), None) is not None:
            return "The request is sent more often than it was recorded."
        unused_indexes = sorted(index for indexes in self._unused_indexes.values() for index in indexes)
        lines = _format_lines(request)
        line_set = set(lines)
        index = min(
            unused_indexes or range(len(self._requests)),
            key=lambda candidate: len(line_set.symmetric_difference(_format_lines(self._requests[candidate]))),
        )
        recorded_lines = _format_lines(self._requests[index])
        diff = unified_diff(recorded_lines, lines, f"recorded request {index + 1}", "actual request", lineterm="")
        shown_lines = list(islice(diff, _MAX_DIFF_LINES))
        if omitted_count := sum(1 for _ in diff):
            shown_lines.append(f"({omitted_count:,} more lines)")
        reason = (
            "It differs from the most similar one:" if unused_indexes else "Every recorded request is already used."
        )
        return "\n".join([reason, *shown_lines])


def _format_canonically(request: Any) -> str:
    return json.dumps(request, sort_keys=True)


def _format_lines(request: Json) -> list[str]:
    """Return indented JSON in which long strings are wrapped, so that a diff shows the part that changed."""
    text = json.dumps(request, sort_keys=True, indent=2, ensure_ascii=False)
    return re.findall(rf".{{1,{_MAX_DIFF_LINE_LENGTH}}}", text)
