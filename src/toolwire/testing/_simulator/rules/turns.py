"""Messages and Converse merge consecutive messages of one role into one turn."""

from typing import NamedTuple

from ..wire import Json


class MergedTurn(NamedTuple):
    """The blocks of consecutive messages of one role. `path` is that of the first message."""

    path: str
    role: str
    blocks: list[Json]


def append_message(turns: list[MergedTurn], path: str, role: str, blocks: list[Json]) -> None:
    """Add a message to the last of `turns` if the roles are equal, or else to a new turn."""
    if not turns or turns[-1].role != role:
        turns.append(MergedTurn(path, role, []))
    turns[-1].blocks.extend(blocks)
