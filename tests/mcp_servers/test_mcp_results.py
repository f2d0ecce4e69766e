"""What the model reads of a server's result."""

import gzip
from base64 import b64encode

import pytest
from mcp.server import MCPServer
from mcp_support import ORDER_TOOL, RawResponse, ScriptedServer, create_odd_server, create_text_block, execute_call

from support.wire import PNG
from toolwire import MCP

SIZE_LIMIT = 128 * 2**20
IMAGE_BLOCK = {"type": "image", "mimeType": "image/png", "data": b64encode(PNG + bytes(100)).decode()}


@pytest.fixture(scope="module")
def get_result():
    """Return a function from a server's result to toolwire's. The tool has an output schema that none satisfies."""
    definition = {**ORDER_TOOL, "outputSchema": {"type": "object", "required": ["order_id"]}}
    with ScriptedServer([definition]) as scripted, MCP(scripted.url, retries=2) as server:

        def call_tool(result):
            scripted.result = result
            scripted.calls.clear()
            converted = execute_call(server, "create_order")
            assert len(scripted.calls) == 1
            return converted

        yield call_tool


@pytest.mark.parametrize(
    ("texts", "structured_content", "expected"),
    [
        (["Created."], None, "Created."),
        (["Found 1 order."], {"orders": ["A7"]}, 'Found 1 order.\n{"orders":["A7"]}'),
        (['{"a": 1}'], {"a": 1, "b": 2}, '{"a": 1}\n{"a":1,"b":2}'),
        (["7"], {"count": 7}, '7\n{"count":7}'),
        (['{\n  "b": 2, "a": 1}'], {"a": 1, "b": 2}, '{\n  "b": 2, "a": 1}'),
        (["Summary.", '{"a": 1}'], {"a": 1}, 'Summary.\n{"a": 1}'),
        (["Created."], {"result": "Created."}, "Created."),
        (["7"], {"result": 7}, "7"),
        (["A", '{"b": 1}'], {"result": ["A", {"b": 1}]}, 'A\n{"b": 1}'),
        ([], {"result": []}, '{"result":[]}'),
        ([], {}, "{}"),
        (["Created."], {}, "Created."),
    ],
)
def test_structured_content_is_appended_unless_the_text_repeats_it(get_result, texts, structured_content, expected):
    blocks = [create_text_block(text) for text in texts]
    result = get_result({"content": blocks, "structuredContent": structured_content})
    assert not result.is_error
    assert result.text == expected
    assert result.value == (expected if structured_content is None else structured_content)


def test_structured_content_does_not_repeat_the_data_of_an_image(get_result):
    result = get_result({"content": [IMAGE_BLOCK], "structuredContent": {"width": 1, "png": IMAGE_BLOCK["data"]}})
    assert len(result.media) == 1
    assert '"width":1' in result.text
    assert IMAGE_BLOCK["data"] not in result.text


@pytest.mark.parametrize(
    ("block", "expected"),
    [
        ({"type": "audio", "mimeType": "audio/wav", "data": "UklGRg=="}, "4 bytes of audio/wav"),
        ({"type": "resource", "resource": {"uri": "note://1", "text": "a note"}}, "a note"),
        ({"type": "resource", "resource": {"uri": "n://3", "mimeType": "text/csv", "blob": "Y2Fm6Q=="}}, "text/csv"),
        ({"type": "resource_link", "name": "report", "uri": "note://2"}, "Resource report: note://2"),
        ({"type": "image", "mimeType": "image/png", "data": "A"}, "not valid base64"),
        ({"type": "image", "mimeType": "image/png", "data": ""}, "0 bytes of image/png"),
        ({"type": "table", "rows": [[1]]}, '"rows":[[1]]'),
        (7, "7"),
    ],
)
def test_unsupported_block_is_described_and_the_call_succeeds(get_result, block, expected):
    result = get_result({"content": [create_text_block("Created."), block]})
    assert not result.is_error
    assert not result.media
    assert result.text.startswith("Created.\n")
    assert expected in result.text


def test_result_without_content_blocks_succeeds(get_result):
    assert get_result({"structuredContent": {"a": 1}}).text == '{"a":1}'
    assert not get_result({"content": []}).is_error


def test_compressed_response_is_decoded(get_result):
    def create_response(request):
        body = b'{"jsonrpc":"2.0","id":%d,"result":{"content":[{"type":"text","text":"Created."}]}}' % request["id"]
        return RawResponse(200, gzip.compress(body), headers={"content-encoding": "gzip"})

    assert get_result(create_response).text == "Created."


def test_sdk_server_result_is_not_duplicated():
    sdk_server = MCPServer("shop")

    @sdk_server.tool()
    def list_orders() -> list[str]:
        return ["A7", "B8"]

    with MCP(sdk_server) as server:
        assert execute_call(server, "list_orders").text == "A7\nB8"


def get_large_result(transport, size):
    if transport == "stdio":
        with create_odd_server() as server:
            result = execute_call(server, "get_text", n=size)
            assert execute_call(server, "get_text", n=1).text == "x"
            return result
    content = [create_text_block("x" * size)]
    with (
        ScriptedServer(result={"content": content}, streams=transport == "sse") as scripted,
        MCP(scripted.url) as server,
    ):
        return execute_call(server, "create_order")


@pytest.mark.parametrize("size", [2 * 2**20, pytest.param(SIZE_LIMIT - 1000, marks=pytest.mark.full)])
@pytest.mark.parametrize("transport", ["stdio", "json", "sse"])
def test_result_below_the_size_limit_is_received(transport, size):
    result = get_large_result(transport, size)
    assert not result.is_error
    assert len(result.value) == size


@pytest.mark.full
@pytest.mark.parametrize("transport", ["stdio", "json", "sse"])
def test_result_above_the_size_limit_may_have_run(transport):
    text = get_large_result(transport, SIZE_LIMIT + 1).text
    assert "may have run" in text
    assert "limit" in text
