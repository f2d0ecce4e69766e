"""The provider that uses Converse. Every program imports this module, so it holds only data."""

from toolwire.adapter import Provider
from toolwire_adapters.converse import profiles
lazy from toolwire_adapters.converse.connection import connect_bedrock

PROVIDERS: tuple[Provider, ...] = (
    Provider(
        "bedrock-converse",
        "converse",
        key_variable="AWS_BEARER_TOKEN_BEDROCK",
        url_variable="AWS_ENDPOINT_URL_BEDROCK_RUNTIME",
        default_model="global.anthropic.claude-sonnet-5-5",
        quirks=profiles.QUIRKS,
        families=profiles.FAMILIES,
        connect=lambda connection: connect_bedrock(connection),
        trace_name="aws.bedrock",
    ),
)
