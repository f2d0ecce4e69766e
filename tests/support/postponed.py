"""Functions whose annotations are strings, some of whose names are undefined at run time."""

from __future__ import annotations

import dataclasses
import threading
from typing import TYPE_CHECKING, Literal, Optional

from toolwire import Context, tool

if TYPE_CHECKING:
    from decimal import Decimal


def get_price(unit: Literal["kg", "lb"], context: Context[Decimal]) -> Decimal:
    return context.value


def get_optional_price(unit: str, context: Optional[Context[Decimal]] = None) -> Decimal:  # noqa: UP045
    return context.value


def get_first[T: int](items: list[T]) -> T:
    return items[0]


def pay(amount: Decimal) -> None: ...


def connect(name: str, lock: threading.Event) -> None: ...


def create_tool_with_local_type():
    @dataclasses.dataclass
    class Crate:
        kg: int

    @tool
    def weigh(crate: Crate) -> int:
        return crate.kg

    return weigh
