"""The differences between models, as data. docs/adapters.md explains each field."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from toolwire._json import Json
from toolwire._messages.content import IMAGE_TYPES

type Availability = Literal["always", "never", "without_reasoning"]


class StrictRules(NamedTuple):
    """The subset of JSON Schema that a provider's strict mode enforces. A schema outside it is a 400.

    Attributes:
        keeps: Returns whether a keyword with a value is supported. Any other is moved to the description.
        all_required: Every property must be required, so an optional one becomes nullable.
        recursion: A schema may refer to itself.
        each: Limits for one schema, on "depth", "properties", "choices" and "characters".
        together: Limits for one request, on "tools", "optional" and "unions".
        forbidden_characters: Characters that a property name, `enum` value or `const` value may not contain.
    """

    keeps: Callable[[str, Any], bool]
    all_required: bool = False
    recursion: bool = False
    each: tuple[tuple[str, int], ...] = ()
    together: tuple[tuple[str, int], ...] = ()
    forbidden_characters: str = ""


@dataclass(frozen=True, eq=False, repr=False)
class Quirks:
    """What a model accepts. Override any field with `Model(spec, quirks={"field": value})`."""

    name_length: int = 64  # The longest tool name. Longer names, and names outside [a-zA-Z0-9_-], are mapped.
    short_keys: bool = False  # Property names outside [a-zA-Z0-9_.-]{1,64} are mapped.
    strict: StrictRules | None = None  # What strict mode enforces; None if there is no strict mode.
    max_tools: int | None = None  # The most tools in a request; 0 if the model cannot call tools in this dialect.
    tool_subsets: Literal["choice", "turn", ""] = ""  # How tools are withheld without changing the tool list.
    call_id: str = r"[a-zA-Z0-9_-]{1,40}"  # Call ids that do not match this pattern are mapped.
    own_ids: bool = False  # The provider's own call ids carry data, so they are never mapped.
    gateway: bool = False  # It serves several vendors, so vendor blocks return only to the same model family.
    system_turns: bool = False  # It accepts a system message in mid-conversation. Otherwise that gets the user role.
    media: tuple[str, ...] = IMAGE_TYPES  # Prefixes of the media types that it accepts. Text files are sent as text.
    file_urls: bool = False  # It fetches a file from a URL.
    tool_choice: bool = True  # It supports tool_choice="none". Otherwise the tools are omitted for that choice.
    forcing: Availability = "always"  # When a tool call can be forced.
    temperature: Availability = "always"  # When it accepts a temperature.
    parallel_calls: Literal["default", "on_request", "fixed"] = "default"  # When they are on; "fixed" has no setting.
    efforts: Mapping[str, Json] = field(default_factory=dict)  # The request fields for each reasoning level, ascending.
    reasons_by_default: bool = False  # It reasons if no level is sent.
    tools_stop_reasoning: bool = False  # It accepts tools only with reasoning disabled.
    default_max_tokens: int | None = None  # The `max_tokens` to send if the caller sets none.
    max_output_tokens: int | None = None  # A larger `max_tokens` is lowered to this.
    stream_above: int | None = None  # A request with a larger `max_tokens` is streamed, to avoid an idle timeout.
    structured_output: bool = False  # It accepts an output schema together with tools.
    caching: Literal["mark", "blocks", ""] = ""  # Prompt caching needs a "mark" on the request, or on its "blocks".
    options: Mapping[str, Any] = field(default_factory=dict)  # Settings that only the model's dialect reads.
    no_tools_advice: str = "another model"  # The alternative that the error for `max_tools=0` recommends.
    name_starts_with_letter: bool = False  # A tool name that does not start with a letter or "_" is mapped.
    image_urls: bool = True  # It fetches an image from a URL.
    max_image_bytes: int | None = None  # The largest image, before base64 encoding.
    max_image_dimension: int | None = None  # The largest width or height of an image, in pixels.
    examples_field: str = ""  # The field of a tool definition for examples. Otherwise they go in the description.
    unbuffered_field: str = ""  # The field of a tool definition that makes its arguments stream without buffering.
    tool_additions: Literal["reference", "definition", ""] = ""  # How a turn introduces a tool that joins later.
    custom_tools: bool = False  # It accepts a `native` tool whose input is free text. Otherwise a function is sent.

    def __post_init__(self) -> None:
        if advice := self.options.get("instead"):  # The `options` key for `no_tools_advice`.
            object.__setattr__(self, "no_tools_advice", advice)
