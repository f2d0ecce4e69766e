"""Which credentials each service requires. Their values are never verified."""

import re
from urllib.parse import parse_qs

from .. import models
from ..received import Received, get_google_service
from ..rejection import RequestRejected

_SIGV4_SERVICE_PATTERN = r"AWS4-HMAC-SHA256 Credential=[^/]+/\d{8}/[^/]+/(?P<service>[^/]+)/aws4_request"


def check_credentials(request: Received) -> None:
    """Reject a request that lacks the credentials of its service."""
    if request.dialect == "gemini":
        _check_google_credentials(request)
    elif request.dialect == "converse":
        _check_aws_credentials(request)
    elif models.find_vendor(request.model) in ("anthropic", "openai"):  # Other models may be on a server without keys.
        names = ("authorization", "x-api-key", "api-key")
        if not any(request.headers.get(name, "").removeprefix("Bearer").strip() for name in names):
            raise RequestRejected("api-key", "You didn't provide an API key.", status=401)


def _has_bearer_token(request: Received) -> bool:
    return re.match(r"Bearer \S", request.headers.get("authorization", "")) is not None


def _check_google_credentials(request: Received) -> None:
    has_api_key = request.headers.get("x-goog-api-key") or "key" in parse_qs(request.path.partition("?")[2])
    if has_api_key or _has_bearer_token(request):
        return
    if get_google_service(request) == "vertex":
        message = "Request is missing required authentication credential."
        raise RequestRejected("api-key", message, status=401, code="CREDENTIALS_MISSING")
    raise RequestRejected("api-key", "Method doesn't allow unregistered callers. Please use API Key.", status=403)


def _check_aws_credentials(request: Received) -> None:
    if _has_bearer_token(request):
        return
    signature = re.match(_SIGV4_SERVICE_PATTERN, request.headers.get("authorization", ""))
    if signature is None:
        raise RequestRejected("api-key", "Authorization header is missing or invalid.", status=403)
    if signature["service"] != "bedrock":
        raise RequestRejected("api-key", "Credential should be scoped to correct service: 'bedrock'.", status=403)
