"""Models: request building, response parsing, and the retry and fail-over policy."""
