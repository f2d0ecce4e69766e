"""Bringing a history up to date with a store."""

from toolwire._messages.history import History
from toolwire._run.store_commands import StoredChanges


def apply_stored_changes(history: History, changes: StoredChanges) -> None:
    history.commit_provisional_results()
    for message in changes.messages:
        history.append(message)
    history.restore_pauses(changes.pauses)
    history.summary = changes.summary or history.summary
    history.revision = changes.revision
    history.call_ids.update(changes.removed_call_ids)
