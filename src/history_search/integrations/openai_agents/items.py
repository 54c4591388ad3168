"""Finding one's way in a list of the SDK's items."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

Item: TypeAlias = Any
"""A dictionary in any of the dozens of shapes that the Responses API takes."""


def is_prompt(item: Item) -> bool:
    return isinstance(item, dict) and item.get("role") == "user"


def is_answer(item: Item) -> bool:
    return isinstance(item, dict) and item.get("role") == "assistant"


def since_prompt(items: Sequence[Item]) -> list[Item] | None:
    """What the agents and their tools have added since the user's last message, or None if there is no such message."""
    for at in reversed(range(len(items))):
        if is_prompt(items[at]):
            return [item for item in items[at + 1 :] if item.get("role") not in ("system", "developer")]
    return None
