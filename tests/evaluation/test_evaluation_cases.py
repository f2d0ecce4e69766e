"""Reading cases from files and from saved conversations."""

import json

import pytest
from evaluation_support import TOOLS, create_case

from toolwire import ConfigError, Conversation, Runner
from toolwire.evaluation import ExpectedCall, evaluate, load_cases
from toolwire.testing import Call, ScriptedModel

DOCUMENTS = [create_case("서울\u2028날씨?", city="서울"), {"prompt": "Hi", "expected_calls": [], "note": "ignored"}]
LINES = [json.dumps(document, ensure_ascii=False) for document in DOCUMENTS]


@pytest.mark.parametrize(
    "data",
    [
        "\n".join(LINES).encode(),
        "\r\n\r\n".join(LINES).encode("utf-8-sig"),
        b"\n".join(line.encode("utf-8-sig") for line in LINES),
        "\n".join(LINES).encode("utf-16"),
        json.dumps(DOCUMENTS, indent=2).encode(),
    ],
    ids=["plain", "windows", "concatenated", "utf-16", "array"],
)
def test_file_formats(data, tmp_path):
    (tmp_path / "cases.jsonl").write_bytes(data)
    cases = load_cases(tmp_path / "cases.jsonl")
    assert [case.text for case in cases] == ["서울\u2028날씨?", "Hi"]
    assert [case.expected_calls for case in cases] == [(ExpectedCall("get_weather", {"city": "서울"}),), ()]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (b'{"prompt": "Hi",}', "column 16: invalid JSON"),
        (b'{"prompt": "Hi",}', "Expected one JSON object on each line"),
        (b'{"prompt": "caf\xe9"}', "invalid UTF-8"),
        (b'"Hi"', "A case must be an object"),
        (b'{"prompt": "Hi"}', "'expected_calls' is missing"),
        (b'{"prompt": " ", "expected_calls": []}', "prompt is empty"),
        (b'{"prompt": "Hi", "expected_calls": null}', "expected_calls must be a list"),
        (b'{"prompt": "Hi", "expected_calls": [], "sytem": ""}', "Rename it to 'system'"),
        (b'{"prompt": "Hi", "prompt": "Ho", "expected_calls": []}', "'prompt' occurs twice"),
        (b'{"prompt": "Hi", "expected_calls": [{"name": "f", "name": "g"}]}', "'name' occurs twice"),
        (b'{"prompt": "Hi", "expected_calls": [{"name": "f", "args": {}}]}', "An expected call must be"),
        (b'{"prompt": "Hi", "expected_calls": [{"name": "f", "arguments": "{}"}]}', "arguments must be a JSON object"),
        (b"[" * 100_000, "invalid JSON"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_case_is_reported_with_its_line(line, message, tmp_path):
    (tmp_path / "cases.jsonl").write_bytes(LINES[0].encode() + b"\n\n" + line)
    with pytest.raises(ConfigError, match=f"cases.jsonl, line 3.*{message}"):
        load_cases(tmp_path / "cases.jsonl")


@pytest.mark.parametrize(
    ("cases", "message"), [([], "no cases"), ([create_case() | {"id": 7}] * 2, "Two cases have the id '7'")]
)
def test_invalid_case_list_is_rejected(cases, message):
    with pytest.raises(ConfigError, match=message):
        evaluate(cases, ScriptedModel(), TOOLS)


def test_saved_conversation_becomes_a_case_for_each_correct_reply(tmp_path):
    def get_weather(city: str) -> str:
        """Get the weather in a city."""
        return "clear"

    call = Call("get_weather", {"city": "Seoul"})
    runner = Runner(ScriptedModel([Call("get_weather", {}), call, "Clear."]), [get_weather])
    conversation = runner.run(conversation=Conversation("Weather?", system="Be brief.")).conversation
    (tmp_path / "chat.json").write_text(conversation.to_json())
    model = ScriptedModel([call, "It is clear."], spec="openai")

    report = evaluate(tmp_path, model, TOOLS, concurrency=1)

    assert [case.id for case in report.cases] == ["chat.json:1#3", "chat.json:1#5"]
    assert report.cases[0].expected_calls == (ExpectedCall("get_weather", {"city": "Seoul"}),)
    assert report.summaries[model.spec].passed.value == 1
    assert model.requests[1].system == "Be brief."
    assert model.requests[1].results[-1].text == "clear"
