"""Reply content that the dialects share."""

from ..._script import Call, format_arguments
from ..wire import Json

DEFAULT_REFUSAL = "I can't help with that."

# The web search of `Turn(server_tool=True)`.
SEARCH_QUERY = "news"
SEARCH_RESULT_TITLE = "Example"
SEARCH_RESULT_URL = "https://example.com/"


def format_text_input(call: Call) -> str:
    """Return the input of a custom tool: the only argument of `call`, or else its arguments as text."""
    if not isinstance(call.arguments, str) and len(call.arguments) == 1:
        return str(next(iter(call.arguments.values())))
    return format_arguments(call)


def build_id_field(call: Call, key: str, generated_id: str) -> Json:
    """Return the id of `call` under `key`, or no field if the script omits the id."""
    return {} if call.id == "" else {key: call.id or generated_id}
