"""The media types that Converse accepts, with the block type and format name of each."""

_OFFICE_PREFIX = "application/vnd.openxmlformats-officedocument"

# Of the media types that share a format, the first is used when importing a history.
MEDIA_FORMATS: frozendict[str, tuple[str, str]] = frozendict({
    "image/png": ("image", "png"),
    "image/jpeg": ("image", "jpeg"),
    "image/gif": ("image", "gif"),
    "image/webp": ("image", "webp"),
    "application/pdf": ("document", "pdf"),
    "application/msword": ("document", "doc"),
    f"{_OFFICE_PREFIX}.wordprocessingml.document": ("document", "docx"),
    "application/vnd.ms-excel": ("document", "xls"),
    f"{_OFFICE_PREFIX}.spreadsheetml.sheet": ("document", "xlsx"),
    "text/plain": ("document", "txt"),
    "text/csv": ("document", "csv"),
    "text/html": ("document", "html"),
    "text/markdown": ("document", "md"),
    "video/mp4": ("video", "mp4"),
    "video/quicktime": ("video", "mov"),
    "video/webm": ("video", "webm"),
    "video/matroska": ("video", "mkv"),
    "video/x-matroska": ("video", "mkv"),
    "video/x-flv": ("video", "flv"),
    "video/mpeg": ("video", "mpeg"),
    "video/x-ms-wmv": ("video", "wmv"),
    "video/3gpp": ("video", "three_gp"),
    "audio/mpeg": ("audio", "mp3"),
    "audio/mp3": ("audio", "mp3"),
    "audio/wav": ("audio", "wav"),
    "audio/x-wav": ("audio", "wav"),
    "audio/vnd.wave": ("audio", "wav"),
    "audio/flac": ("audio", "flac"),
    "audio/ogg": ("audio", "ogg"),
    "audio/aac": ("audio", "aac"),
})  # fmt: skip


def list_media_types(*block_types: str) -> tuple[str, ...]:
    """Return the media types that are sent as one of `block_types`."""
    return tuple(media_type for media_type, (block_type, _) in MEDIA_FORMATS.items() if block_type in block_types)
