"""Running code without a model, and a small shop whose tools record their effects."""

from toolwire import CodeMode, Conversation, Toolbox, ToolCall, ToolsetContext, tool
from toolwire.testing import Call


def execute_code(code, *tools, type_check=False, **options):
    """Return the result of one `run_code` call. The type checker is off by default, because it is the slowest step."""
    code_mode = CodeMode(tools, type_check=type_check, **options)
    return Toolbox(code_mode).execute(ToolCall("call_0", "run_code", {"code": code}))


def call_code(code):
    return Call("run_code", {"code": code})


def get_description(code_mode, context=None):
    return code_mode.list_tools(ToolsetContext(Conversation(), context))[0].description


class Shop:
    def __init__(self):
        self.effects = []

    def get_order(self, order_id: int) -> dict[str, int]:
        """Look up an order."""
        self.effects.append(("get_order", order_id))
        return {"id": order_id, "total": order_id * 10}

    @tool(approval=True)
    def refund(self, order_id: int, amount: int) -> str:
        """Refund an order."""
        self.effects.append(("refund", order_id, amount))
        return f"refunded {amount}"

    def create_code_mode(self, *tools, **options):
        return CodeMode([self.get_order, self.refund, *tools], **{"type_check": False, **options})
