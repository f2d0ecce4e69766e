"""Mutated input raises toolwire's own errors and no others. `make fuzz` runs each target for minutes."""

import copy
import faulthandler
import itertools
import json
import os
import random
import time
from contextlib import contextmanager, suppress
from pathlib import Path
lazy import resource

import pytest
import urllib3

from support.grid import DIALECTS
from support.wire import PNG, create_chat_call, create_chat_chunk, create_sse_response
from toolwire import Conversation, Image, Model, Runner, Tool, Toolbox, ToolCall, ToolwireError
from toolwire.testing import Call, Raw, Simulator, Turn

FUZZ_SECONDS = float(os.environ.get("TOOLWIRE_FUZZ_SECONDS", 0))
INPUT_TIMEOUT_SECONDS = 20
MEMORY_LIMIT_BYTES = 2**31
TURN = Turn("서울 날씨", [Call("act", {"a": [1]}), Call("act", "")], thinking="Hm.", server_tool=True, commentary="So.")
EDGE_SCALARS = [None, True, 0, -1, 1.5, 10**400, float("inf"), "", "\ud83d", "#", "text", "object"]
EDGE_VALUES = [*EDGE_SCALARS, [], [[]], [None], {}, {"": {}}]
EDGE_BYTES = [b"", b"\n", b"\r", b"\xff", b'"', b"[" * 5000, b"\\ud800"]
SCHEMA = {
    "type": "object",
    "properties": {
        "a": {"type": "array", "items": {"$ref": "#/$defs/N", "description": "d"}, "minItems": 1},
        "b c": {"type": ["string", "null"], "enum": ["x", None], "default": "x", "pattern": "^x"},
        "d": {"oneOf": [{"type": "integer"}, {"allOf": [{"const": 1}]}], "format": "email"},
    },
    "anyOf": [{"required": ["a"]}, {"properties": {"e": {"type": "object", "additionalProperties": False}}}],
    "required": ["a"],
    "$defs": {"N": {"type": "object", "properties": {"next": {"$ref": "#/$defs/N"}}}},
}
MODEL_SPECS = [
    "anthropic",
    "openai",
    "openai-chat",
    "openai-functions:m",
    "mistral",
    "gemini",
    "google",
    "bedrock-converse",
]
MODELS = {spec.partition(":")[0]: Model(spec) for spec in MODEL_SPECS}


@Tool
def act(a: list[int] = ()) -> object:
    return ["Seen.", Image(PNG)]


@contextmanager
def limit_resources():
    """Limit memory in the long version only, because the quick one shares its process with other tests."""
    if not FUZZ_SECONDS:
        yield
        return
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_LIMIT_BYTES, resource.RLIM_INFINITY))
    try:
        yield
    finally:
        faulthandler.cancel_dump_traceback_later()


def fuzz_target(check_input, quick_input_count):
    """Call `check_input` with seeded generators. It returns whether toolwire accepted the input."""
    deadline = time.monotonic() + FUZZ_SECONDS
    accepted_count = 0
    with limit_resources():
        for seed in itertools.count():
            if time.monotonic() > deadline if FUZZ_SECONDS else seed >= quick_input_count:
                break
            if FUZZ_SECONDS:
                faulthandler.dump_traceback_later(INPUT_TIMEOUT_SECONDS, exit=True)
            try:
                accepted_count += check_input(random.Random(seed))
            except Exception as error:
                error.add_note(f"seed={seed}")
                raise
    print(f"{seed} inputs, {accepted_count} accepted")
    # A target that rejects or accepts every input does not test both paths.
    assert 0 < accepted_count < seed


def iterate_locations(value):
    """Yield the container and the key of every nested value."""
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from iterate_locations(value[key])


def mutate_json(value, rng):
    value = copy.deepcopy(value)
    for _ in range(rng.choice([1, 1, 2, 4])):
        if not (locations := list(iterate_locations(value))):
            break
        target, target_key = rng.choice(locations)
        source, source_key = rng.choice(locations)
        action = rng.random()
        if action < 0.2:
            del target[target_key]
        elif action < 0.3 and isinstance(target, dict):
            target[str(source_key)] = copy.deepcopy(source[source_key])
        else:
            target[target_key] = copy.deepcopy(rng.choice(EDGE_VALUES) if action < 0.75 else source[source_key])
    return value


def mutate_bytes(data, rng):
    start = rng.randrange(len(data) + 1)
    return data[:start] + rng.choice(EDGE_BYTES) + data[start + rng.choice([0, 1, 40]) :]


def record_response(provider, is_streaming):
    with Simulator([TURN], check=False) as simulator:
        path = {"anthropic": "/v1/messages", "openai": "/responses"}.get(provider, "/chat/completions")
        body = {**simulator.model(provider).encode("Go.", [act]), "stream": is_streaming}
        return urllib3.request("POST", simulator.base_url(provider) + path, json=body).data


def record_events(provider):
    lines = record_response(provider, is_streaming=True).splitlines()
    return [json.loads(line.removeprefix(b"data: ")) for line in lines if line.startswith(b"data: {")]


def assert_saves_and_encodes(conversation):
    loaded = Conversation.from_json(conversation.to_json())
    assert loaded == conversation
    for model in MODELS.values():
        with suppress(ToolwireError):
            model.encode(loaded, [act])


def check_loader(load_conversation):
    try:
        conversation = load_conversation()
    except ToolwireError:
        return False
    assert_saves_and_encodes(conversation)
    return True


def test_stream_parsing(simulator):
    streams = {provider: record_events(provider) for provider in DIALECTS}
    details = [{"type": "reasoning.text", "index": 0, "text": "a"}]
    thinking = [{"type": "thinking", "thinking": [{"type": "text", "text": "a"}]}, {"type": "text", "text": "b"}]
    streams["mistral"] = [
        create_chat_chunk(reasoning_details=details, content=thinking),
        create_chat_chunk("stop", tool_calls=[create_chat_call("act", "{}")]),
    ]
    runners = {provider: Runner(simulator.model(provider, retries=0), [act], max_rounds=1) for provider in streams}

    def check_input(rng):
        provider = rng.choice(list(streams))
        data = create_sse_response(*map(json.dumps, mutate_json(streams[provider], rng))).body.encode()
        simulator.script = [Raw(mutate_bytes(data, rng) if rng.random() < 0.3 else data)]
        conversation = Conversation("Go.")
        with suppress(ToolwireError), runners[provider].stream(None, conversation) as events:
            for event in events:
                assert isinstance(getattr(event, "text", ""), str)
        assert_saves_and_encodes(conversation)
        simulator.requests.clear()
        return len(conversation.messages) > 1

    fuzz_target(check_input, 600)


def test_response_decoding():
    responses = {provider: json.loads(record_response(provider, is_streaming=False)) for provider in DIALECTS}

    def check_input(rng):
        provider = rng.choice(list(responses))
        conversation = Conversation("Go.")
        with suppress(ToolwireError):
            conversation.add(MODELS[provider].decode(mutate_json(responses[provider], rng), [act]))
        assert_saves_and_encodes(conversation)
        return len(conversation.messages) > 1

    fuzz_target(check_input, 1500)


def test_schema_normalization():
    def check_input(rng):
        schema = mutate_json(SCHEMA, rng)
        if rng.random() < 0.3:
            schema["$schema"] = f"http://json-schema.org/draft-0{rng.choice('47')}/schema#"
        definition = {"name": "act", "parameters": schema}
        try:
            schema_tool = Tool.from_schema(definition, lambda **arguments: arguments, strict=rng.random() < 0.5)
        except ToolwireError:
            return False
        for provider in ("anthropic", "openai"):
            MODELS[provider].encode("Go.", [schema_tool])
        with suppress(ToolwireError):
            call = ToolCall("c", "act", mutate_json({"a": '[{"next": null}]', "b c": "X", "d": 1.0}, rng))
            exception = Toolbox([schema_tool]).execute(call).exception
            assert type(exception).__name__ in ("NoneType", "InvalidArgumentsError")
        return True

    fuzz_target(check_input, 1500)


def test_from_json():
    saved = json.loads((Path(__file__).parents[1] / "formats" / "conversation-1.json").read_bytes())
    del saved["messages"][0]["parts"][2:]  # Content that only one provider accepts would end each encoding early.

    def check_input(rng):
        data = json.dumps(mutate_json(saved, rng)).encode()
        return check_loader(lambda: Conversation.from_json(mutate_bytes(data, rng) if rng.random() < 0.2 else data))

    fuzz_target(check_input, 1500)


@pytest.mark.parametrize("provider", ["anthropic", "openai", "openai-chat", "google", "bedrock-converse"])
def test_from_wire(simulator, provider):
    simulator.play(TURN, "Done.")
    Runner(simulator.model(provider), [act], system="S").run(["Go.", Image(PNG)])
    body = {key: value for key, value in simulator.requests[-1].body.items() if key not in ("tools", "toolConfig")}
    fuzz_target(lambda rng: check_loader(lambda: Conversation.from_wire(mutate_json(body, rng), provider)), 500)
