"""Checksummed tokens, which any simulator can verify without state."""

import hashlib

DIGEST_LENGTH = 16


def compute_digest(text: str) -> str:
    """Return `DIGEST_LENGTH` hexadecimal digits. The key is public: this detects mistakes, not forgery."""
    data = text.encode(errors="surrogatepass")
    return hashlib.blake2b(data, digest_size=DIGEST_LENGTH // 2, key=b"simulator").hexdigest()


def append_checksum(text: str) -> str:
    """Return `text` followed by its digest."""
    return text + compute_digest(text)


def strip_checksum(token: str) -> str | None:
    """Return the text of `token`, or None if it was altered or no simulator issued it."""
    text = token[:-DIGEST_LENGTH]
    return text if append_checksum(text) == token else None
