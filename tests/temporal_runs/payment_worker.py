"""A worker process whose tool appends each of its effects to a file."""

import asyncio
import multiprocessing
import os
import signal
from datetime import timedelta

from temporal_cluster import connect
from temporalio.worker import Worker

from toolwire import Context, Runner, Store, tool
from toolwire.hooks import AfterReply, BeforeRequest
from toolwire.temporal import ToolwirePlugin
from toolwire.testing import Call, ScriptedModel

CHARGE_COUNT = 5


def select_reply(request):
    return Call("charge", {"index": request.rounds}) if request.rounds < CHARGE_COUNT else "Done."


def create_runner(store, effects_path, crash_point=None, **options):
    """The process kills itself at `crash_point`, in the third round. A context may name a charge to approve."""

    def crash_at(point, index):
        if point == crash_point and index == 2:
            os.kill(os.getpid(), signal.SIGKILL)

    @tool(approval=lambda call, context: call.arguments["index"] == context)
    async def charge(index: int, context: Context) -> str:
        await asyncio.sleep(0.02)
        with open(effects_path, "a") as effects:
            effects.write(f"{context.call.origin.conversation_id} {index}\n")
        crash_at("call", index)
        await asyncio.sleep(0.02)
        return "charged"

    def crash(moment):
        if isinstance(moment, BeforeRequest):
            crash_at("request", moment.round - 1)
        elif isinstance(moment, AfterReply) and moment.reply.calls:
            crash_at("reply", moment.reply.calls[0].arguments["index"])

    return Runner(ScriptedModel(select_reply), [charge], store=store, hooks=[crash], **options)


def run_worker(address, task_queue, database_url, effects_path, options):
    async def serve():
        runner = create_runner(Store(database_url), effects_path, **options)
        worker = Worker(
            await connect(address),
            task_queue=task_queue,
            plugins=[ToolwirePlugin({"shop": runner}, rounds_per_activity=4)],
            max_concurrent_activities=8,
            sticky_queue_schedule_to_start_timeout=timedelta(seconds=2),  # How long a dead worker keeps its workflows.
        )
        await worker.run()

    asyncio.run(serve())


def start_worker(address, task_queue, database_url, effects_path, **options):
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__, "psycopg"])
    arguments = (address, task_queue, database_url, effects_path, options)
    process = context.Process(target=run_worker, args=arguments, daemon=True)
    process.start()
    return process
