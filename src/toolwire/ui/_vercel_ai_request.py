"""Reading the body that the Vercel AI SDK's `DefaultChatTransport` sends."""

import os
from typing import Any, Literal

from pydantic import BaseModel, Field, StrictBool

from toolwire._errors import ToolError
from toolwire._messages.content import Content
from toolwire._run.decisions import Approve, Deny
from toolwire.ui._request import ChatRequest, create_decision, create_url_error, create_user_prompt, decode_attachment


class Approval(BaseModel):
    id: str
    approved: StrictBool | None = None
    reason: str | None = None


class MessagePart(BaseModel):
    """The fields of any type of part that the server reads."""

    type: str
    text: str = ""
    state: str = ""
    url: str = ""
    media_type: str = Field("", alias="mediaType")
    filename: str | None = None
    call_id: str = Field("", alias="toolCallId")
    is_provider_executed: bool | None = Field(None, alias="providerExecuted")
    approval: Approval | None = None
    output: Any = None
    error_text: str | None = Field(None, alias="errorText")

    @property
    def is_call(self) -> bool:
        """Whether it is a call to one of the app's tools. A provider's own call has the type "dynamic-tool"."""
        return self.type.startswith("tool-")

    @property
    def has_output(self) -> bool:
        return self.state in ("output-available", "output-error", "output-denied")

    @property
    def has_stored_result(self) -> bool:
        """Whether the server sent its output. An output that the browser added lacks `providerExecuted`."""
        return self.has_output and bool(self.is_provider_executed)


class UiMessage(BaseModel):
    id: str
    role: Literal["system", "user", "assistant"]
    parts: list[MessagePart]


class ChatBody(BaseModel):
    id: str
    messages: list[UiMessage] = []
    message: UiMessage | None = None  # What a transport that sends only the last message usually calls it.
    trigger: Literal["submit-message", "regenerate-message"] = "submit-message"
    message_id: str | None = Field(None, alias="messageId")

    def list_messages(self) -> list[UiMessage]:
        return [*self.messages, self.message] if self.message else self.messages


def read_chat_body(body: ChatBody) -> ChatRequest:
    messages = body.list_messages()
    prompt = None
    may_regenerate = False
    if messages and (last := messages[-1]).role == "user":
        may_regenerate = body.trigger == "regenerate-message" or body.message_id == last.id
        # The protocol has no id for a request.
        prompt = create_user_prompt(_read_content(last.parts), last.id, os.urandom(8).hex())
    decisions: dict[str, Approve | Deny] = {}
    results: dict[str, object] = {}
    for part in next((message.parts for message in reversed(messages) if message.role == "assistant"), []):
        if part.state == "approval-responded" and part.approval and part.approval.approved is not None:
            decisions[part.approval.id] = create_decision(part.approval.approved, part.approval.reason)
        elif part.state == "output-available":
            results[part.call_id] = part.output
        elif part.state == "output-error":
            results[part.call_id] = ToolError(part.error_text or "")
    return ChatRequest(
        conversation_id=body.id, prompt=prompt, may_regenerate=may_regenerate, decisions=decisions, results=results
    )


def _read_content(parts: list[MessagePart]) -> list[Content]:
    content: list[Content] = []
    for part in parts:
        if part.type == "text":
            content.append(part.text)
        elif part.type == "file":
            header, _, data = part.url.partition(",")
            if not header.startswith("data:") or not header.endswith(";base64"):
                raise create_url_error()
            content.append(decode_attachment(data, part.media_type, part.filename or ""))
    return content
