"""The jobs of wide.py for toolsets, delegation, stored conversations and the testing tools.

The time of a job that is marked as scripted includes the simulator, which runs in the same process.
"""

import asyncio
import os
from functools import partial

import sqlalchemy as sql
from wide_jobs import (
    Job,
    JobContext,
    Row,
    count_characters,
    create_definition,
    create_history,
    create_rounds_job,
    echo_arguments,
)

from toolwire import CodeMode, Conversation, Runner, Store, Tool, Toolbox, ToolSearch, tool
from toolwire.evaluation import Case, ExpectedCall, evaluate
from toolwire.hooks import BeforeRequest
from toolwire.testing import Call, ScriptedModel, use_cassette
from toolwire.ui import stream_ag_ui, stream_vercel_ai

POSTGRES_URL_VARIABLE = "TOOLWIRE_BENCH_POSTGRES_URL"
PAGE_SIZE = 20
USER_COUNT = 100


def create_catalog(size: int) -> list[Tool]:
    return [Tool.from_schema(create_definition(index), echo_arguments) for index in range(size)]


def create_pause_job(is_external: bool, context: JobContext, size: int) -> Job:
    """Pause on every call of one reply, save the conversation as JSON, and resume it."""
    paused_tool = tool(count_characters, external=is_external, approval=not is_external)
    runner = Runner(context.create_model("messages", call_count=size), [paused_tool])

    def pause_and_resume() -> str:
        run = runner.run("Go.")
        results = {call.key: 10 for call in run.pending_results}
        decisions = {call.key: True for call in run.pending}
        conversation = Conversation.from_json(run.conversation.to_json())
        return runner.run(conversation=conversation, results=results, decisions=decisions).text

    return Job(pause_and_resume, f"{10 * size} 0")


def create_sub_run_job(context: JobContext, size: int) -> Job:
    child = Runner(context.create_model("messages"), [count_characters])
    model = ScriptedModel([[Call("delegate", {"prompt": f"Task {index}"}) for index in range(size)], "Done."])
    runner = Runner(model, [child.as_tool("delegate", "Delegate a task.")], max_rounds=None)
    return Job(lambda: [result.text for result in runner.run("Go.").results], ["10 0"] * size)


def create_tool_subset_job(context: JobContext, size: int) -> Job:
    """A hook offers five of the tools, and the conversation is saved."""
    offered = [tool(count_characters), *create_catalog(4)]

    def select_tools(moment: object) -> None:
        if isinstance(moment, BeforeRequest):
            moment.tools = list(offered)

    tools = [*offered, *create_catalog(size)[4:]]
    runner = Runner(context.create_model("responses", round_count=10), tools, hooks=[select_tools])
    return Job(lambda: Conversation.from_json(runner.run("Go.").conversation.to_json()).messages[-1].text, "100 0")


def create_search_job(_: JobContext, size: int) -> Job:
    """Build the index, and answer 100 queries."""
    catalog = Toolbox(create_catalog(size))
    indexes = [index * size // 100 for index in range(100)]

    def search_catalog() -> list[str]:
        search = ToolSearch(catalog)
        return [search.search(f"forecast from station {index}")[0].name for index in indexes]

    return Job(search_catalog, [f"forecast_{index}" for index in indexes])


def create_code_mode_job(_: JobContext, size: int) -> Job:
    code = f"sum([await count_characters(text=str(index % 10)) for index in range({size})])"
    runner = Runner(ScriptedModel([Call("run_code", {"code": code}), "Done."]), CodeMode([count_characters]))
    return Job(lambda: runner.run("Go.").results[0].text.split()[-1], str(size))


def create_summary_job(context: JobContext, size: int) -> Job:
    """The window holds a tenth of the history, so it grows with `size`."""
    model = context.create_model("messages", round_count=0)
    runner = Runner(model, [count_characters], window=1000 + 20 * size, summarize=True, max_rounds=None)
    conversation = create_history(size)
    return Job(lambda: int(runner.run("Go.", conversation).text.split()[0]) < max(1, size // 2), True)


def create_truncate_job(context: JobContext, size: int) -> Job:
    store = context.open_store()
    conversation = create_history(size)
    store.save(conversation)

    def truncate_and_load() -> int:
        store.truncate(conversation.id, 1)
        return len(store.load(conversation.id).messages)

    return Job(truncate_and_load, 1)


def populate_store(engine: sql.Engine, conversation_count: int) -> None:
    """Save one conversation for each user, and copy their rows, which is much faster than saving each."""
    tables = sql.MetaData()
    tables.reflect(engine, only=lambda name, _: name.startswith("toolwire_"))
    tables.drop_all(engine)
    store = Store(engine)
    for index in range(min(USER_COUNT, conversation_count)):
        store.save(Conversation("Hello", metadata={"tenant": "shop", "user": index}))
    tables.reflect(engine, only=["toolwire_conversations", "toolwire_metadata"])
    with engine.begin() as connection:
        for name, id_column in (("toolwire_conversations", "id"), ("toolwire_metadata", "conversation")):
            table = tables.tables[name]
            rows = connection.execute(table.select()).mappings().all()
            for copy_index in range(1, conversation_count // USER_COUNT):
                copies = [
                    {**row, id_column: f"{row[id_column]}-{copy_index}", "updated": row["updated"] - copy_index}
                    for row in rows
                ]
                connection.execute(table.insert(), copies)
        if engine.dialect.name == "postgresql":
            connection.exec_driver_sql("ANALYZE")


def create_listing_job(url: str | None, context: JobContext, size: int) -> Job:
    """Read five pages of one user's conversations."""
    engine = sql.create_engine(url or f"sqlite:///{context.directory}/runs.db")
    context.stack.callback(engine.dispose)
    populate_store(engine, size)
    store = context.stack.enter_context(Store(engine))
    store.pending()  # Connects.

    def count_listed() -> int:
        cursor = None
        conversation_ids = set()
        for _ in range(5):
            page = store.list_conversations({"tenant": "shop", "user": 0}, limit=PAGE_SIZE, cursor=cursor)
            conversation_ids.update(summary.id for summary in page)
            cursor = page.next_cursor
        return len(conversation_ids)

    return Job(count_listed, min(5 * PAGE_SIZE, max(1, size // USER_COUNT)))


def create_front_end_job(protocol: str, context: JobContext, size: int) -> Job:
    """Stream one call whose argument arrives in deltas of 100 characters."""
    model = context.create_model("messages", text_size=size * 100)
    runner = Runner(model, [count_characters], store=context.open_store())
    if protocol == "AG-UI":
        message = {"id": "m1", "role": "user", "content": "Go."}
        body = {"threadId": "c1", "runId": "r1", "messages": [message]}
        stream_events = partial(stream_ag_ui, runner, body)
    else:
        message = {"id": "m1", "role": "user", "parts": [{"type": "text", "text": "Go."}]}
        stream_events = partial(stream_vercel_ai, runner, {"id": "c1", "messages": [message]})

    async def read_events() -> str:
        async with model:
            return "".join([str(event) async for event in stream_events()])

    return Job(lambda: f'"{size * 100} 0"' in asyncio.run(read_events()), True)


def create_cassette_job(is_replay: bool, context: JobContext, size: int) -> Job:
    rounds = create_rounds_job("messages", "http", context, size)

    def run_with_cassette() -> object:
        with use_cassette(context.directory / "cassette.json"):
            return rounds.run()

    if is_replay:
        run_with_cassette()
    return Job(run_with_cassette, rounds.expected)


def create_evaluation_job(context: JobContext, size: int) -> Job:
    cases = [Case(f"Measure text {index}.", [ExpectedCall("count_characters")]) for index in range(size)]
    models = {dialect: context.create_model(dialect) for dialect in ("messages", "responses")}

    def evaluate_cases() -> tuple:
        report = evaluate(cases, models, [count_characters])
        return len(report.trials), report.check_threshold(1), f"text {size - 1}." in report.to_html()

    return Job(evaluate_cases, (2 * size, [], True))


def list_feature_rows() -> list[Row]:
    database_urls = {"SQLite": None}
    if postgres_url := os.environ.get(POSTGRES_URL_VARIABLE):
        database_urls["PostgreSQL"] = postgres_url
    return [
        Row("Pause for approval, and resume", 100, "calls", partial(create_pause_job, False)),
        Row("Pause for external results, and resume", 100, "calls", partial(create_pause_job, True)),
        Row("Sub-runs of 2 rounds, scripted parent", 10, "sub-runs", create_sub_run_job),
        Row("Offer 5 tools for 10 rounds", 500, "tools", create_tool_subset_job),
        Row("Tool search, index and 100 queries", 400, "tools", create_search_job),
        Row("Code mode, scripted", 100, "calls", create_code_mode_job),
        Row("Summarize", 1000, "messages", create_summary_job),
        Row("SQLite store, truncate", 1000, "messages", create_truncate_job),
        *(
            Row(f"{name} store, list 5 pages", 10_000, "conversations", partial(create_listing_job, url))
            for name, url in database_urls.items()
        ),
        *(
            Row(f"Front end, {protocol}", 1000, "deltas", partial(create_front_end_job, protocol))
            for protocol in ("AG-UI", "Vercel AI SDK")
        ),
        Row("Cassette, record", 10, "rounds", partial(create_cassette_job, False)),
        Row("Cassette, replay", 10, "rounds", partial(create_cassette_job, True)),
        Row("Evaluate 2 models, with the HTML report", 100, "cases", create_evaluation_job),
    ]
