"""Recorded traffic and real schemas, read in place from the directory that TOOLWIRE_TEST_DATA names."""

import gzip
import json
import os
from functools import cache
from pathlib import Path

import jsonschema_rs
import pytest


@cache
def load_data(name):
    data_directory = os.environ.get("TOOLWIRE_TEST_DATA")
    if not data_directory:
        pytest.skip("TOOLWIRE_TEST_DATA is not set")
    path = Path(data_directory, name)
    data = gzip.decompress(path.read_bytes()) if name.endswith(".gz") else path.read_bytes()
    return [json.loads(line) for line in data.splitlines()] if ".jsonl" in name else json.loads(data)


@cache
def _create_request_validator(dialect):
    return jsonschema_rs.validator_for(load_data("openai-request-schemas.json.gz")[dialect])


def matches_specification(provider, body):
    """Check a body against the schemas in OpenAI's OpenAPI specification. Anthropic publishes none."""
    dialect = "openai-responses" if provider == "openai" else "openai-chat"
    return provider == "anthropic" or _create_request_validator(dialect).is_valid(body)
