"""Parsing the descriptions of a function and its parameters from a Google, NumPy or Sphinx docstring."""

import re
from inspect import cleandoc

lazy import docstring_parser

# A heading and the indented lines below it. Group 1 matches only the heading of a parameter section.
_GOOGLE_SECTION = re.compile(
    r"^(?:((?:Keyword )?(?:Args|Arguments|Parameters|Params))|Returns|Raises|Yields):[ ]*\n((?:[ ].*\n|\n)*)",
    re.MULTILINE,
)
_NUMPY_OR_SPHINX_MARKUP = re.compile(r"^(?:-{3,}|[:@]\w)", re.MULTILINE)
_GUIDANCE_SECTIONS = ("notes", "warnings")


def parse_docstring(docstring: str | None) -> tuple[str, dict[str, str]]:
    """Return the description of the function, and the description of each parameter by name."""
    text = cleandoc((docstring or "").replace("\r\n", "\n")) + "\n"
    first_line, _, remainder = text.partition("\n")
    if _GOOGLE_SECTION.match(f"{first_line}\n") and not remainder.lstrip("\n").startswith(" "):
        text = (
            first_line + "\n" + re.sub(r"(?m)^(?=.)", "    ", remainder)
        )  # Restore the indent that `cleandoc` removed.
    # The parser drops Google sections that it does not know, such as "Warning:", so it gets only the parameters.
    entries = "".join(match[2] for match in _GOOGLE_SECTION.finditer(text) if match[1])
    is_google_style = bool(entries.strip())
    description = _GOOGLE_SECTION.sub("", text).strip()
    if not is_google_style and not _NUMPY_OR_SPHINX_MARKUP.search(text):
        return description, {}
    try:
        if is_google_style:
            parsed = docstring_parser.parse(f"\nArgs:\n{entries}", docstring_parser.DocstringStyle.GOOGLE)
        else:
            parsed = docstring_parser.parse(f"\n{text}")
    except docstring_parser.ParseError:
        return text.strip(), {}  # The whole docstring is the description, so that nothing is lost.
    if not is_google_style:
        guidance = [section.description for section in parsed.meta if section.args[0] in _GUIDANCE_SECTIONS]
        description = "\n\n".join(part.strip() for part in (parsed.description, *guidance) if part)
    parameter_descriptions = {
        name.strip(" *"): " ".join(parameter.description.split())
        for parameter in parsed.params
        if parameter.description
        for name in parameter.arg_name.split(",")
    }
    return description, parameter_descriptions
