"""`ToolSearch.search`: what a query matches, embeddings, and recall on public catalogues."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from statistics import mean

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from search_support import SHOP_TOOLS, create_catalog, create_search_call, define_tool, list_names

from support.data import load_data
from toolwire import ConfigError, Runner, Tool, ToolSearch
from toolwire.testing import ScriptedModel

NESTED_SCHEMA = {
    "type": "object",
    "properties": {"items": {"type": "array", "items": {"$ref": "#/$defs/Item"}}},
    "$defs": {
        "Item": {
            "type": "object",
            "properties": {"barcodeValue": {"description": "Printed underneath."}, "size": {"enum": ["jumbo", 3]}},
        }
    },
}
SEARCH = ToolSearch([
    *SHOP_TOOLS,
    define_tool("getHTTPStatus"),
    define_tool("listURLs"),
    define_tool("pack", parameters=NESTED_SCHEMA),
    define_tool("op17", keywords=["chargeback dispute"]),
    define_tool("ledger", "Financial statements."),
    define_tool("menu", "Café menus for Zürich."),
    define_tool("who"),
    define_tool("korean", "회의실을 예약합니다."),
    define_tool("japanese", "翻訳します。"),
    define_tool("chinese", "查询股票价格。"),
    define_tool("russian", "Проверка баланса."),
    define_tool("hindi", "मौसम की जानकारी"),
])  # fmt: skip


@pytest.mark.parametrize(
    ("query", "expected_name"),
    [
        ("refunding orders", "refund_order"),
        ("http", "getHTTPStatus"),
        ("url", "listURLs"),
        ("barcode", "pack"),
        ("underneath", "pack"),
        ("jumbo", "pack"),
        ("chargeback", "op17"),
        ("finance", "ledger"),
        ("CAFE zurich", "menu"),
        ("ｗｅａｔｈｅｒ", "get_weather"),
        ("who", "who"),
        ("client", "refund_order"),
        ("Will it rain?", "get_weather"),
        ("내일 회의실 예약해줘", "korean"),
        ("서울 날씨 알려줘", "get_weather"),
        ("英語に翻訳して", "japanese"),
        ("股票", "chinese"),
        ("ПРОВЕРКА", "russian"),
        ("आज का मौसम", "hindi"),
        ('"weather" NOT weather* (', "get_weather"),
        ("description: refund -order\x00\ud800", "refund_order"),
    ],
)
def test_best_match(query, expected_name):
    assert SEARCH.search(query)[0].name == expected_name


@pytest.mark.parametrize("query", ["", " ", "the of", "xylophone", "*", "x" * 100_000], ids=lambda query: query[:9])
def test_query_without_a_match_finds_nothing(query):
    assert SEARCH.search(query) == []


@pytest.mark.full
@settings(max_examples=200)
@given(st.text())
def test_any_text_is_a_valid_query_and_description(text):
    search = ToolSearch([define_tool("target", f"{text} zebra"), *SHOP_TOOLS])
    assert "target" in list_names(search.search(f"zebra {text}"))


def test_definition_with_a_string_for_examples_is_accepted():
    parameters = {"type": "object", "properties": {"age": {"type": "integer", "examples": "12, 24"}}}
    (match,) = ToolSearch([define_tool("vaccinate", parameters=parameters)]).search("age")
    assert match.parameters["properties"]["age"]["examples"] == ["12, 24"]


def test_limit_bounds_the_matches_and_equal_matches_keep_their_order():
    tools = [define_tool(f"tool_{letter}", "Resize.") for letter in "qwxzjk"]
    search = ToolSearch(tools, limit=3)
    assert search.search("resize") == tools[:3]
    assert search.search("resize", 100) == tools


def test_tools_that_the_query_names_are_first():
    search = ToolSearch([define_tool("get_users", "Get user. Get user."), define_tool("get_user"), *SHOP_TOOLS])
    assert list_names(search.search("load send_email, get_user.", 2)) == ["send_email", "get_user"]


def test_word_in_most_definitions_outweighs_a_rare_synonym():
    tools = [define_tool("a_image"), define_tool("b_image"), define_tool("c", "Crop, rotate or print a photo.")]
    assert list_names(ToolSearch(tools).search("image", 2)) == ["a_image", "b_image"]


def test_each_part_of_a_query_gets_a_match():
    invoices = [define_tool(f"invoice_{letter}") for letter in "qwxz"]
    parcels = [define_tool(f"parcel_{letter}") for letter in "qwxzj"]
    matches = ToolSearch([*invoices, *parcels, *SHOP_TOOLS]).search("invoice. parcel", 2)
    assert list_names(matches) == ["invoice_q", "parcel_q"]


@pytest.mark.parametrize(
    ("option", "value"),
    [("limit", 0), ("limit", True), ("max_loaded", 4), ("embed", "model"), ("description", None), ("name", 7)],
)
def test_invalid_option_is_named(option, value):
    with pytest.raises(ConfigError, match=f"{option} must be"):
        ToolSearch(SHOP_TOOLS, **{option: value})


def test_invalid_search_argument_is_named():
    with pytest.raises(ConfigError, match="query must be a str"):
        SEARCH.search(None)
    with pytest.raises(ConfigError, match="limit must be a positive int"):
        SEARCH.search("weather", -1)


def test_threads_share_one_index():
    tools = create_catalog(40)
    search = ToolSearch(tools)
    with ThreadPoolExecutor(8) as pool:
        best_matches = list(pool.map(lambda tool: search.search(tool.description)[0], tools))
    assert best_matches == tools


class RecordingEmbedding:
    """Maps texts about money to one direction, and all others to another."""

    def __init__(self):
        self.batches = []

    def __call__(self, texts):
        self.batches.append(texts)
        return [[3, 0] if "money" in text or "reimburse" in text else [0, 2] for text in texts]


class MutableToolset:
    def __init__(self, tools):
        self.tools = tools

    def list_tools(self, context):
        return self.tools

    def resolve_call(self, call, context):
        return None


def test_embeddings_find_a_tool_that_shares_no_word_with_the_query():
    async def embed_async(texts):
        return RecordingEmbedding()(texts)

    assert not ToolSearch(SHOP_TOOLS).search("reimburse")
    for embed in (RecordingEmbedding(), embed_async):
        assert ToolSearch(SHOP_TOOLS, embed=embed).search("reimburse")[0].name == "refund_order"


def test_words_rank_the_tools_that_embeddings_do_not_distinguish():
    assert ToolSearch(SHOP_TOOLS, embed=RecordingEmbedding()).search("mailbox")[0].name == "send_email"


def test_each_definition_is_embedded_once_in_bounded_batches():
    embed = RecordingEmbedding()
    catalog = MutableToolset(create_catalog(100))
    search = ToolSearch(catalog, embed=embed)
    assert not embed.batches
    search.search("first")
    search.search("second")
    catalog.tools = [*catalog.tools, SHOP_TOOLS[1]]
    assert search.search("reimburse")[0].name == "refund_order"
    assert [len(batch) for batch in embed.batches] == [96, 4, 1, 1, 1, 1]


@pytest.mark.parametrize(
    ("embed", "expected_message"),
    [
        (lambda texts: [[1.0]], "one vector for each text; got 1 for 3"),
        (lambda texts: None, "a sequence of finite numbers"),
        (lambda texts: [["a"] for _ in texts], "a sequence of finite numbers"),
        (lambda texts: [[float("nan")] for _ in texts], "a sequence of finite numbers"),
        (lambda texts: [[1.0] * len(texts) for _ in texts], "vectors of one length"),
    ],
)
def test_invalid_vectors_are_reported(embed, expected_message):
    with pytest.raises(ConfigError, match=expected_message):
        ToolSearch(SHOP_TOOLS, embed=embed).search("weather")


def test_run_matches_words_while_the_embedding_service_fails(caplog):
    failures = [ConnectionError()]

    def embed(texts):
        if failures:
            raise failures.pop()
        return RecordingEmbedding()(texts)

    model = ScriptedModel([create_search_call("weather"), create_search_call("reimburse"), "Done."])
    Runner(model, ToolSearch(SHOP_TOOLS, embed=embed, limit=1)).run("Go.")
    assert list(model.requests[-1].tools) == ["search_tools", "get_weather", "refund_order"]
    assert "embed failed" in caplog.text


@pytest.mark.skipif(not hasattr(os, "fork"), reason="requires fork()")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_forked_child_searches_while_a_thread_of_its_parent_builds_the_index():
    parent_pid = os.getpid()
    has_started = threading.Event()
    may_finish = threading.Event()

    def embed(texts):
        if os.getpid() == parent_pid:
            has_started.set()
            may_finish.wait(30)
        return RecordingEmbedding()(texts)

    search = ToolSearch(SHOP_TOOLS, embed=embed)
    thread = threading.Thread(target=search.search, args=["weather"])
    thread.start()
    has_started.wait(30)
    if not (child_pid := os.fork()):
        threading.Timer(20, os._exit, [2]).start()
        os._exit(search.search("reimburse")[0].name != "refund_order")
    may_finish.set()
    thread.join()
    assert os.waitpid(child_pid, 0)[1] == 0


def measure_recall(set_name):
    tools = []
    for record in load_data("retrieval/catalogs.jsonl.gz"):
        if record["set"] == set_name:
            definition = {key: record[key] for key in ("name", "description", "parameters")}
            tools.append(Tool.from_schema(definition, external=True))
    search = ToolSearch(tools)
    return mean(
        len(set(list_names(search.search(record["query"]))) & set(record["expected"])) / len(record["expected"])
        for record in load_data("retrieval/queries.jsonl.gz")
        if record["set"] == set_name
    )


@pytest.mark.full
def test_recall_on_public_catalogues():
    assert mean(map(measure_recall, ["bfcl", "toole", "seal"])) >= 0.85
    assert measure_recall("korean") >= 0.80
