"""What the scenarios and the host-specific tests ask of a chat."""

import json
import re

from history_search.testing import quoted
from history_search.tool.wording import WORDING

from .script import new_id, search

UNAVAILABLE = WORDING["en"].unavailable
NOT_COMPACTED = WORDING["en"].not_compacted
UNRECORDED = WORDING["en"].unrecorded
QUESTION = "Which port does the staging database use?"


def chat_with(host, *add_ons, **options):
    """A new chat, on an agent with just these capabilities or middleware."""
    host.agent = host.agent_with(*add_ons, **options)
    return host.chat()


def found(chat, *words, question=None):
    """The words that the model gets back when it searches for each, in parallel calls."""
    replies = chat.say(question or new_id("What was it"), [search(word) for word in words]).replies
    assert UNAVAILABLE not in "".join(replies)
    return {word for word, reply in zip(words, replies, strict=True) if word in quoted(reply)}


def talk(chat, turns):
    for _ in range(turns):
        chat.say(new_id("Let us talk a while about something else"))


def compact(chat, times=1):
    """Talk until the host has compacted so many more times."""
    goal = chat.host.compactions + times
    for _ in range(12 * times):
        talk(chat, 1)
        if chat.host.compactions >= goal:
            return
    raise AssertionError("the host does not compact")


def stored(store, chat_id):
    """Every message of this chat in the store, on all its branches, less the model's queries.

    Ids, digests and times are left out: they are random, and any short run of digits turns up in them now and then.
    """
    messages = [
        [record.get("author"), *({**part, "call_id": None} for part in record.get("parts", []))]
        for record in store.export_chat(chat_id)
    ]
    return re.sub(r'"query": "[^"]*"', "", json.dumps(messages, ensure_ascii=False))


def chat_about_a_port(host):
    host.same_summary = True
    chat = host.chat()
    chat.say("The staging database uses port 5433", answer="ok")
    for n in range(5):
        chat.say(f"Tell me fairy tale number {n}", answer="Once upon a time")
    return chat
