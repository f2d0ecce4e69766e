"""The linter: positive and negative cases of each rule, in several languages."""

import random
import re
import subprocess
import sys
from collections import Counter, defaultdict
from pathlib import Path
from typing import Literal
from unittest.mock import Mock

import pytest
from pydantic import BaseModel

from support.data import load_data
from toolwire import CodeExecution, ConfigError, Toolbox, WebSearch, tool
from toolwire.lint import RULES, _similarity, estimate_tokens, lint

ROOT = Path(__file__).parents[2]
LINT_DOCS = (ROOT / "docs/lint.md").read_text(encoding="utf-8")
DESCRIPTION = "Get one product. Use it when the user gives a product's id."
STRING_SCHEMA = {"type": "string", "description": "Words to look for."}

# The name, parameter and description of a vague tool, then of a clear one. No word list covers Finnish, Thai or Hindi.
LANGUAGES = {
    "en": ("do_thing", "data", "does various things", "get_product_by_id", "product_id", DESCRIPTION),
    "ko": (
        "작업_수행",
        "데이터",
        "여러 가지 작업을 수행합니다",
        "상품_조회",
        "상품_번호",
        "상품 번호로 상품을 조회한다. 번호를 알 때 쓴다.",
    ),
    "ja": (
        "何かする",
        "データ",
        "いろいろな処理をします",
        "商品取得",
        "商品番号",
        "商品を取得する。商品番号が分かる時に使う。",
    ),
    "zh": ("做事", "数据", "执行各种操作", "查询商品", "商品编号", "查询商品。已知编号时使用。"),
    "de": (
        "mach_etwas",
        "daten",
        "macht verschiedene Dinge",
        "hole_produkt",
        "nummer",
        "Holt ein Produkt, wenn seine Nummer bekannt ist.",
    ),
    "fi": (
        "tee_juttu",
        "tiedot",
        "tekee kaikenlaista",
        "hae_tuote",
        "numero",
        "Hakee tuotteen. Käytä, kun numero on tiedossa.",
    ),
    "th": ("ทำงาน", "ข้อมูล", "ทำสิ่งต่างๆ", "ดูสินค้า", "รหัส", "ดึงข้อมูลสินค้า ใช้เมื่อผู้ใช้ระบุรหัสสินค้า"),
    "hi": ("काम_करो", "डेटा", "कई काम करता है", "उत्पाद_लाओ", "संख्या", "उत्पाद लाता है। संख्या पता होने पर इसका उपयोग करें।"),
}


def create_definition(name="get_product", description=DESCRIPTION, required=(), root=None, **properties):
    schema = {"type": "object", "properties": properties, "required": list(required), **(root or {})}
    return {"name": name, "description": description, "parameters": schema}


def get_severities(*tools, **options):
    return {finding.code: finding.severity for finding in lint(tools, **options)}


def get_failing_codes(*tools):
    return {code for code, severity in get_severities(*tools).items() if severity != "info"}


def get_locations(code, *tools, **options):
    return [finding.place for finding in lint(tools, **options) if finding.code == code]


@pytest.mark.parametrize("language", LANGUAGES)
@pytest.mark.parametrize("has_description", [False, True])
def test_findings_are_the_same_in_every_language(language, has_description):
    vague_name, vague_parameter, vague_description, clear_name, key, clear_description = LANGUAGES[language]
    description_field = {"description": key} if has_description else {}
    assert get_failing_codes(
        create_definition(vague_name, vague_description, [vague_parameter], **{vague_parameter: description_field})
    ) >= {"thin-description", "catch-all-parameter"}
    assert not get_failing_codes(
        create_definition(clear_name, clear_description, [key], **{key: {"type": "integer", **description_field}})
    )


def test_plain_functions_are_linted():
    def do_thing(data: object):
        """does various things"""

    def get_product_by_id(product_id: int):
        """Get one product. Use it when the user gives a product's id."""

    assert get_failing_codes(do_thing) == {"vague-name", "thin-description", "catch-all-parameter"}
    assert get_severities(get_product_by_id) == {"undescribed-parameter": "info"}
    assert lint(Toolbox([do_thing])) == lint([do_thing])


@pytest.mark.parametrize("language", ["en", "ko", "ja", "zh", "de"])
def test_filler_fails_as_a_name_and_as_a_description(language):
    vague_name, _, vague_description, clear_name, _, clear_description = LANGUAGES[language]
    assert get_failing_codes(create_definition(vague_name, vague_description)) == {"vague-name", "thin-description"}
    assert get_failing_codes(create_definition(clear_name, vague_description)) == {"thin-description"}
    assert get_severities(create_definition(vague_name, clear_description))["vague-name"] == "info"


@pytest.mark.parametrize(
    ("name", "description", "expected"),
    [
        ("wheat", " ", {"missing-description": "error"}),
        ("wheat", "Fetch wheat", {"thin-description": "warning"}),
        ("상품_조회", "상품 조회", {"thin-description": "warning"}),
        ("git_checkout", "Switches branches", {"thin-description": "info"}),
        ("f", DESCRIPTION, {"vague-name": "info"}),
        ("run_query", DESCRIPTION, {}),
    ],
)
def test_name_and_description_severities(name, description, expected):
    assert get_severities(create_definition(name, description), ignore=["provider-change"]) == expected


def test_every_definition_format_has_the_same_findings():
    bare_definition = create_definition(data={})
    shared_fields = {"name": bare_definition["name"], "description": DESCRIPTION}
    formats = [{"type": "function", "function": bare_definition}, {"type": "function", **bare_definition}]
    formats += [{**shared_fields, key: bare_definition["parameters"]} for key in ("input_schema", "inputSchema")]
    assert get_failing_codes(bare_definition) == {"catch-all-parameter"}
    for definition in formats:
        assert lint([definition]) == lint([bare_definition])


@pytest.mark.parametrize(
    ("invalid_item", "name"),
    [
        (None, "#1"),
        ({"description": DESCRIPTION}, "#1"),
        (create_definition(name=7), "#1"),
        (create_definition(description=["text"]), "get_product"),
        (create_definition(key={"type": "text"}), "get_product"),
        ({"function": create_definition(key={"$ref": "#/nowhere"})}, "get_product"),
        (lambda: 0, "<lambda>"),
    ],
)
def test_invalid_definition_is_a_finding_and_later_tools_are_checked(invalid_item, name):
    findings = [
        (finding.code, finding.severity, finding.tool)
        for finding in lint([invalid_item, create_definition("later", "")])
    ]
    assert findings == [("invalid-definition", "error", name), ("missing-description", "error", "later")]


def test_duplicate_name_is_an_error():
    assert get_severities(create_definition(), create_definition()) == {"duplicate-name": "error"}


@pytest.mark.parametrize(
    ("schema", "expected"),
    [
        ({"default": 1}, {"untyped-parameter": "warning", "undescribed-parameter": "info"}),
        (True, {"untyped-parameter": "warning"}),
        ({"description": "Any value to store."}, {"untyped-parameter": "info"}),
        ({"type": "object", "description": "Labels."}, {"loose-structure": "info"}),
        ({"type": "array", "items": {}, "description": "Labels."}, {"loose-structure": "info"}),
        ({"type": "object", "additionalProperties": {"type": "string"}, "description": "Labels."}, {}),
        ({"anyOf": [{"type": "integer"}, {"type": "null"}], "description": "How many."}, {}),
        ({"enum": [1, 2], "description": "How many."}, {}),
        (False, {}),
    ],
)
def test_parameter_type_severities(schema, expected):
    assert get_severities(create_definition(query=STRING_SCHEMA, other=schema)) == expected


def test_missing_annotation_and_bare_kwargs_are_warnings():
    def find_product(query: str, limit):
        """Find products. Use it when the user looks for one.

        Args:
            limit: How many.
        """

    def save_product(**fields):
        """Save a product. Use it when the user has filled in the form."""

    assert get_failing_codes(find_product) == {"untyped-parameter"}
    assert get_failing_codes(save_product) == {"catch-all-parameter"}


class Part(BaseModel):
    label: str
    parts: list[Part] = []


def test_nested_and_recursive_parameters_are_reported_once():
    def build(parts: list[Part] | None, replacement: Part):
        pass

    assert get_locations("undescribed-parameter", build) == [
        "build.parts",
        "build.replacement",
        "build.replacement.label",
        "build.replacement.parts",
    ]


@pytest.mark.parametrize(
    ("schema", "is_closed"),
    [
        ("Order: 'asc' or 'desc'", True),
        ("The priority (high, medium, or low)", True),
        ("정렬 순서: '오름차순' 또는 '내림차순'", True),
        ("色は「赤」、「青」、「緑」のいずれか", True),
        ("等级：高、中、低", True),
        ("Reihenfolge: 'auf' oder 'ab'", True),
        ({"pattern": "^(asc|desc)$"}, True),
        ({"description": "Order: 'asc' or 'desc'", "enum": ["asc", "desc"]}, False),
        ("A city, such as 'Oslo', 'Rome' or 'Bern'", False),
        ("도시 이름 (예: '서울', '부산')", False),
        ("都市名。「東京」、「大阪」、「京都」など", False),
        ("Stadt, z. B. 'Bonn' oder 'Köln'", False),
        ("Bounds (lat1,lon1,lat2,lon2)", False),
        ("Required for 'add', 'edit' and 'reply'", False),
    ],
)
def test_closed_value_list_should_be_an_enum(schema, is_closed):
    schema = {"type": "string", **({"description": schema} if isinstance(schema, str) else schema)}
    assert (
        "should-be-enum" in get_failing_codes(create_definition(value=schema, kind={"enum": ["add", "edit", "reply"]}))
    ) == is_closed


@pytest.mark.parametrize("name", ["startDate", "출발_날짜", "日付", "datum"])
def test_formatted_string_requires_an_example(name):
    assert "missing-example" in get_severities(create_definition(**{name: STRING_SCHEMA}))
    for example_field in ({"description": "2024-05-01"}, {"examples": ["2024-05-01"]}, {"format": "date"}):
        assert "missing-example" not in get_severities(create_definition(**{name: STRING_SCHEMA | example_field}))


def test_pattern_requires_an_example_except_for_an_id():
    pattern_schema = STRING_SCHEMA | {"pattern": "^[A-Z]+$"}
    assert get_locations(
        "missing-example", create_definition(sku=pattern_schema, userId=pattern_schema, note=STRING_SCHEMA)
    ) == ["get_product.sku"]


@pytest.mark.parametrize(("first_mode", "other"), [("create", "delete"), ("생성", "삭제")])
def test_mode_parameter_is_detected(first_mode, other):
    kind = {"enum": [first_mode, other]}
    first, second = ({"type": "string", "description": f"kind = {value}"} for value in (first_mode, other))
    union = {"oneOf": [{"properties": {"kind": {"const": value}}} for value in (first_mode, other)]}
    assert "mode-parameter" in get_severities(
        create_definition(required=["kind"], kind=kind, title=first, reason=second)
    )
    assert "mode-parameter" in get_severities(create_definition(required=["kind"], root=union))
    assert "mode-parameter" in get_severities(create_definition(required=["action"], action=kind))
    assert "mode-parameter" not in get_severities(create_definition(required=["kind"], kind=kind, title=STRING_SCHEMA))


def test_at_most_six_parameters_may_be_required():
    properties = dict.fromkeys("abcdefg", STRING_SCHEMA)
    assert get_severities(create_definition(required="abcdefg", **properties)) == {"too-many-required": "warning"}
    assert not get_severities(create_definition(required="abcdef", **properties))


@pytest.mark.parametrize(
    ("names", "template", "substitutions", "are_similar"),
    [
        ("get_weather fetch_weather", "{} the current weather in a city of the world.", "Get Fetch", True),
        ("weather_a weather_b", "Report the weather in a city, with wind and rain {}.", "now ", True),
        ("날씨_조회 날씨_확인", "도시의 현재 날씨를 알려준다. 날씨를 물을 때 {}.", "쓴다 쓴다", True),
        ("天气 查天气", "返回城市的当前天气，用户询问天气时{}。", "使用 使用", True),
        ("start_vm stop_vm", "{} a virtual machine in the given zone of the project.", "Start Stop", False),
        ("start_vm stop_vm", "프로젝트의 지정한 영역에 있는 가상 머신 하나를 골라서 {}합니다.", "시작 중지", False),
        ("서버_시작 서버_중지", "프로젝트의 지정한 영역에 있는 서버 하나를 골라서 {}합니다.", "시작 중지", False),
        ("delete_event delete_events", "Delete the queued {} of a pipeline in the project.", "event events", False),
    ],
)
def test_similar_descriptions_are_detected(names, template, substitutions, are_similar):
    pair = [
        create_definition(name, template.format(word))
        for name, word in zip(names.split(), substitutions.split(" "), strict=True)
    ]
    assert get_locations("near-twins", *pair) == (names.split()[1:] if are_similar else [])


def test_similarity_comparisons_are_linear_in_the_tool_count(monkeypatch):
    compare = Mock(wraps=_similarity._are_indistinguishable)
    monkeypatch.setattr(_similarity, "_are_indistinguishable", compare)
    rng = random.Random(0)
    vocabulary = [f"w{first}{second}" for first in "abcdefgh" for second in "abcdefgh"]
    tools = [create_definition(f"job_{index}", " ".join(rng.sample(vocabulary, 12))) for index in range(600)]
    assert get_locations("near-twins", *tools, create_definition("copy", tools[0]["description"])) == ["copy"]
    assert 0 < compare.call_count < 60 * len(tools)


def test_provider_changes_name_the_affected_providers():
    (name_finding,) = lint([create_definition("상품 찾기")])
    (key_finding,) = lint([create_definition(검색어=STRING_SCHEMA)])
    assert name_finding.code == "provider-change"
    assert name_finding.message.startswith("On every provider: ")
    assert "anthropic" in key_finding.message
    assert "openai" not in key_finding.message
    assert "검색어" in key_finding.message


def test_native_gemini_and_converse_rules_are_checked():
    (name_finding,) = lint([create_definition("3d_render")])
    (key_finding,) = lint([create_definition(검색어=STRING_SCHEMA)])
    assert "google, google-vertex" in name_finding.message
    assert "bedrock-converse" in key_finding.message


def test_request_wide_limits_are_reported():
    def pick(size: Literal["s", "m"]):
        pass

    tools = [tool(pick, name=f"pick_{index}", strict=True) for index in range(129)]
    change_counts = Counter(finding.tool for finding in lint(tools) if finding.code == "provider-change")
    assert change_counts["pick_128"] > change_counts["pick_0"]  # The quota of strict tools is exhausted.
    assert get_locations("too-many-tools", *tools) == ["pick_128"]
    assert not get_locations("too-many-tools", *tools[:128])


def test_search_is_suggested_for_many_tools_that_cost_many_tokens():
    def create_tools(count, word_count):
        return [tool(lambda: None, name=f"pick_{index}", description="word " * word_count) for index in range(count)]

    (finding,) = [finding for finding in lint(create_tools(31, 400)) if finding.code == "large-catalog"]
    assert finding.tool == "pick_30"
    assert finding.severity == "info"
    assert "ToolSearch" in finding.fix
    assert not get_locations("large-catalog", *create_tools(30, 400))
    assert not get_locations("large-catalog", *create_tools(31, 10))


def test_token_cost_is_estimated():
    assert 25 < estimate_tokens(create_definition(query=STRING_SCHEMA)) < 60
    assert get_severities(create_definition(description="word " * 1000)) == {"token-cost": "info"}
    assert estimate_tokens(create_definition(description="날씨" * 50)) > 2 * estimate_tokens(
        create_definition(description="ab" * 50)
    )


@pytest.mark.parametrize(
    ("entry", "expected_locations"),
    [
        (" Undescribed Parameter ", []),
        ("undescribed-parameter:shop.find", ["shop.key"]),
        ("undescribed-parameter: shop", ["shop.find.filter", "shop.find.filter.size"]),
        ("undescribed-parameter:shop.find.filter", ["shop.key"]),
        ("undescribed-parameter:shop.find.filter.size", ["shop.find.filter", "shop.key"]),
        ("vague-name", ["shop.find.filter", "shop.find.filter.size", "shop.key"]),
    ],
)
def test_ignore_suppresses_findings(entry, expected_locations):
    number = {"type": "integer"}
    tools = (
        create_definition("shop.find", filter={"properties": {"size": number}}),
        create_definition("shop", key=number),
    )
    assert get_locations("undescribed-parameter", *tools, ignore=[entry]) == expected_locations


def test_invalid_arguments_raise_config_error():
    with pytest.raises(ConfigError, match=r"'vague'.*vague-name"):
        lint([], ignore=["vague:tool"])
    with pytest.raises(ConfigError, match="must be a list"):
        lint(create_definition())


def test_example_tools_have_no_warnings(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    import briefing
    import flaky
    import shop
    import weather

    assert not get_failing_codes(briefing.get_weather, briefing.get_traffic, briefing.get_news)
    assert not get_failing_codes(weather.get_weather, flaky.get_exchange_rate, shop.SEARCH_DATABASE, shop.SEND_EMAIL)


@pytest.mark.parametrize(("code", "description"), RULES.items(), ids=list(RULES))
def test_docs_list_every_rule(code, description):
    assert re.search(rf"^\| `{code}` \|[^|]+\| {re.escape(description)} \|$", LINT_DOCS, re.MULTILINE)


def test_importing_toolwire_does_not_import_the_linter():
    code = "import sys, toolwire; assert 'toolwire.lint' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.full
def test_real_definitions_trigger_every_rule():
    definitions_by_source = defaultdict(list)
    for entry in load_data("schemas.jsonl.gz"):
        definitions_by_source[entry["source"]].append(
            {key: entry[key] for key in ("name", "description", "parameters")}
        )
    findings = [finding for tools in definitions_by_source.values() for finding in lint(tools)]
    counts = Counter(finding.code for finding in findings)
    assert counts.keys() == RULES.keys()
    assert counts["invalid-definition"] == 1
    assert sum(finding.severity == "warning" for finding in findings) < 200


def test_provider_tool_is_checked_only_for_a_duplicate_name():
    assert lint([WebSearch(), CodeExecution()]) == []
    assert [finding.code for finding in lint([WebSearch(), WebSearch()])] == ["duplicate-name"]
