"""`use_cassette`, and the state of one block."""

from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from os import PathLike
from pathlib import Path
from threading import Lock
from typing import Literal, get_args
from urllib.parse import parse_qsl

from toolwire import ConfigError, ProviderError, ToolwireError
from toolwire._errors import validate_option
from toolwire._models.endpoint import MIN_SECRET_LENGTH, ModelEndpoint
from toolwire._providers.provider import extract_secrets
from toolwire.adapter import Piece, Post, Transport

from .errors import CassetteError
from .files import Interaction, prepare_directory, read_interactions, write_interactions
from .matching import RequestIndex, serialize_request
from .redaction import redact_secrets
from .responses import RecordedResponse
from .transports import RecordingTransport, ReplayTransport

type CassetteMode = Literal["once", "replay", "record"]

_RECORD_ADVICE = "To record it again, delete the file or use mode='record'."

_open_cassettes: list[Cassette] = []
# The blocks that the current thread or task has entered. They take precedence over those of other threads and tasks.
_entered_cassettes: ContextVar[tuple[Cassette, ...]] = ContextVar("entered_cassettes", default=())


class Cassette:
    """The cassette of a `use_cassette` block.

    Attributes:
        path: Its file.
        is_recording: Whether requests are sent and recorded. Otherwise they are replayed.
    """

    def __init__(self, path: Path, is_recording: bool) -> None:
        self.path = path
        self.is_recording = is_recording
        self._interactions = [] if is_recording else read_interactions(path)
        self._index = RequestIndex([interaction.request for interaction in self._interactions])
        self._secrets: set[str] = set()
        self._lock = Lock()
        self._is_discarded = False

    def discard(self) -> None:
        """Leave the file unchanged at the end of the block."""
        self._is_discarded = True

    @contextmanager
    def activate(self) -> Iterator[None]:
        """Intercept the requests of the block, and then save the recording."""
        _entered_cassettes.set((*filter(_open_cassettes.__contains__, _entered_cassettes.get()), self))
        _open_cassettes.append(self)
        ModelEndpoint.interceptors.append(self._intercept)
        try:
            yield
        except BaseException as error:
            self._handle_block_error(error)
            raise
        finally:
            ModelEndpoint.interceptors.remove(self._intercept)
            _open_cassettes.remove(self)
            if self.is_recording and not self._is_discarded:
                with self._lock:
                    write_interactions(self.path, self._interactions, self._secrets)

    def _handle_block_error(self, error: BaseException) -> None:
        # A run that ended in such an error is complete, so it can be replayed. Any other recording may be partial.
        is_run_outcome = isinstance(error, ToolwireError) and not isinstance(error, ConfigError)
        if self.is_recording and (not is_run_outcome or self.path.exists()):
            self.discard()
            error.add_note(f"Cassette {self.path} was not written, because the block raised this exception.")
        elif isinstance(error, ProviderError):
            error.add_note(f"Cassette {self.path} replays this error. {_RECORD_ADVICE}")

    def _intercept(self, endpoint: ModelEndpoint, get_next: Callable[[], Transport]) -> Transport:
        if _select_cassette() not in (self, None):
            return get_next()
        if self.is_recording:
            return RecordingTransport(get_next(), partial(self._record, endpoint))
        return ReplayTransport(partial(self._replay, endpoint))

    @contextmanager
    def _record(self, endpoint: ModelEndpoint, post: Post) -> Iterator[RecordedResponse]:
        interaction = Interaction(serialize_request(endpoint.spec, post), RecordedResponse())
        with self._lock:
            self._secrets.update(_list_secrets(endpoint, post))
            self._interactions.append(interaction)
        try:
            yield interaction.response
        except BaseException as error:
            interaction.response.finish(error)
            raise
        else:
            interaction.response.finish(None)
        finally:
            with self._lock:  # The transport may have obtained a token or computed a signature.
                self._secrets.update(_list_secrets(endpoint, post))

    def _replay(self, endpoint: ModelEndpoint, post: Post) -> Generator[Piece]:
        request = serialize_request(endpoint.spec, post)
        with self._lock:
            if (index := self._index.pop_match(request)) is None:
                # Redacted before it is formatted, because a wrapped line may split a secret.
                explanation = self._index.explain_mismatch(redact_secrets(request, _list_secrets(endpoint, post)))
                raise CassetteError(
                    f"A request to {endpoint.spec} does not match cassette {self.path}. {explanation}\n{_RECORD_ADVICE}"
                )
        response = self._interactions[index].response
        yield from response.pieces
        if error := response.create_error():
            raise error
        if response.is_interrupted:
            raise CassetteError(
                f"Response {index + 1} of cassette {self.path} is incomplete, because its request was cancelled "
                f"during the recording. {_RECORD_ADVICE}"
            )


def _select_cassette() -> Cassette | None:
    open_cassettes = _open_cassettes.copy()
    candidates = [cassette for cassette in _entered_cassettes.get() if cassette in open_cassettes] or open_cassettes
    return candidates[-1] if candidates else None


def _list_secrets(endpoint: ModelEndpoint, post: Post) -> list[str]:
    query_parameters = {name.lower(): value for name, value in parse_qsl(post.path.partition("?")[2])}
    secrets = [*endpoint.list_secrets(post.headers), *post.secrets, *extract_secrets(query_parameters)]
    return [secret for secret in secrets if len(secret) >= MIN_SECRET_LENGTH]


@contextmanager
def use_cassette(path: str | PathLike[str], mode: CassetteMode = "once") -> Iterator[Cassette]:
    """Record the model requests of the block to a JSON file, or replay them with no credentials and no connection.

    It applies to every thread and task of this process, and to models that were created earlier. Tools still run.

    Args:
        path: The file. Its directory is created if necessary.
        mode: "once" records if the file does not exist, and otherwise replays. "replay" requires the file.
            "record" replaces it.
    """
    modes = get_args(CassetteMode.__value__)
    validate_option("mode", mode, mode in modes, f"one of {modes}")
    validate_option("path", path, isinstance(path, str | PathLike), "a str or a Path")
    file_path = Path(path).expanduser().resolve()
    is_recording = mode == "record" or (mode == "once" and not file_path.exists())
    if is_recording:
        prepare_directory(file_path)
    cassette = Cassette(file_path, is_recording)
    with cassette.activate():
        yield cassette
