"""Run conversations on three worker processes that are killed at random, and print the number of kills.

python killer.py DATABASE_URL LOG_DIRECTORY SEED...
"""

import os
import random
import signal
import sys
import time

from forking import fork_worker

from toolwire import ConflictError, Context, Conversation, Runner, Store, ToolResult, tool

WORKER_COUNT = 3
KILLS_PER_SEED = 6

database_url, log_directory, *seeds = sys.argv[1:]
store = Store(database_url)


def append_log(seed, event_name, number, idempotency_key="-"):
    with open(f"{log_directory}/{seed}", "a") as file:
        file.write(f"{event_name} {number} {idempotency_key}\n")


def pay(number: int, context: Context[str]) -> str:
    append_log(context.value, context.call.name, number, context.idempotency_key)
    time.sleep(0.01)
    return f"paid {number}"


runner = Runner(tools=[pay, tool(pay, name="pay_idempotent", idempotent=True)], store=store)


def run_conversation(seed):
    while True:
        try:
            with runner.stream(None, store.load(f"run {seed}"), context=seed) as events:
                for event in events:
                    if isinstance(event, ToolResult) and not event.is_error:
                        append_log(seed, "emitted", event.text.split()[1])
            return
        except ConflictError:
            time.sleep(0.005)


def kill_workers(seed):
    """Return how many workers were killed before they exited."""
    rng = random.Random(seed)
    store.save(Conversation("Go.", id=f"run {seed}"))
    process_ids = [fork_worker(run_conversation, seed) for _ in range(WORKER_COUNT)]
    kill_count = 0
    for _ in range(KILLS_PER_SEED):
        time.sleep(rng.uniform(0, 0.05))
        process_id = process_ids.pop(rng.randrange(WORKER_COUNT))
        os.kill(process_id, signal.SIGKILL)
        kill_count += os.WIFSIGNALED(os.waitpid(process_id, 0)[1])
        process_ids.append(fork_worker(run_conversation, seed))
    for process_id in process_ids:
        os.waitpid(process_id, 0)
    return kill_count


store.save(Conversation("Go.", id="run warm-up"))
run_conversation("warm-up")  # Loads the lazy imports, so that workers are killed in the run and not in an import.
store.close()
print(sum(map(kill_workers, seeds)))
