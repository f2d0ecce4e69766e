"""Run code on worker processes that are killed at random, and print the number of kills.

python code_killer.py DATABASE_URL LEDGER_DIRECTORY SEED...
"""

import os
import random
import signal
import sys
import time
from pathlib import Path

from forking import fork_worker

from toolwire import CodeMode, ConflictError, Context, Conversation, Runner, Store, tool
from toolwire.testing import Call, ScriptedModel

KILLS_PER_SEED = 6
CODE = """\
import random
async def try_to_pay(function, number):
    try:
        return await function(number=number, nonce=random.randrange(10**9))
    except RuntimeError as error:
        return str(error)
outcomes = []
for start in range(0, 24, 4):
    outcomes += await asyncio.gather(*[try_to_pay(pay, number) for number in range(start, start + 3)])
    outcomes.append(await try_to_pay(pay_after_approval, start + 3))
outcomes
"""

database_url, ledger_directory, *seeds = sys.argv[1:]


def pay(number: int, nonce: int, context: Context[str]) -> str:
    with open(f"{ledger_directory}/{context.value}", "a") as file:
        file.write(f"{number}\n")
    time.sleep(0.005)
    return f"paid {number}"


def select_reply(request):
    return request.results[0].text if request.results else Call("run_code", {"code": CODE}, id="call_0")


store = Store(database_url)
code_mode = CodeMode([pay, tool(pay, name="pay_after_approval", approval=True)], type_check=False)
runner = Runner(ScriptedModel(select_reply), code_mode, store=store)


def run_conversation(seed):
    decisions = {}
    while True:
        try:
            run = runner.run(None, store.load(seed), context=seed, decisions=decisions)
        except ConflictError:
            decisions = {}
            time.sleep(0.005)
            continue
        if run.status == "done":
            return
        decisions = {call.key: True for call in run.pending}


def has_exited(process_id):
    """It does not reap the process, so its id stays valid."""
    return os.waitid(os.P_PID, process_id, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None


def kill_workers(seed):
    """Kill each worker shortly after one of its effects, or while it starts. Return how many were killed."""
    rng = random.Random(seed)
    ledger = Path(ledger_directory, seed)
    ledger.touch()
    store.save(Conversation("Go.", id=seed))
    store.close()
    kill_count = 0
    for _ in range(KILLS_PER_SEED):
        size = ledger.stat().st_size
        process_id = fork_worker(run_conversation, seed)
        waits_for_effect = rng.random() < 0.8
        while waits_for_effect and ledger.stat().st_size == size and not has_exited(process_id):
            time.sleep(0.001)
        time.sleep(rng.uniform(0, 0.05))
        os.kill(process_id, signal.SIGKILL)
        kill_count += os.WIFSIGNALED(os.waitpid(process_id, 0)[1])
    os.waitpid(fork_worker(run_conversation, seed), 0)
    return kill_count


# This loads the lazy imports, so that workers are killed in the run. Code must not run before the forks.
Runner(ScriptedModel([Call("run_code"), "Done."]), code_mode, store=store).run("Go.")
print(sum(map(kill_workers, seeds)))
