"""Each type that an installed SDK declares is read, or ignored on purpose. A new one fails here, by name."""

from typing import Annotated, Literal, get_args, get_origin, get_type_hints

import pytest
from agent_framework._types import ContentType
from anthropic.types import ContentBlock, ContentBlockParam
from anthropic.types.beta import BetaContentBlock, BetaContentBlockParam
from botocore.session import Session
from google.genai import interactions
from google.genai.types import Part
from langchain_core.messages import AnyMessage
from langchain_core.messages.content import KNOWN_BLOCK_TYPES
from openai.types.beta import BetaResponseInputItem, BetaResponseOutputItem
from openai.types.beta.beta_response_output_item import AgentMessageContent
from openai.types.chat import ChatCompletionContentPartParam
from openai.types.conversations import ConversationItem, message as conversation_message
from openai.types.realtime import (
    ConversationItem as RealtimeItem,
    realtime_conversation_item_assistant_message as realtime_answer,
    realtime_conversation_item_user_message as realtime_prompt,
)
from openai.types.responses import (
    ResponseFunctionCallOutputItem,
    ResponseInputContent,
    ResponseInputItem,
    ResponseItem,
    ResponseOutputItem,
)
from openai.types.responses.response_output_message import Content as ResponseOutputContent
from pydantic_ai import messages as ai
from strands.types.content import ContentBlock as StrandsBlock

from history_search.formats import as_tracked
from history_search.formats.fields import warn_once


def classes(*unions):
    for union in unions:
        union = getattr(union, "__value__", union)  # What a `type` statement names.
        arguments = get_args(union)[:1] if get_origin(union) is Annotated else get_args(union)
        yield from classes(*arguments) if arguments else [union]


def literals(hint):
    return get_args(hint) if get_origin(hint) is Literal else [it for part in get_args(hint) for it in literals(part)]


def tags(*unions):
    """The values of `type` in these unions of models or of TypedDicts."""
    hints = [
        kind.model_fields["type"].annotation if hasattr(kind, "model_fields") else get_type_hints(kind)["type"]
        for kind in classes(*unions)
    ]
    return {tag for hint in hints for tag in literals(hint)}


def members(shape):
    return set(Session().get_service_model("bedrock-runtime").shape_for(shape).members)


def in_message(kind):
    return {"role": "user", "content": [{"type": kind}]}


def in_request(part):
    return {"kind": "request", "parts": [part]}


ITEMS = ResponseInputItem, ResponseOutputItem, ResponseItem, BetaResponseInputItem, BetaResponseOutputItem
CONTENTS = ChatCompletionContentPartParam, ResponseInputContent, ResponseOutputContent, ResponseFunctionCallOutputItem
ITEMS += ConversationItem, RealtimeItem
CONTENTS += AgentMessageContent, conversation_message.Content, realtime_prompt.Content, realtime_answer.Content

DECLARED = {
    "OpenAI items": (tags(*ITEMS) - {"message"}, lambda kind: {"type": kind}),
    "OpenAI blocks": (tags(*CONTENTS), in_message),
    "Anthropic blocks": (tags(ContentBlock, ContentBlockParam, BetaContentBlock, BetaContentBlockParam), in_message),
    "Gemini parts": (set(Part.model_fields), lambda key: {"role": "user", "parts": [{key: {}}]}),
    "Gemini steps": (tags(interactions.Step) - {"UNKNOWN"}, lambda kind: {"type": kind}),
    "Gemini steps' blocks": (
        tags(interactions.Content) - {"UNKNOWN"},
        lambda kind: {"type": "user_input", "content": [{"type": kind}]},
    ),
    "Agent Framework contents": (get_args(ContentType), lambda kind: {"role": "user", "contents": [{"type": kind}]}),
    "Bedrock blocks": (
        members("ContentBlock") | set(StrandsBlock.__annotations__),
        lambda key: {"role": "user", "content": [{key: {}}]},
    ),
    "Bedrock results": (
        members("ToolResultContentBlock"),
        lambda key: {"role": "user", "content": [{"toolResult": {"content": [{key: {}}]}}]},
    ),
    "LangChain messages": (tags(AnyMessage), lambda kind: {"type": kind, "data": {"content": "", "role": "user"}}),
    "LangChain blocks": (KNOWN_BLOCK_TYPES, lambda kind: {"type": "ai", "content": [{"type": kind}]}),
    "Pydantic AI parts": (
        {kind.part_kind for kind in classes(ai.ModelRequestPart, ai.ModelResponsePart)},
        lambda kind: in_request({"part_kind": kind}),
    ),
    "Pydantic AI content": (
        {kind.kind for kind in classes(ai.UserContent) if kind is not str},
        lambda kind: in_request({"part_kind": "user-prompt", "content": [{"kind": kind}]}),
    ),
}


@pytest.mark.parametrize("family", DECLARED)
def test_only_a_type_that_no_sdk_declares_is_unknown(family, caplog):
    kinds, message_of = DECLARED[family]
    assert len(kinds) > 4
    warn_once.cache_clear()
    as_tracked([message_of(kind) for kind in kinds])
    assert caplog.messages == []
    as_tracked([message_of("hologram")])
    [warning] = caplog.messages
    assert "'hologram'" in warning
