"""Authentication that is computed for each request, such as a SigV4 signature or an OAuth token."""

import re
from collections.abc import Callable, Mapping

from toolwire._errors import AuthError, ToolwireError
from toolwire._transport.protocol import Post

# Takes the URL, headers and body exactly as they will be sent, and returns the headers to add. It is called on a
# worker thread for each attempt, so it may block to refresh credentials, and it must be thread-safe.
type Authenticate = Callable[[str, Mapping[str, str], bytes], Mapping[str, str]]

# The values of these headers help to diagnose an error. Every other value is treated as a secret.
_PUBLIC_HEADER_PATTERN = r"host|content-.*|.*date|.*project"


def add_authentication_headers(
    authenticate: Authenticate, url: str, headers: Mapping[str, str], post: Post
) -> dict[str, str]:
    """Return `headers` with those that `authenticate` adds, and record the added values in `post.secrets`."""
    try:
        returned = authenticate(url, {name: value for name, value in headers.items() if value}, post.body)
        added = {name.lower(): value for name, value in returned.items()}
    except ToolwireError:
        raise
    except Exception as error:
        raise AuthError(f"Cannot authenticate the request ({type(error).__name__}: {error}).") from None
    for name, value in added.items():
        if not isinstance(value, str) or not f"{name}{value}".isprintable():
            raise AuthError(f"authenticate returned an invalid {name!r} header; expected a str without line breaks.")
        if not re.fullmatch(_PUBLIC_HEADER_PATTERN, name):
            # A server may quote only the token of "Bearer TOKEN", or one parameter of a signature.
            post.secrets += [value, value.rpartition(" ")[2], *re.findall(r"=([^\s,=]+)", value)]
    return {**headers, **added}
