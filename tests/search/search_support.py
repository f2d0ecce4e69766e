"""Catalogues for the tests of tool search."""

from itertools import islice, product

from toolwire import Tool
from toolwire.testing import Call

VERBS = "archive audit cancel export approve rename print sign merge verify".split()  # noqa: SIM905
QUALIFIERS = "draft annual shared regional urgent internal legacy weekly public pending".split()  # noqa: SIM905
NOUNS = "invoice contract shipment survey ticket budget license permit quote roster".split()  # noqa: SIM905
ID_SCHEMA = {"type": "object", "properties": {"id": {"type": "integer", "description": "The number of the record."}}}


def define_tool(name, description="", parameters=None, **options):
    """Return a tool whose result is "NAME ran."."""
    definition = {"name": name, "description": description, "parameters": parameters or {"type": "object"}}
    return Tool.from_schema(definition, lambda **arguments: f"{name} ran.", **options)


def create_catalog(count):
    """Return at most 1,000 tools, with names such as archive_draft_invoice."""
    return [
        define_tool(f"{verb}_{qualifier}_{noun}", f"{verb.title()} one {qualifier} {noun} by its number.", ID_SCHEMA)
        for qualifier, verb, noun in islice(product(QUALIFIERS, VERBS, NOUNS), count)
    ]


def create_search_call(query):
    return Call("search_tools", {"query": query})


def list_names(tools):
    return [tool.name for tool in tools]


def list_offered_names(requests):
    return [list(request.tools) for request in requests]


SHOP_TOOLS = [
    define_tool("get_weather", "Get the forecast for a city."),
    define_tool("refund_order", "Return the customer's money."),
    define_tool("send_email", "Deliver a message to a mailbox."),
]
