"""Signature Version 4, by botocore. Import this module only after checking that botocore is installed."""

from collections.abc import Mapping
from typing import Any

from botocore.auth import SigV4Auth  # type: ignore[import-untyped]
from botocore.awsrequest import AWSRequest  # type: ignore[import-untyped]

_SIGNING_NAME = "bedrock"


class _RedactedText(str):
    """Text that a log record does not show."""

    def __str__(self) -> str:
        return "[redacted]"


class _RedactingSigV4Auth(SigV4Auth):  # type: ignore[misc]
    """botocore logs the canonical request at DEBUG level, and that contains the session token."""

    def canonical_request(self, request: Any) -> str:
        return _RedactedText(super().canonical_request(request))


def sign_request(credentials: Any, region: str, url: str, headers: Mapping[str, str], body: bytes) -> dict[str, str]:
    """Return the headers that sign a POST request. Those that a proxy may change are not signed."""
    signed_headers = {name: value for name, value in headers.items() if name.startswith(("x-amz", "content-type"))}
    request = AWSRequest("POST", url, signed_headers, body)
    _RedactingSigV4Auth(credentials, _SIGNING_NAME, region).add_auth(request)
    return {name: value for name, value in request.headers.items() if name not in signed_headers}
