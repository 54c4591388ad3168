"""Other people's message shapes as `Message`s. Pure: no I/O, and no SDK is imported.

Each converter takes dicts or SDK objects and returns one `Message` for each, in order. An `id` is kept; a message
without one gets its position, counted from 1. Unknown parts are skipped, but their message keeps its place.
"""

from collections.abc import Iterable

from ..chat.messages import Message
from .entries import as_messages, read_entries

__all__ = ["from_anthropic", "from_openai", "from_ui_messages"]

# The shapes never contradict each other, so one reader serves all three, and a list may mix them.


def from_openai(messages: Iterable[object]) -> list[Message]:
    """Convert OpenAI chat messages or Responses items."""
    return as_messages(read_entries(messages))


def from_anthropic(messages: Iterable[object]) -> list[Message]:
    """Convert Anthropic messages. A user message that only returns tool results gets the role "tool"."""
    return as_messages(read_entries(messages))


def from_ui_messages(messages: Iterable[object]) -> list[Message]:
    """Convert the Vercel AI SDK's UI messages, of version 4 or later."""
    return as_messages(read_entries(messages))
