"""A chat app that streams, shows calls, asks for approval and lists past chats. A pause survives a restart.

    pip install fastapi uvicorn '.[sql,ui]'
    python examples/chat_app/server.py

It uses the simulator unless TOOLWIRE_MODEL is set. A random cookie identifies each browser; a production app passes
its signed-in user as `owner`.
"""

import os
import secrets
from contextlib import ExitStack, asynccontextmanager
from hashlib import sha256
from pathlib import Path
from typing import Annotated

import uvicorn
from fastapi import Cookie, Depends, FastAPI, HTTPException, Request
from fastapi.responses import FileResponse, StreamingResponse
from fastapi.staticfiles import StaticFiles

from toolwire import Model, Runner, Store, tool
from toolwire.hooks import BeforeRequest
from toolwire.testing import Call, Simulator, Slow, Turn
from toolwire.ui import SSE_HEADERS, stream_ag_ui

STATIC_DIRECTORY = Path(__file__).parent / "static"
SESSION_SECONDS = 365 * 24 * 3600
TITLE_LENGTH = 60


@tool
def get_weather(city: str) -> str:
    """Get the current weather in a city."""
    return f"{city}: clear, 22 °C"


@tool(approval=True)
def send_email(to: str, subject: str, body: str) -> str:
    """Send an email. Use it only when the user asks for one."""
    with open(os.environ.get("OUTBOX", "outbox.txt"), "a", encoding="utf-8") as outbox:
        print(repr((to, subject, body)), file=outbox)
    return f"Sent to {to}."


def select_simulated_reply(request):
    prompt = request.prompts[-1].lower()
    last_content = request.body["messages"][-1]["content"]
    if isinstance(last_content, list) and last_content[-1]["type"] == "tool_result":
        reply = f"The tool answered: {request.results[-1].text}"
    elif "mail" in prompt:
        email = {"to": "ada@example.com", "subject": "Weather", "body": "It is clear in Seoul."}
        reply = Turn("I will write to Ada.", [Call("send_email", email)])
    elif "weather" in prompt:
        reply = Call("get_weather", {"city": "Seoul"})
    else:
        reply = "This is the simulator, so my replies are scripted. Ask about the weather, or ask me to send an email."
    return Slow(reply, between=0.03)


def set_title(moment):
    if isinstance(moment, BeforeRequest):
        moment.conversation.metadata.setdefault("title", moment.conversation.messages[0].text[:TITLE_LENGTH])


@asynccontextmanager
async def create_runner(app):
    with ExitStack() as stack:
        if os.environ.get("TOOLWIRE_MODEL", "").strip():
            model = Model()
        else:
            print("TOOLWIRE_MODEL is not set, so this uses the SIMULATOR: the replies are scripted.")
            model = stack.enter_context(Simulator(select_simulated_reply)).model("anthropic")
        app.state.store = stack.enter_context(Store(os.environ.get("DATABASE_URL", "sqlite:///chats.db")))
        app.state.runner = Runner(model, [get_weather, send_email], store=app.state.store, hooks=[set_title])
        yield


app = FastAPI(lifespan=create_runner, openapi_url=None)
app.mount("/static", StaticFiles(directory=STATIC_DIRECTORY))


def get_owner(session: Annotated[str, Cookie()] = ""):
    if not session:
        raise HTTPException(401, "The session cookie is missing. Reload the page.")
    return {"user": sha256(session.encode()).hexdigest()}


Owner = Annotated[dict, Depends(get_owner)]


@app.get("/")
def get_page(session: Annotated[str, Cookie()] = ""):
    headers = {"content-security-policy": "default-src 'self'; frame-ancestors 'none'", "cache-control": "no-store"}
    response = FileResponse(STATIC_DIRECTORY / "index.html", headers=headers)
    # With "lax", a POST from another site has no cookie, while a link from one keeps the session.
    response.set_cookie("session", session or secrets.token_urlsafe(), SESSION_SECONDS, httponly=True, samesite="lax")
    return response


@app.post("/chat")
async def stream_chat(request: Request, owner: Owner):
    events = stream_ag_ui(app.state.runner, await request.body(), owner=owner, browser_tools=[])
    return StreamingResponse(events, headers=SSE_HEADERS)


@app.get("/chats")
async def list_chats(owner: Owner):
    page = await app.state.store.alist_conversations(owner)
    return [{"id": summary.id, "title": summary.metadata.get("title") or "Untitled"} for summary in page]


if __name__ == "__main__":
    uvicorn.run(app, host="127.0.0.1", port=int(os.environ.get("PORT", "8000")))
