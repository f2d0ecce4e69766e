"""The `approval` option of a server: patterns and predicates on the server's names."""

from collections.abc import Awaitable
from dataclasses import replace
from inspect import isawaitable

from toolwire._messages.calls import ToolCall
from toolwire._tools.definition import Tool
from toolwire._tools.options import ApprovalRule


def match_either_name(template: Tool, server_name: str) -> ApprovalRule:
    """Return a predicate that is true if that of `template` is, for a call's prefixed name or for `server_name`."""

    def requires_approval(call: ToolCall, context: object) -> bool | Awaitable[bool]:
        decision = template.requires_approval(call, context)
        if isawaitable(decision):
            return await_either_decision(decision, call, context)
        return decision or template.requires_approval(replace(call, name=server_name), context)

    async def await_either_decision(first_decision: Awaitable[bool], call: ToolCall, context: object) -> bool:
        if await first_decision:
            return True
        decision = template.requires_approval(replace(call, name=server_name), context)
        return await decision if isawaitable(decision) else decision

    return requires_approval
