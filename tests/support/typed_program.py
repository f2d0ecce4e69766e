"""A user's program. It is never run: mypy and pyright must accept it with no casts."""

from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from typing import assert_never, assert_type

from pydantic import BaseModel

from toolwire import (
    MCP,
    Approve,
    Context,
    Conversation,
    Deny,
    Event,
    Image,
    Model,
    Progress,
    ProviderToolCall,
    ReasoningDelta,
    Reply,
    Restart,
    Run,
    Runner,
    Store,
    TextDelta,
    Tool,
    Toolbox,
    ToolCall,
    ToolCallDelta,
    ToolResult,
    tool,
)
from toolwire.hooks import AfterCall, AfterReply, BeforeCall, BeforeRequest, Moment


@dataclass
class User:
    name: str


class Forecast(BaseModel):
    degrees: int


class Unknown(BaseModel):
    reason: str


@tool
def get_weather(city: str, days: int = 1) -> Forecast:
    return Forecast(degrees=22)


@tool(approval=lambda call: call.name == "refund", timeout=5, retry_on=(OSError, ValueError))
async def refund(context: Context[User], amount: int) -> bool:
    assert_type(context.value, User)
    assert_type(context.idempotency_key, str)
    return amount > 0


class Shop:
    @tool
    def get_stock(self, sku: str) -> int:
        return 7

    @tool(sequential=True)
    async def reserve(self, sku: str) -> str:
        return sku


def echo_text(text: str) -> str:
    return text


def apply_policy(moment: Moment) -> None:
    match moment:
        case BeforeRequest():
            moment.tools = [offered for offered in moment.tools if offered.name != "refund"] + [get_weather]
            moment.settings["max_tokens"] = 100
        case AfterReply():
            assert_type(moment.reply, Reply)
        case BeforeCall():
            moment.rewrite({"city": "Seoul"})
        case AfterCall():
            moment.answer(moment.result.text)
        case _:
            assert_never(moment)


async def audit_moment(moment: Moment) -> None:
    assert_type(moment.conversation, Conversation)


async def approve(call: ToolCall) -> Approve | Deny:
    return Approve(arguments={"amount": 1}) if call.arguments else Deny("No.")


def describe_event(event: Event) -> str:
    match event:
        case TextDelta(text) | ReasoningDelta(text) | Progress(text=text) | ToolResult(text=text):
            return assert_type(text, str)
        case ToolCall(name=name) | ToolCallDelta(name=name) | ProviderToolCall(name=name):
            return name
        case Reply():
            return event.text
        case Restart(reason):
            return reason
        case _:
            assert_never(event)


async def check_tool_types(context: Context[User]) -> None:
    assert_type(get_weather("Seoul", days=2), Forecast)
    assert_type(await refund(context, 5), bool)
    assert_type(Shop().get_stock("A1"), int)
    assert_type(await Shop().reserve(sku="A1"), str)


def check_output_types() -> None:
    tools: list[Callable[..., object]] = [get_weather, echo_text, Tool.from_schema({"name": "echo"}, echo_text)]
    assert_type(Runner().run("Hi").output, str)
    assert_type(Runner(tools=[get_weather, refund, Shop().get_stock, echo_text]).run("Hi").output, str)
    assert_type(Runner(output=Forecast).run(["Hi", Image(b"")]).output, Forecast)
    assert_type(Runner(output=list[Forecast]).run("Hi").output, list[Forecast])
    assert_type(Runner(output=Forecast | Unknown).run("Hi").output, Forecast | Unknown)
    assert_type(Runner(["anthropic", Model("openai")], tools).run("Hi").usage.cost, Decimal | None)


def check_manual_loop_types() -> None:
    tools = Toolbox([get_weather])
    conversation = Conversation("Hi")
    while (reply := Model().send(conversation, tools, tool_choice=get_weather)).calls:
        for call in reply.calls:
            conversation.add(assert_type(tools.execute(call), ToolResult))


def check_stream_and_store_types() -> None:
    with Store("sqlite://") as store, MCP(["server"], approval=True) as server:
        runner = Runner(tools=[*server, refund], output=Forecast, store=store, hooks=[apply_policy, audit_moment])
        with runner.stream("Hi", context=User("user-1")) as events:
            for event in events:
                describe_event(assert_type(event, Event))
        run = assert_type(events.run, Run[Forecast])
        decisions = {call.key: True for call in run.pending}
        assert_type(runner.run(conversation=store.load(run.conversation.id), decisions=decisions).output, Forecast)


async def check_async_types(store: Store) -> None:
    async with MCP("http://localhost:8000/mcp") as server:
        runner = Runner(tools=server, output=Forecast, approve=approve)
        assert_type((await runner.arun(conversation=await store.aload("id"))).output, Forecast)
        async with runner.astream("Hi") as events:
            async for event in events:
                describe_event(assert_type(event, Event))
        assert_type(events.run.output, Forecast)
