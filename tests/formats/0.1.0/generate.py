"""Write store.sql and conversations.json in this directory with toolwire 0.1.0. Never run it with a later version.

    PYTHONPATH=RELEASE/src:RELEASE/adapters:tests python tests/formats/0.1.0/generate.py

For each conversation id, conversations.json has the conversation after its first run (`json`), the keys of its
pending calls (`keys`), and the `idempotency_key` of a call whose worker was killed.
"""

import json
import multiprocessing
import os
import signal
import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from support.released_app import APPLIED_DECISIONS, PDF, PNG, ReleasedApp
from support.waiting import wait_until
from toolwire import Conversation, File, Image, Store
from toolwire.testing import Call, ScriptedModel, Turn

OUTPUT_DIRECTORY = Path(__file__).parent
REFUND = Call("refund", {"order": "A7", "amount": 50})
CALLS = {
    "default": [Call("deploy", {"service": "api"})],
    "validator": [Call("transfer", {"account": "de89", "amount": 10.5})],
    "schema": [Call("restart", {"hosts": '["web-1"]'})],
    "predicate": [REFUND],
    "rewritten": [Call("discount", {"percent": 90})],
    "sibling": [REFUND, Call("charge", {"amount": 3})],
    "withheld": [Call("delete_account"), REFUND],
    "late": [Call("export")],
    "media": [Call("get_photo")],
    **{conversation_id: [REFUND] for conversation_id in APPLIED_DECISIONS},
}
KILLED_CALLS = {"killed": Call("charge", {"amount": 9}), "killed-idempotent": Call("charge_idempotent", {"amount": 9})}


def run_until_killed(database_url, conversation_id, connection):
    def send_key_and_exit(idempotency_key):
        connection.send(idempotency_key)
        os.kill(os.getpid(), signal.SIGKILL)

    app = ReleasedApp()
    app.handle_idempotency_key = send_key_and_exit
    runner = app.create_runner(ScriptedModel([KILLED_CALLS[conversation_id]]), Store(database_url))
    runner.run("Go.", Conversation(id=conversation_id))


def record_killed_worker(store, database_url, conversation_id):
    receiver, sender = multiprocessing.Pipe(duplex=False)
    process = multiprocessing.Process(target=run_until_killed, args=(database_url, conversation_id, sender))
    process.start()
    idempotency_key = receiver.recv()
    process.join()
    return {"json": store.load(conversation_id).to_json(), "keys": [], "idempotency_key": idempotency_key}


def record_conversation(store, conversation_id):
    app = ReleasedApp()
    runner = app.create_runner(ScriptedModel([Turn("On it.", CALLS[conversation_id], thinking="Hm."), "Done."]), store)
    attachments = [Image(PNG), File(PDF, "application/pdf", name="order.pdf")] if conversation_id == "media" else []
    run = runner.run(["서울에서 Go.", *attachments], Conversation(id=conversation_id, system="Be brief."))
    record = {"json": run.conversation.to_json(), "keys": [call.key for call in run.pending]}
    if conversation_id in APPLIED_DECISIONS:
        runner.run(conversation=run.conversation, decisions={run.pending[0].key: APPLIED_DECISIONS[conversation_id]})
    if conversation_id == "late":
        app.export_event.set()
        wait_until(lambda: store.late_results(conversation_id))
    return record


def main():
    with TemporaryDirectory() as directory:
        database_url = f"sqlite:///{directory}/store.db"
        with Store(database_url) as store:
            records = {conversation_id: record_conversation(store, conversation_id) for conversation_id in CALLS}
            for conversation_id in KILLED_CALLS:
                records[conversation_id] = record_killed_worker(store, database_url, conversation_id)
        with closing(sqlite3.connect(f"{directory}/store.db")) as connection:
            (OUTPUT_DIRECTORY / "store.sql").write_text("\n".join(connection.iterdump()) + "\n", "utf-8")
    (OUTPUT_DIRECTORY / "conversations.json").write_text(json.dumps(records, indent=2) + "\n", "utf-8")


if __name__ == "__main__":
    main()
