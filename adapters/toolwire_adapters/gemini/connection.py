"""The URLs and credentials of the Gemini API and Vertex AI."""

import re
from collections.abc import Mapping
from functools import partial
from typing import Any
from urllib.parse import quote

from toolwire import AuthError, ProviderError
from toolwire.adapter import Connection, HttpTransport, SignInError, Transport, require, variable
from toolwire_adapters.credentials import CredentialCache, connect_with_key

_OAUTH_SCOPES = ("https://www.googleapis.com/auth/cloud-platform",)
_TOKEN_TIMEOUT_SECONDS = 30.0
_VERSION_SUFFIX_PATTERN = r"/v\d+((alpha|beta)\d*)?$"


def connect_gemini_api(connection: Connection) -> Transport:
    """Create the transport for the Gemini API."""
    return connect_with_key(connection, _append_api_path(connection.base_url, "v1beta", ""))


def connect_vertex(connection: Connection) -> Transport:
    """Create the transport for Vertex AI. Without an API key, it uses Application Default Credentials."""
    has_api_key = bool(connection.provider.sign_in(connection.api_key)) or "x-goog-api-key" in connection.headers
    url = build_vertex_url(connection.base_url, has_api_key)
    if has_api_key or "authorization" in connection.headers:
        return connect_with_key(connection, url)
    return HttpTransport(url, {}, authenticate=_OAuthAuthenticator().build_headers)


def build_vertex_url(base_url: str, has_api_key: bool) -> str:
    """Return the URL that precedes `/models/...`, completing `base_url` from the environment."""
    if "/publishers/" in base_url:
        return base_url
    if "/projects/" in base_url:
        return _append_path(base_url, "/publishers/google")
    project = variable("GOOGLE_CLOUD_PROJECT")
    if not project:
        if not has_api_key and not base_url:
            raise SignInError(
                "google-vertex requires a project or an API key. Set GOOGLE_CLOUD_PROJECT to use Application Default "
                "Credentials, or set GOOGLE_VERTEX_API_KEY, or pass api_key=."
            )
        return _append_api_path(base_url or _get_vertex_origin("global"), "v1beta1", "/publishers/google")
    location = variable("GOOGLE_CLOUD_LOCATION") or "global"
    if not re.fullmatch(r"[a-z0-9-]+", location):
        raise SignInError(f"GOOGLE_CLOUD_LOCATION must be a name such as 'global' or 'us-central1'; got {location!r}.")
    resource_path = f"/projects/{quote(project, safe=':')}/locations/{location}/publishers/google"
    return _append_api_path(base_url or _get_vertex_origin(location), "v1beta1", resource_path)


def _get_vertex_origin(location: str) -> str:
    if location == "global":
        return "https://aiplatform.googleapis.com"
    if location in ("us", "eu"):
        return f"https://aiplatform.{location}.rep.googleapis.com"
    return f"https://{location}-aiplatform.googleapis.com"


def _append_api_path(base_url: str, beta_version: str, resource_path: str) -> str:
    """Append the API version, unless `base_url` ends with one, and then `resource_path`."""
    if re.search(_VERSION_SUFFIX_PATTERN, base_url.partition("?")[0].rstrip("/")):
        return _append_path(base_url, resource_path)
    version = variable("GOOGLE_GENAI_API_VERSION")
    if version in ("", "beta"):
        version = beta_version
    return _append_path(base_url, f"/{quote(version, safe='')}{resource_path}")


def _append_path(base_url: str, path: str) -> str:
    url, separator, query = base_url.partition("?")
    return f"{url.rstrip('/')}{path}{separator}{query}"


class _OAuthAuthenticator:
    """Adds an access token from Application Default Credentials, which google-auth finds and refreshes."""

    def __init__(self) -> None:
        self._cache = CredentialCache(_load_default_credentials)

    def build_headers(self, url: str, headers: Mapping[str, str], body: bytes) -> Mapping[str, str]:
        if "authorization" in headers:  # Passed for this request with headers=.
            return {}
        exceptions = require("google.auth.exceptions", "google")
        credential_headers: dict[str, str] = {}
        try:
            with self._cache.lock_credentials() as (credentials, send_token_request):
                credentials.before_request(send_token_request, "POST", url, credential_headers)
        except exceptions.DefaultCredentialsError as error:
            raise SignInError(
                f"google-vertex found no usable credentials ({error.args[0]}). Run `gcloud auth application-default "
                "login`, set GOOGLE_APPLICATION_CREDENTIALS, or pass api_key=."
            ) from None
        except exceptions.GoogleAuthError as error:
            # Later arguments hold the token endpoint's whole response.
            message = f"Cannot refresh the Google access token: {error.args[0] if error.args else type(error).__name__}"
            if error.retryable or isinstance(error, exceptions.TransportError):
                raise ProviderError(message, transient=True) from None
            raise AuthError(message) from None
        return {name: value for name, value in credential_headers.items() if name != "x-goog-api-client"}


def _load_default_credentials() -> tuple[Any, Any]:
    """Return the credentials, and the function with which google-auth sends its own requests."""
    request_class = require("google.auth.transport.requests", "google").Request
    credentials, _ = require("google.auth", "google").default(scopes=_OAUTH_SCOPES)
    return credentials, partial(request_class(), timeout=_TOKEN_TIMEOUT_SECONDS)
