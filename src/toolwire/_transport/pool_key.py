"""The settings that decide whether two requests may share a connection: origin, proxy and CA certificates."""

import os
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import SplitResult, urlsplit
lazy import ssl

lazy import certifi

from toolwire._errors import ConfigError

_CA_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_DIR")
_DEFAULT_PORTS = {"http": 80, "https": 443}


class PoolKey(NamedTuple):
    """Requests with equal keys share their connections. `ca_path` is a file or a directory."""

    origin: str
    proxy: str
    no_proxy: str
    ca_path: str


def create_pool_key(url: SplitResult) -> PoolKey:
    """Return the key for `url`, with the proxy and CA certificates that the environment variables specify."""
    proxy = _read_first_variable(f"{url.scheme}_proxy", f"{url.scheme.upper()}_PROXY", "all_proxy", "ALL_PROXY")
    no_proxy = _convert_no_proxy(_read_first_variable("no_proxy", "NO_PROXY"), url) if proxy else ""
    uses_tls = url.scheme == "https" or proxy.lower().startswith("https:")
    return PoolKey(f"{url.scheme}://{url.netloc}", proxy, no_proxy, _find_ca_path() if uses_tls else "")


def _read_first_variable(*names: str) -> str:
    return next(filter(None, (os.environ.get(name, "").strip() for name in names)), "")


def _convert_no_proxy(no_proxy: str, url: SplitResult) -> str:
    """Return the entries that apply to the scheme and port of `url`, as the bare hosts that libcurl expects."""
    hosts = []
    for entry in no_proxy.replace(",", " ").split():
        if entry == "*":
            return entry  # libcurl accepts the wildcard only as the whole value.
        is_ipv6 = entry.count(":") > 1 and "[" not in entry and "://" not in entry
        if is_ipv6 or ":" not in entry:
            hosts.append(entry.removeprefix("*"))
            continue
        with suppress(ValueError):
            pattern = urlsplit(entry if "://" in entry else f"all://{entry}")
            port = url.port or _DEFAULT_PORTS[url.scheme]
            if pattern.hostname and pattern.scheme in ("all", url.scheme) and pattern.port in (None, port):
                hosts.append(pattern.hostname.removeprefix("*"))
    return ",".join(hosts)


def _find_ca_path() -> str:
    for name in _CA_VARIABLES:
        if path := _read_first_variable(name):
            if not os.path.exists(path):
                raise ConfigError(f"Cannot load certificates: {name}={path!r} does not exist.")
            return path
    return ssl.get_default_verify_paths().cafile or certifi.where()
