"""An append-only file of responses, from which an evaluation resumes."""

import os
from os import PathLike
from pathlib import Path

from toolwire._errors import ConfigError
from toolwire._json import dump_exact_text, loads

from ._trials import Response

_HEADER = b'{"toolwire_evaluation_checkpoint":1}\n'


class Checkpoint:
    """The responses received so far, by the key of their request. Without `path`, nothing is stored."""

    def __init__(self, path: str | PathLike[str] | None) -> None:
        self.responses: dict[str, Response] = {}
        self._path = None if path is None else Path(path).expanduser()
        self._complete_size = 0  # In bytes. A process that was killed may have left an incomplete line after it.
        if self._path and self._path.exists():
            self._load_responses(self._path)

    def _load_responses(self, path: Path) -> None:
        data = path.read_bytes() if path.is_file() else None
        if data is None or not _HEADER.startswith(data[: len(_HEADER)]):
            raise ConfigError(f"{path} exists and is not an evaluation checkpoint. Use another path.")
        self._complete_size = data.rfind(b"\n") + 1
        for line_number, line in enumerate(data[: self._complete_size].splitlines()[1:], 2):
            try:
                record = loads(line)
                self.responses[record["key"]] = Response.from_dict(record)
            except (ValueError, LookupError, TypeError, ArithmeticError, ConfigError) as error:
                raise ConfigError(f"{path}, line {line_number}: invalid record ({error!r}). Delete the line.") from None

    def prepare_file(self) -> None:
        """Create the file, or remove its incomplete last line. Raise `ConfigError` if it is not writable."""
        if self._path is None:
            return
        try:
            with self._path.open("ab") as file:
                file.truncate(self._complete_size)
                if not self._complete_size:
                    file.write(_HEADER)
        except OSError as error:
            raise ConfigError(f"Cannot write the checkpoint {self._path}: {error.strerror}.") from None

    def append_response(self, key: str, response: Response) -> None:
        if self._path is None:
            return
        with self._path.open("ab") as file:
            file.write(dump_exact_text({"key": key, **response.to_dict()}).encode() + b"\n")
            file.flush()
            os.fsync(file.fileno())
