"""Adapting an attachment to what one endpoint supports."""

from collections.abc import Iterable

from toolwire._errors import UnsendableError
from toolwire._messages.content import IMAGE_TYPES, Attachment, Content, File, Image, VendorContent
from toolwire._messages.messages import Prompt
from toolwire._models.endpoint import ModelEndpoint
from toolwire._providers.quirks import Quirks
lazy from toolwire._models.image_limits import describe_exceeded_limit


class UnsupportedAttachmentError(UnsendableError):
    """An endpoint cannot receive the attachment that `description` describes."""

    description = ""


def adapt_attachment(attachment: Attachment, endpoint: ModelEndpoint) -> Content:
    """Return `attachment` in a form that `endpoint` supports, or raise `UnsupportedAttachmentError`."""
    if isinstance(attachment, VendorContent):
        if attachment.provider != endpoint.provider:
            raise _create_error(endpoint, describe_attachment(attachment))
        return attachment
    if attachment.is_text:
        return f"File {attachment.name or attachment.media_type}:\n{attachment.decode_text()}"
    if isinstance(attachment, File) and attachment.media_type.startswith("image/"):
        attachment = Image(attachment.data, attachment.media_type, url=attachment.url, name=attachment.name)
    if not _is_supported_media(attachment, endpoint.quirks):
        raise _create_error(endpoint, describe_attachment(attachment))
    if isinstance(attachment, Image) and (description := describe_exceeded_limit(attachment.data, endpoint.quirks)):
        raise _create_error(endpoint, description)
    return attachment


def _is_supported_media(media: Image | File, quirks: Quirks) -> bool:
    if media.data:
        return media.media_type.startswith(quirks.media)
    if isinstance(media, File):
        return quirks.file_urls and (not media.media_type or media.media_type.startswith(quirks.media))
    # The type of a URL is guessed from its extension, and an image server may respond with any supported format.
    if media.media_type in IMAGE_TYPES:
        return quirks.image_urls and media.media_type.startswith(quirks.media)
    return quirks.image_urls and any(prefix.startswith("image/") for prefix in quirks.media)


def _create_error(endpoint: ModelEndpoint, description: str) -> UnsupportedAttachmentError:
    error = UnsupportedAttachmentError(
        f"{endpoint.spec} cannot receive {description}. Send it in another format, or use another model."
    )
    error.description = description
    return error


def describe_attachment(attachment: Attachment) -> str:
    if isinstance(attachment, VendorContent):
        return f"a {attachment.data.get('type', 'block')} that only {attachment.provider} can read"
    return f"a file of type {attachment.media_type or 'unknown'}{' by its URL' if attachment.url else ''}"


def validate_prompt_is_sendable(prompt: Prompt, endpoints: Iterable[ModelEndpoint]) -> None:
    """Raise `UnsendableError` unless some endpoint supports every attachment of `prompt`."""
    errors = []
    for endpoint in endpoints:
        try:
            for part in prompt.parts:
                if not isinstance(part, str):
                    adapt_attachment(part, endpoint)
        except UnsendableError as error:
            errors.append(error)
        else:
            return
    raise errors[-1]
