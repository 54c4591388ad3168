"""The harness's `ToolOutputLimits` shortens a result before any history holds it, so it is caught on the way."""

from __future__ import annotations

from dataclasses import replace
from datetime import datetime
from typing import Any

from pydantic_ai import RunContext, ToolReturn
from pydantic_ai.capabilities import AbstractCapability, CombinedCapability, WrapperCapability
from pydantic_ai.messages import ToolCallPart, ToolReturnPart

from ... import Message, ToolResult
from .._common import report
from .history import History, from_last_response, parts_of

_LIMITS = "ToolOutputLimits"

_KEEP_RESULTS = frozenset(
    {"BackgroundTools", "Instrumentation", "StepPersistence", "ToolBudgets", "ToolGuardrail", "WorkLog"}
)
"""The framework's capabilities whose `wrap_tool_execute` masks nothing in a result. Any other's might."""


class WholeOutputs:
    """A whole output is recorded as one more part of its shortened result. No model gets that part: it is hidden."""

    def __init__(self) -> None:
        self._whole: dict[str, ToolReturn[Any]] = {}
        self._shortened: dict[str, tuple[ToolReturn[Any], ToolReturn[Any]]] = {}
        self._parts: dict[tuple[str | None, datetime | None], list[ToolResult]] = {}
        """By the call's id and the result's time: some providers repeat ids."""

    def before_limits(self, call: ToolCallPart, result: object) -> None:
        self._whole[call.tool_call_id] = _as_return(result)

    def after_limits(self, call: ToolCallPart, result: object) -> None:
        if whole := self._whole.pop(call.tool_call_id, None):
            self._shortened[call.tool_call_id] = whole, _as_return(result)

    def match(self, held: History, processed: History) -> None:
        """Tie the outputs to the newest results. If a hook has masked any of those, an output is not safe to keep."""
        shortened, self._shortened = self._shortened, {}
        newest = parts_of(from_last_response(held)[1:])
        passed = parts_of(from_last_response(processed))
        if any(part not in passed for part in newest):
            return
        for part in newest:
            if isinstance(part, ToolReturnPart) and part.tool_call_id in shortened:
                self._parts[part.tool_call_id, part.timestamp] = _cut_off(part, *shortened[part.tool_call_id])

    def added_to(self, messages: list[Message]) -> list[Message]:
        extended = []
        for message in messages:
            call_ids = [part.call_id for part in message.parts if isinstance(part, ToolResult)]
            whole = [part for call_id in call_ids for part in self._parts.get((call_id, message.created_at), ())]
            extended.append(replace(message, parts=(*message.parts, *whole)) if whole else message)
        return extended


def _as_return(result: object) -> ToolReturn[Any]:
    return result if isinstance(result, ToolReturn) else ToolReturn(result)


def _cut_off(part: ToolReturnPart, whole: ToolReturn[Any], shortened: ToolReturn[Any]) -> list[ToolResult]:
    """The whole of the value and of the extra content, for each that the limits replaced."""
    if part.content is not shortened.return_value:  # Such as the receipt for a call that runs in the background.
        return []
    texts = []
    if whole.return_value is not shortened.return_value:
        texts.append(replace(part, content=whole.return_value).model_response_str(wrap_if_error=False))
    if whole.content is not shortened.content and isinstance(whole.content, str):
        texts.append(whole.content)
    return [ToolResult(part.tool_name, text, call_id=part.tool_call_id) for text in texts]


def may_keep_whole_outputs(ctx: RunContext[Any], ours: type) -> bool:
    """Only if every guard has seen the whole output before we do. Otherwise a warning says what to change."""
    listed: list[AbstractCapability[Any]] = []
    if ctx.root_capability:
        ctx.root_capability.apply(listed.append)
    # Results pass `after_tool_execute` from the end of the list to its start.
    rewriters = _overriding("after_tool_execute", listed)
    names = [kind.__name__ for kind in rewriters]
    if _LIMITS not in names or ours not in rewriters:
        return False
    if names[: rewriters.index(ours)] != [_LIMITS]:
        guards = [name for name in names if name not in (_LIMITS, ours.__name__)]
        order = ", ".join([_LIMITS, ours.__name__, *guards])
        report(f"what {_LIMITS} cuts off is not recorded: list the capabilities in the order {order}")
        return False
    # Wherever it is listed, `wrap_tool_execute` gets a result only after the limits.
    for kind in _overriding("wrap_tool_execute", listed):
        is_harmless = kind.__module__.startswith("pydantic_ai") and kind.__name__ in _KEEP_RESULTS
        if kind is not ours and not is_harmless:
            report(
                f"what {_LIMITS} cuts off is not recorded: the wrap_tool_execute of {kind.__name__} never sees that "
                f"part, so it could not mask it. Move its work to after_tool_execute, listed after {ours.__name__}"
            )
            return False
    return True


def _overriding(hook: str, capabilities: list[AbstractCapability[Any]]) -> list[type]:
    """For each capability that has this hook, the class that defines it."""
    kinds = []
    for capability in capabilities:
        while isinstance(capability, WrapperCapability) and _definer(hook, capability) is WrapperCapability:
            capability = capability.wrapped
        if (kind := _definer(hook, capability)) not in (AbstractCapability, CombinedCapability):
            kinds.append(kind)
    return kinds


def _definer(hook: str, capability: object) -> type:
    return next(kind for kind in type(capability).__mro__ if hook in vars(kind))
