"""The base class of the shareable objects that hold connections."""

from abc import ABC, abstractmethod
from typing import Self


class Closable(ABC):
    @abstractmethod
    def close(self) -> None: ...

    def __deepcopy__(self, memo: object) -> Self:
        return self  # It is safe to share, and its connections cannot be copied.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        self.close()
