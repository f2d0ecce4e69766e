"""The providers that use generateContent. Every program imports this module, so it holds only data."""

from toolwire.adapter import Provider, variable
from toolwire_adapters.gemini import profiles
lazy from toolwire_adapters.gemini import connection

_DEFAULT_MODEL = "gemini-3.8-flash"


def _build_key_headers(api_key: str) -> dict[str, str]:
    return {"x-goog-api-key": api_key} if api_key else {}


def _build_gemini_api_headers(api_key: str) -> dict[str, str]:
    return _build_key_headers(api_key or variable("GEMINI_API_KEY"))


def _build_vertex_headers(api_key: str) -> dict[str, str]:
    # As in google-genai, a configured project takes precedence over GOOGLE_API_KEY, which is often a Gemini API key.
    if not api_key and not variable("GOOGLE_CLOUD_PROJECT"):
        api_key = variable("GOOGLE_API_KEY")
    return _build_key_headers(api_key)


PROVIDERS: tuple[Provider, ...] = (
    Provider(
        "google",
        "gemini",
        base_url="https://generativelanguage.googleapis.com",
        key_variable="GOOGLE_API_KEY",
        url_variable="GOOGLE_GEMINI_BASE_URL",
        default_model=_DEFAULT_MODEL,
        quirks=profiles.GEMINI_API_QUIRKS,
        families=profiles.GEMINI_API_FAMILIES,
        sign_in=_build_gemini_api_headers,
        connect=lambda settings: connection.connect_gemini_api(settings),
        trace_name="gcp.gemini",
    ),
    Provider(
        "google-vertex",
        "gemini",
        key_variable="GOOGLE_VERTEX_API_KEY",
        url_variable="GOOGLE_VERTEX_BASE_URL",
        default_model=_DEFAULT_MODEL,
        quirks=profiles.VERTEX_QUIRKS,
        families=profiles.VERTEX_FAMILIES,
        sign_in=_build_vertex_headers,
        connect=lambda settings: connection.connect_vertex(settings),
        trace_name="gcp.vertex_ai",
    ),
)
