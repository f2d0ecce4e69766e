"""A FastAPI service that streams a run. Its charges block until a request to /unblock."""

import asyncio
import os
import threading

from fastapi import FastAPI
from fastapi.responses import StreamingResponse

from toolwire import Conversation, Runner, Store, tool

started_orders = []
closed_streams = []
unblock_event = threading.Event()


def charge(order: str) -> str:
    """Charge an order."""
    started_orders.append(order)
    unblock_event.wait()
    return f"Charged {order}."


async def charge_async(order: str) -> str:
    """Charge an order."""
    started_orders.append(order)
    while not unblock_event.is_set():
        await asyncio.sleep(0.005)
    return f"Charged {order}."


tools = [
    tool(charge),
    tool(charge, name="charge_approved", approval=True),
    tool(charge_async, name="charge_approved_async", approval=True),
    tool(charge, name="charge_sequential", sequential=True),
]
runner = Runner(tools=tools, store=Store(os.environ["DATABASE_URL"]), approve=lambda call: True)
app = FastAPI()


@app.post("/conversations/{conversation_id}")
async def stream_run(conversation_id: str):
    async def generate_lines():
        try:
            async with runner.astream("Charge my orders.", Conversation(id=conversation_id)) as events:
                async for event in events:
                    yield f"{type(event).__name__}\n"
        finally:
            closed_streams.append(conversation_id)

    return StreamingResponse(generate_lines())


@app.get("/status")
async def get_status():
    return {"started_orders": started_orders, "closed_streams": closed_streams}


@app.post("/unblock")
async def unblock_charges():
    unblock_event.set()
