"""Functions with deferred annotations, some of whose names are undefined at run time."""

from typing import TYPE_CHECKING
lazy from fractions import Fraction

import toolwire

if TYPE_CHECKING:
    from collections.abc import Sequence
    from decimal import Decimal

    from toolwire import Context

type DecimalContext = toolwire.Context[Decimal]
type Amounts = list[Decimal]


def get_with_undefined_argument(unit: str, context: toolwire.Context[Decimal]) -> Sequence[Decimal]:
    return context.value


def get_with_undefined_context(unit: str, context: Context[Decimal] | None = None) -> Decimal:
    return context.value


def get_with_context_alias(unit: str, context: DecimalContext) -> Decimal:
    return context.value


def halve(ratio: Fraction) -> str:
    return str(ratio / 2)


def pay(payee: str, amount: Decimal) -> None: ...


def pay_nested(payee: str, amount: list[Decimal] | None) -> None: ...


def pay_aliased(payee: str, amount: Amounts) -> None: ...


def pay_nested_alias(payee: str, amount: dict[str, Amounts]) -> None: ...
