"""The application behind tests/formats/0.1.0. It must run on release 0.1.0, which wrote those files, and today."""

from decimal import Decimal
from threading import Event
from typing import Annotated

from pydantic import AfterValidator

from toolwire import Approve, Context, Deny, File, Image, Runner, Tool, tool
from toolwire.hooks import BeforeCall, BeforeRequest

PNG = b"\x89PNG\r\n\x1a\n" + bytes(8)
PDF = b"%PDF-1.4"
DISCOUNT_LIMIT = 30
# By conversation id.
APPLIED_DECISIONS = {
    "approved": True,
    "denied": Deny("The order is too old."),
    "edited": Approve(arguments={"order": "A7", "amount": 25}),
}
RESTART_DEFINITION = {
    "name": "restart",
    "input_schema": {
        "type": "object",
        "properties": {"hosts": {"type": "array", "items": {"type": "string"}}, "delay": {"default": 5}},
        "required": ["hosts"],
    },
}


class ReleasedApp:
    """Tools that append their name and arguments to `effects`. Refunds above `refund_threshold` need approval."""

    def __init__(self):
        self.effects = []
        self.refund_threshold = 20
        self.handle_idempotency_key = lambda key: None
        self.export_event = Event()

    def create_runner(self, model, store=None):
        tools = [
            tool(self.deploy, approval=True),
            tool(self.transfer, approval=True),
            tool(self.discount, approval=True),
            tool(self.refund, approval=lambda call: call.arguments["amount"] > self.refund_threshold),
            Tool.from_schema(RESTART_DEFINITION, self.restart, approval=True),
            tool(self.charge),
            tool(self.charge, name="charge_idempotent", idempotent=True),
            tool(self.export, timeout=0.05),
            tool(self.get_photo),
            tool(self.delete_account),
        ]
        return Runner(model, tools, store=store, hooks=[self.apply_policy])

    def apply_policy(self, moment):
        match moment:
            case BeforeRequest():
                moment.tools = [offered for offered in moment.tools if offered.name != "delete_account"]
            case BeforeCall(call=call) if call.name == "discount" and call.arguments["percent"] > DISCOUNT_LIMIT:
                moment.rewrite({**call.arguments, "percent": DISCOUNT_LIMIT})

    def record_effect(self, *effect):
        self.effects.append(effect)
        return f"{effect[0]} succeeded"

    def deploy(self, service: str, environment: str = "production") -> str:
        return self.record_effect("deploy", service, environment)

    def transfer(self, account: Annotated[str, AfterValidator(str.upper)], amount: Decimal) -> str:
        return self.record_effect("transfer", account, amount)

    def discount(self, percent: int, code: str = "WINTER") -> str:
        return self.record_effect("discount", percent, code)

    def refund(self, order: str, amount: int, currency: str = "EUR") -> str:
        return self.record_effect("refund", order, amount, currency)

    def restart(self, hosts, delay):
        return self.record_effect("restart", hosts, delay)

    def charge(self, context: Context, amount: int, currency: str = "EUR") -> str:
        self.handle_idempotency_key(context.idempotency_key)
        return self.record_effect("charge", amount, currency)

    def export(self) -> str:
        self.export_event.wait()
        return self.record_effect("export")

    def get_photo(self) -> list[str | Image | File]:
        self.record_effect("get_photo")
        return ["Front view.", Image(PNG), File(PDF, "application/pdf", name="manual.pdf")]

    def delete_account(self) -> str:
        return self.record_effect("delete_account")
