"""The weather example as a manual loop that logs each call."""

from weather import get_weather

from toolwire import Conversation, Model, Toolbox

tools = Toolbox([get_weather])
model = Model()
conversation = Conversation("서울 날씨 어때?")
while (reply := model.send(conversation, tools)).calls:
    for call in reply.calls:
        result = tools.execute(call)
        print(f"{call.name}({call.arguments}) -> {result.text}")
        conversation.add(result)
print(reply.text)
