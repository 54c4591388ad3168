"""Other people's message shapes as `Message`s. No SDK or framework is imported.

Each `from_…` converter takes objects or their saved JSON, and returns one `Message` for each, in order. An `id` is
kept; a message without one gets its position, counted from 1. A part or a message in an unknown shape keeps its place
empty, and is named once in the log. The shapes never contradict each other, so a list may mix them.
"""

from collections.abc import Iterable

from ..chat.messages import Message
from .compaction import after_context_editing
from .tracked import as_tracked, convert

__all__ = [
    "after_context_editing",
    "as_tracked",
    "from_agent_framework",
    "from_anthropic",
    "from_bedrock",
    "from_gemini",
    "from_langchain",
    "from_openai",
    "from_pydantic_ai",
    "from_ui_messages",
]


def from_openai(messages: Iterable[object]) -> list[Message]:
    """Convert OpenAI chat messages, or the items of the Responses and Realtime APIs."""
    return convert(messages)


def from_anthropic(messages: Iterable[object]) -> list[Message]:
    """Convert Anthropic messages. A user message that only returns tool results gets the role "tool"."""
    return convert(messages)


def from_ui_messages(messages: Iterable[object]) -> list[Message]:
    """Convert the Vercel AI SDK's UI messages, of version 4 or later."""
    return convert(messages)


def from_gemini(messages: Iterable[object]) -> list[Message]:
    """Convert Gemini's `contents`, the steps of its Interactions API, or ADK's events."""
    return convert(messages, takes_text=True)


def from_bedrock(messages: Iterable[object]) -> list[Message]:
    """Convert Bedrock Converse messages, which Strands Agents uses too."""
    return convert(messages)


def from_langchain(messages: Iterable[object]) -> list[Message]:
    """Convert LangChain messages: objects, ("human", text) pairs, or their JSON in any of its usual forms."""
    return convert(messages, takes_text=True)


def from_pydantic_ai(messages: Iterable[object]) -> list[Message]:
    """Convert Pydantic AI's requests and responses. Here each part, such as a prompt or a call, becomes a message."""
    return convert(messages)


def from_agent_framework(messages: Iterable[object]) -> list[Message]:
    """Convert Microsoft Agent Framework's messages."""
    return convert(messages)
