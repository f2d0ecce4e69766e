"""The content of a message other than text: images, files and provider-specific blocks."""

import os
import re
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Self
lazy import json
lazy import mimetypes
lazy from base64 import b64encode

from toolwire._errors import ConfigError
from toolwire._json import Json, freeze_json, replace_text_surrogates

IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")  # Every provider accepts these.
TEXT_TYPES = ("text/", "application/json", "application/xml", "application/yaml")
# Providers accept or reject these as binary formats, so their content is never taken for text.
_BINARY_TYPES = (
    *IMAGE_TYPES, "application/pdf", "application/zip", "application/msword", "application/vnd.openxmlformats",
    "audio/mpeg", "audio/wav", "audio/x-wav", "audio/vnd.wave", "video/mp4",
)  # fmt: skip
_TYPES_BY_SIGNATURE = {
    rb"\x89PNG": "image/png",
    rb"\xff\xd8\xff": "image/jpeg",
    rb"GIF8": "image/gif",
    rb"(?s)RIFF....WEBP": "image/webp",
    rb"%PDF-": "application/pdf",
}
_BINARY_CHARACTER = r"[\x00-\x06\x0e-\x1a\x1c-\x1f]"  # Control characters, except white space and terminal codes.


@dataclass(frozen=True)
class Media:
    """An image or file, as either `data` or a `url`. Without `media_type`, the type is detected."""

    data: bytes = field(default=b"", repr=False)
    media_type: str = ""
    _: KW_ONLY
    url: str = ""
    name: str = ""

    def __post_init__(self) -> None:
        class_name = type(self).__name__
        if not isinstance(self.data, bytes) or bool(self.data) == bool(self.url):
            received = f"{len(self.data)} bytes" if isinstance(self.data, bytes) else type(self.data).__name__
            raise ConfigError(
                f"{self.name or class_name} needs either bytes, which may not be empty, or url=; got {received} as "
                f"data and {'a' if self.url else 'no'} url. For a file on disk use {class_name}.from_path()."
            )
        media_type = self._detect_media_type()
        if self.data and not media_type:
            raise ConfigError(f"Cannot detect the type of this {class_name.lower()} from its data. Pass media_type=.")
        object.__setattr__(self, "media_type", media_type)
        object.__setattr__(self, "name", replace_text_surrogates(self.name))
        if media_type.startswith(TEXT_TYPES):
            try:
                self.decode_text()
            except UnicodeDecodeError as error:
                raise ConfigError(f"This text file is not in Unicode ({error}). Convert it to UTF-8.") from None

    def _detect_media_type(self) -> str:
        # Providers reject a media type that contradicts the data, so the file signature takes precedence.
        for signature, media_type in _TYPES_BY_SIGNATURE.items():
            if re.match(signature, self.data):
                return media_type
        if declared := self.media_type.partition(";")[0].strip().lower():
            return declared
        guessed = mimetypes.guess_type(self.name or self.url)[0] or ""
        # `mimetypes` differs between systems, and has no type or a wrong one for many source files, such as ".ts".
        if self.name and not guessed.startswith(TEXT_TYPES) and self._has_text_content(guessed):
            return "text/plain"
        return guessed

    def _has_text_content(self, media_type: str) -> bool:
        if not self.data or isinstance(self, Image) or media_type.startswith(_BINARY_TYPES):
            return False
        encoding = json.detect_encoding(self.data)
        if encoding.endswith(("-be", "-le")):  # A guess from null bytes, without a byte order mark.
            return False
        try:
            return not re.search(_BINARY_CHARACTER, self.data.decode(encoding))
        except UnicodeDecodeError:
            return False

    @property
    def is_text(self) -> bool:
        """Whether `data` is a text file, by its type or its content. Every provider is sent such a file as text."""
        return bool(self.data) and (self.media_type.startswith(TEXT_TYPES) or self._has_text_content(self.media_type))

    def decode_text(self) -> str:
        """Return the content of a text file, or an empty string if `is_text` is false."""
        return self.data.decode(json.detect_encoding(self.data)) if self.is_text else ""

    @classmethod
    def from_path(cls, path: str | os.PathLike[str], media_type: str = "") -> Self:
        """Read a file from disk."""
        with open(path, "rb") as file:
            return cls(file.read(), media_type, name=os.path.basename(path))

    @property
    def file_name(self) -> str:
        """The name, or else a placeholder with the matching extension, since some providers require a name."""
        return self.name or f"file{mimetypes.guess_extension(self.media_type) or ''}"

    @property
    def base64(self) -> str:
        """The bytes in base64."""
        return b64encode(self.data).decode()

    @property
    def as_url(self) -> str:
        """The URL, or the bytes as a `data:` URL."""
        return self.url or f"data:{self.media_type};base64,{self.base64}"


class Image(Media):
    """A PNG, JPEG, GIF or WebP image: `Image(data)`, `Image(url=...)` or `Image.from_path(...)`."""


class File(Media):
    """A document, text file or recording: `File(data, media_type)`, `File(url=...)` or `File.from_path(...)`."""


@dataclass(frozen=True, slots=True)
class VendorContent:
    """User content that only one provider can read, such as the id of an uploaded file."""

    data: Json  # The block in that provider's format.
    provider: str = ""  # Sending the block to any other provider is a `ConfigError`.

    def __post_init__(self) -> None:
        object.__setattr__(self, "data", freeze_json(self.data))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.data, self.provider)  # The constructor freezes the copy of `data`.


# These are not `type` aliases, so that they work in `isinstance`.
Attachment = Image | File | VendorContent
Content = str | Attachment
type PromptInput = Content | Sequence[Content]
