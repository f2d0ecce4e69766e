"""Show the shop conversation: on the models named as arguments, on TOOLWIRE_MODEL, or else on the simulator."""

import os
import sys

from shop import QUESTION, Shop, prompt_for_approval

from toolwire import Model, Reply, Runner, ToolCall, ToolResult, ToolwireError
from toolwire.testing import Call, Simulator

DIALECT_TITLES = {
    "anthropic": "Messages",
    "openai": "Responses",
    "openai-chat": "Chat Completions",
    "openai-functions": "legacy functions",
    "google": "Gemini generateContent",
    "google-vertex": "Gemini generateContent on Vertex AI",
    "bedrock-converse": "Bedrock Converse",
}
FOLLOW_UP = "첫 번째 제품을 me@example.com으로 보내줘"
SCRIPTED_REPLIES = [
    Call("search_database", {"query": "블루투스 이어폰", "category": "전자", "max_price": 50000}),
    "블루투스 이어폰 라이트(29,000원)와 플러스(49,000원)를 추천합니다.",
    Call("send_email", {"to": "me@example.com", "subject": "이어폰 추천", "body": "블루투스 이어폰 라이트, 29,000원"}),
    "메일을 보냈습니다.",
]


def show_conversation(title, model, approve):
    print(f"\n== {title}")
    runner = Runner(model, Shop().tools, approve=approve)
    conversation = None
    for prompt in (QUESTION, FOLLOW_UP):
        print("user    ", prompt)
        with runner.stream(prompt, conversation) as events:
            for event in events:
                match event:  # `repr` escapes terminal control sequences in a model's text.
                    case ToolCall():
                        print("call    ", repr(event.name), event.arguments)
                    case ToolResult():
                        print("error   " if event.is_error else "result  ", repr(event.text))
                    case Reply() if event.text:
                        print("model   ", repr(event.text))
        conversation = events.conversation


def approve_automatically(call):
    print("approved", call.name, "(the outbox is a table in memory)")
    return True


def main():
    approve = prompt_for_approval if sys.stdin.isatty() else approve_automatically
    if sys.argv[1:] or os.environ.get("TOOLWIRE_MODEL", "").strip():
        for model in [Model(spec) for spec in sys.argv[1:]] or [Model()]:
            show_conversation(model.spec, model, approve)
        return
    print("TOOLWIRE_MODEL is not set, so this uses the SIMULATOR: the replies are scripted, and no model is called.")
    print("The requests, the validation and the tools are real.")
    for provider, dialect_title in DIALECT_TITLES.items():
        with Simulator(SCRIPTED_REPLIES) as simulator:
            show_conversation(
                f"{provider} ({dialect_title}), simulated", simulator.model(provider), approve_automatically
            )


if __name__ == "__main__":
    try:
        main()
    except ToolwireError as error:
        sys.exit(f"{type(error).__name__}: {error}")
