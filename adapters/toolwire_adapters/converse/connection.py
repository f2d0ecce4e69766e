"""The URL and credentials of the Bedrock runtime."""

import re
from collections.abc import Mapping
from typing import Any

from toolwire import AuthError, ConfigError, ProviderError
from toolwire.adapter import Connection, HttpTransport, SignInError, Transport, require, variable
from toolwire_adapters.credentials import CredentialCache, connect_with_key
lazy from toolwire_adapters.converse.signing import sign_request

_ENDPOINT_REGION_PATTERN = r"\.bedrock-runtime(?:-fips)?\.([a-z0-9-]+)\."


def connect_bedrock(connection: Connection) -> Transport:
    """Create the transport. Without a bearer token, each request is signed with SigV4."""
    base_url = connection.base_url or variable("AWS_ENDPOINT_URL")
    if connection.api_key or "authorization" in connection.headers:
        return connect_with_key(connection, base_url or build_bedrock_url(find_region("")))
    region = find_region(base_url)
    return HttpTransport(base_url or build_bedrock_url(region), {}, authenticate=_RequestSigner(region).build_headers)


def build_bedrock_url(region: str) -> str:
    """Return the URL of the public endpoint in `region`."""
    return f"https://bedrock-runtime.{region}.amazonaws.com"


def find_region(base_url: str) -> str:
    """Return the region that `base_url` names, or else the region of the environment or of the AWS profile."""
    if match := re.search(_ENDPOINT_REGION_PATTERN, base_url.replace("//", ".", 1)):
        return match[1]
    region = variable("AWS_REGION") or variable("AWS_DEFAULT_REGION") or _read_profile_region()
    if not region:
        raise SignInError("bedrock-converse requires a region. Set AWS_REGION, or set region in the AWS profile.")
    if not re.fullmatch(r"[a-z0-9-]+", region):
        raise SignInError(f"The AWS region must be a name such as 'us-east-1'; got {region!r}. Correct AWS_REGION.")
    return region


def _read_profile_region() -> str:
    try:
        session = require("botocore.session", "converse").get_session()
    except ConfigError:
        return ""  # With a bearer token, the missing region is the error to report.
    try:
        return session.get_config_variable("region") or ""
    except require("botocore.exceptions", "converse").BotoCoreError as error:
        raise SignInError(f"Cannot read the region from the AWS profile: {error}") from None


class _RequestSigner:
    """Signs requests with the credentials that botocore finds and refreshes."""

    def __init__(self, region: str) -> None:
        self._region = region
        self._cache = CredentialCache(self._load_credentials)

    def build_headers(self, url: str, headers: Mapping[str, str], body: bytes) -> Mapping[str, str]:
        if "authorization" in headers:  # Passed for this request with headers=.
            return {}
        credentials = self._get_current_credentials()
        return sign_request(credentials, self._region, url, headers, body)

    def _get_current_credentials(self) -> Any:
        exceptions = require("botocore.exceptions", "converse")
        try:
            with self._cache.lock_credentials() as credentials:
                return credentials.get_frozen_credentials()
        except (exceptions.ConnectionError, exceptions.HTTPClientError) as error:
            raise ProviderError(f"Cannot refresh the AWS credentials: {error}", transient=True) from None
        except (exceptions.BotoCoreError, exceptions.ClientError) as error:
            raise AuthError(f"Cannot load the AWS credentials: {error}") from None

    def _load_credentials(self) -> Any:
        session = require("botocore.session", "converse").get_session()
        session.set_config_variable("region", self._region)  # For the STS client that assumes a role.
        if (credentials := session.get_credentials()) is None:
            raise SignInError(
                "bedrock-converse found no AWS credentials. Set AWS_BEARER_TOKEN_BEDROCK, pass api_key=, or configure "
                "credentials as for the AWS CLI."
            )
        return credentials
