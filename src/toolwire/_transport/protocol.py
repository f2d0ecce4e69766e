"""The transport protocol: send one request and yield the response in pieces. A transport never retries."""

from collections.abc import AsyncGenerator, Generator, Mapping
from dataclasses import dataclass, field
from time import monotonic
from typing import NamedTuple, Protocol

from toolwire._errors import ProtocolError, ProviderError
from toolwire._json import Json
from toolwire._transport.headers import merge_headers

CONNECT_TIMEOUT_SECONDS = 10
MAX_RESPONSE_BYTES = 128 * 2**20
_MIN_SECRET_LENGTH = 8  # A shorter value is a placeholder such as "test", which may also occur as a word.


@dataclass(slots=True, repr=False)
class Post:
    """One attempt at a request."""

    path: str  # Appended to the base URL. It may have a query string.
    body: bytes
    headers: Mapping[str, str]  # For this request only, in addition to the transport's own.
    stream: bool  # Whether the body requests a stream.
    # On the `time.monotonic` clock. It is moved earlier when the reply is complete or the request is cancelled.
    deadline: float
    idle: float  # The `idle_timeout` setting: the maximum time between two reads, in seconds.
    timeout: float | None = None  # The `timeout` setting, for error messages.
    secrets: list[str] = field(default_factory=list)  # Credentials that the transport obtained for this attempt.

    def patience(self, idle_seconds: float = 0.0) -> float:
        """Return the read timeout in seconds: the smaller of the time until `deadline` and `idle - idle_seconds`.

        Raise `ProviderError` if it is not positive.
        """
        if (read_timeout := min(self.deadline - monotonic(), self.idle - idle_seconds)) <= 0:
            raise timed_out(self)
        return read_timeout

    def merge_headers(self, defaults: Mapping[str, str]) -> dict[str, str]:
        """Return `defaults` overridden by `headers`. The features of a `*-beta` header in both are joined."""
        return merge_headers(defaults, self.headers)

    def redact_secrets(self, text: str) -> str:
        """Replace each of `secrets` in `text`."""
        for secret in self.secrets:
            if len(secret) >= _MIN_SECRET_LENGTH:
                text = text.replace(secret, "[key]")
        return text


class Head(NamedTuple):
    """The status and headers of a response. Header names are in lower case, or the mapping ignores case."""

    status: int
    headers: Mapping[str, str]


# First a `Head`; then the body's bytes or, if a library has parsed them, the response or its chunks.
type Piece = Head | bytes | Json


class Transport(Protocol):
    """Sends requests to one provider. A failure to do so is raised as a `ProviderError`."""

    def send(self, post: Post) -> Generator[Piece]:
        """Send the request, yield the response, and release the connection when the generator is closed."""

    def asend(self, post: Post) -> AsyncGenerator[Piece]:
        """The async form of `send`."""

    def close(self) -> None:
        """Close idle connections. The transport remains usable."""


def timed_out(post: Post | None = None) -> ProviderError:
    """Return the error for a timeout. With `post`, it names the setting that expired and its value."""
    if post is None:
        reason = "timeout or idle_timeout expired"
    elif post.stream and monotonic() < post.deadline:
        reason = f"no data received for idle_timeout={post.idle:g} seconds"
    elif post.timeout is None:
        reason = "no complete response before the deadline that timeout sets"
    else:
        reason = f"no complete response within timeout={post.timeout:g} seconds"
    return ProviderError(f"Request timed out: {reason}.", transient=True)


def connection_failed(cause: BaseException, answered: bool) -> ProviderError:
    """Return the error for a failed connection. `answered` is whether the response had started."""
    reason = str(cause) or type(cause).__name__
    if answered:
        return ProtocolError(f"The connection failed during the response ({reason}).", transient=True)
    if "CERTIFICATE_VERIFY_FAILED" in reason:
        return create_certificate_error(reason)
    return ProviderError(f"The connection failed: could not get a response ({reason}).", transient=True)


def create_certificate_error(reason: str) -> ProviderError:
    return ProviderError(
        f"TLS certificate verification failed ({reason}). For a private CA, set SSL_CERT_FILE to its PEM file.",
        unavailable=True,
    )


def create_size_limit_error() -> ProtocolError:
    return ProtocolError(f"The response exceeds the size limit of {MAX_RESPONSE_BYTES >> 20} MiB.", unavailable=True)


def create_fork_error() -> ProviderError:
    return ProviderError("This request was started before fork(), so only the parent process can read it.")
