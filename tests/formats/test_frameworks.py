"""LangChain's and Pydantic AI's messages, as objects and in each saved form."""

import json
from pathlib import Path

import pytest
from langchain_core.load import dumpd
from langchain_core.messages import messages_to_dict
from pydantic_ai import messages as ai

from history_search.chat.identity import digest, part_keys
from history_search.formats import as_tracked
from tests.formats.framework_samples import LANGCHAIN, PYDANTIC_AI

RELEASE_1 = json.loads(Path(__file__).with_name("release_1_digests.json").read_text())
"""What the first release's integrations stored for each sample. A chat goes on only if its digests stay the same."""


def langchain_forms(messages):
    saved = [[message.model_dump() for message in messages], messages_to_dict(messages), dumpd(messages)]
    return [messages, *json.loads(json.dumps(saved))]


def pydantic_ai_forms(messages):
    adapter = ai.ModelMessagesTypeAdapter
    saved = adapter.dump_json(messages)
    return [messages, json.loads(saved), adapter.validate_json(saved)]


def digests(items):
    summaries_of_providers = [message for message in as_tracked(items) if message.role == "summary" and message.author]
    messages = [message for message in as_tracked(items) if message not in summaries_of_providers]
    return [digest(it.role, part_keys(it)) for it in messages if part_keys(it) and it.role != "system"]


@pytest.mark.parametrize("name", LANGCHAIN)
def test_langchain_messages_keep_their_digests(name, caplog):
    for form in langchain_forms([LANGCHAIN[name]]):
        assert digests(form) == RELEASE_1["langchain"][name]
    assert not caplog.records


@pytest.mark.parametrize("name", PYDANTIC_AI)
def test_pydantic_ai_messages_keep_their_digests(name, caplog):
    for form in pydantic_ai_forms([PYDANTIC_AI[name]]):
        assert digests(form) == RELEASE_1["pydantic_ai"][name]
    assert not caplog.records
