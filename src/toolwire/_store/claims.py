"""The claims on calls.

Invariants: a call has one claim, which is written before its tool starts; a claim's result is written once; and
every result in the stored messages equals its claim's.
"""

from collections.abc import Collection, Iterable, Mapping
from typing import Any, cast

import sqlalchemy as sql

from toolwire._errors import ConflictError
from toolwire._json import compute_digest, dump_text
from toolwire._messages.calls import ToolCall
from toolwire._messages.messages import ToolResult
from toolwire._messages.serialization import load_messages, to_stored
from toolwire._store.database import WriteConflictError
from toolwire._store.leases import LeaseRenewer, is_lease_held
from toolwire._store.queries import match_family
from toolwire._store.tables import claims


class ClaimTable:
    """One owner's access to the claims of one conversation. Each public method runs inside a transaction."""

    def __init__(self, conversation_id: str, owner: str, leases: LeaseRenewer) -> None:
        self._conversation_id = conversation_id
        self._owner = owner
        self._leases = leases

    def find_claims(self, connection: sql.Connection, calls: Iterable[ToolCall]) -> dict[str, ToolResult | None]:
        found = [(call, self._read_claim(connection, _get_call_key(call))) for call in calls]
        return {call.id: self._get_result(claim, call) for call, claim in found if claim}

    def find_applied_decisions(self, connection: sql.Connection, digests: Mapping[str, tuple[str, ...]]) -> list[str]:
        query = sql.select(claims.c.decision).where(match_family(claims.c.conversation, self._conversation_id))
        applied_digests = set(connection.scalars(query))
        return [key for key, candidates in digests.items() if not applied_digests.isdisjoint(candidates)]

    def claim_call(
        self, connection: sql.Connection, call: ToolCall, digests: tuple[str, ...], result: ToolResult | None
    ) -> ToolResult | None:
        key = _get_call_key(call)
        values = {"decision": digests[0]} if digests else {}
        if result is not None:
            values["result"] = _dump_result(result)
        claim = self._read_claim(connection, key)
        if claim is None:
            self._insert_claim(connection, key, **values)
            return None
        recorded = self._get_result(claim, call)
        if recorded is None:
            self._update_claim(connection, claim, owner=self._owner, expires=self._leases.compute_expiry(), **values)
        elif digests and claim.decision not in digests:
            raise ConflictError(
                f"Another decision on {call.name} in conversation {self._conversation_id!r} was applied."
            )
        return recorded

    def record_result(self, connection: sql.Connection, call: ToolCall, result: ToolResult) -> ToolResult:
        key = _get_call_key(call)
        statement = claims.update().where(*self._build_claim_filter(key), claims.c.result.is_(None))
        if connection.execute(statement, {"result": _dump_result(result)}).rowcount:
            return result
        claim = self._read_claim(connection, key)
        if claim is None or (recorded := _load_result(claim.result)) == result:
            return result
        self.record_late_result(connection, call, result)  # This run's lease expired, and another worker answered.
        return recorded

    def record_late_result(self, connection: sql.Connection, call: ToolCall, result: ToolResult) -> None:
        statement = claims.update().where(*self._build_claim_filter(_get_call_key(call)))
        connection.execute(statement, {"late_result": _dump_result(result)})

    def settle_claim(
        self,
        connection: sql.Connection,
        reply_index: int,
        result: ToolResult,
        own_owners: Collection[str],
        is_paused: bool,
    ) -> None:
        """Make a claim agree with a result that is being saved, so that no other worker runs the call.

        The claim may be an earlier run's if that run was of the same object, or left the call paused.
        """
        key = _build_key(reply_index, result.call_id)
        claim = self._read_claim(connection, key)
        if claim is None:
            self._insert_claim(connection, key, result=_dump_result(result))
        elif claim.result is None and (is_paused or claim.owner in own_owners):
            self._update_claim(connection, claim, result=_dump_result(result))
        elif claim.result is None or _load_result(claim.result) != result:
            raise ConflictError(
                f"Another worker has started call {result.call_id!r} of conversation {self._conversation_id!r}. "
                f"Reload it with Store.load({self._conversation_id!r})."
            )

    def expire_open_claims(self, connection: sql.Connection) -> None:
        """Let any worker take over the claims that this run leaves without a result, such as a paused child run's."""
        connection.execute(
            claims.update().where(claims.c.owner == self._owner, claims.c.result.is_(None)), {"expires": 0}
        )

    def _get_result(self, claim: Any, call: ToolCall) -> ToolResult | None:
        """Return the claim's result, or None if its owner stopped without one."""
        if claim.result is not None:
            return _load_result(claim.result)
        if claim.owner != self._owner and is_lease_held(claim.owner, claim.expires):
            raise ConflictError(
                f"Another worker is running {call.name} for conversation {self._conversation_id!r}. Retry later."
            )
        return None

    def _build_claim_filter(self, key: str) -> tuple[Any, Any]:
        return claims.c.conversation == self._conversation_id, claims.c.call == key

    def _read_claim(self, connection: sql.Connection, key: str) -> Any:
        return connection.execute(claims.select().where(*self._build_claim_filter(key))).first()

    def _insert_claim(self, connection: sql.Connection, key: str, **values: object) -> None:
        lease = {"owner": self._owner, "expires": self._leases.compute_expiry()}
        connection.execute(claims.insert(), {"conversation": self._conversation_id, "call": key, **lease, **values})

    def _update_claim(self, connection: sql.Connection, claim: Any, **values: object) -> None:
        """Update a claim that has no result, provided that it is unchanged since it was read."""
        unchanged = (claims.c.result.is_(None), claims.c.owner == claim.owner, claims.c.expires == claim.expires)
        statement = claims.update().where(*self._build_claim_filter(claim.call), *unchanged)
        if not connection.execute(statement, values).rowcount:
            raise WriteConflictError


def read_claim_owners(connection: sql.Connection, conversation_id: str, calls: Iterable[ToolCall]) -> dict[str, str]:
    """Return, by the id of each claimed call, the claim's owner if that has stopped, and otherwise an empty string."""
    call_ids = {_get_call_key(call): call.id for call in calls}
    query = sql.select(claims.c.call, claims.c.owner, claims.c.expires)
    rows = connection.execute(query.where(claims.c.conversation == conversation_id, claims.c.call.in_(call_ids)))
    return {call_ids[row.call]: "" if is_lease_held(row.owner, row.expires) else row.owner for row in rows}


def _build_key(reply_index: int, call_id: str) -> str:
    return f"{reply_index}/{compute_digest(call_id)}"


def _get_call_key(call: ToolCall) -> str:
    assert call.origin is not None
    return _build_key(call.origin.reply_index, call.id)


def _dump_result(result: ToolResult) -> str:
    return dump_text(to_stored(result))


def _load_result(text: str) -> ToolResult:
    return cast(ToolResult, load_messages([text])[0])
