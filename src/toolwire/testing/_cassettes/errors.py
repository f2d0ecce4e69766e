"""The error of a cassette."""

from toolwire import ConfigError


class CassetteError(ConfigError):
    """A cassette cannot be read or written, or has no response for a request. It is never retried or failed over."""
