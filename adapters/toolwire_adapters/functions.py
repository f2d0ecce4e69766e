"""The legacy `functions` format of Chat Completions: one call in a turn, without an id."""

from toolwire.adapter import Exchange, Json, Quirks, Request, ToolSpec, UnsendableError, VendorTools
from toolwire_adapters.chat import Chat, encode_assistant_message, encode_function_call
from toolwire_adapters.fields import format_result_text


class Functions(Chat):
    """The legacy functions dialect."""

    vendor_tools = VendorTools()

    def encode_tool(self, tool: ToolSpec) -> Json:
        return dict(super().encode_tool(tool)["function"])

    def encode_exchange(self, exchange: Exchange, quirks: Quirks) -> list[Json]:
        if not exchange.results:
            return super().encode_exchange(exchange, quirks)
        messages: list[Json] = []
        # Another provider's parallel calls become consecutive turns. The first turn has the reply's text.
        for call, result in exchange.results:
            message = encode_assistant_message([] if messages else exchange.parts, quirks)
            messages.append({**message, "function_call": encode_function_call(call)})
            messages.append({"role": "function", "name": call.name, "content": format_result_text(result)})
        return messages

    def encode_offer(self, request: Request) -> Json:
        if not request.tools:
            return {}
        fields: Json = {"functions": request.tools}
        if request.choice == "none":
            fields["function_call"] = "none"
        elif request.choice == "required":
            if not request.forced and len(request.tools) > 1:
                raise UnsendableError(
                    f'The legacy functions format has no tool_choice="required", and {len(request.tools)} tools are '
                    "offered. Pass one Tool as tool_choice."
                )
            fields["function_call"] = {"name": request.forced or request.tools[0]["name"]}
        return fields


DIALECT: Functions = Functions()
