"""Chats that release 1.0 recorded with `track` go on. `release_1.json` holds what it stored for each host below."""

import json
from pathlib import Path

import pytest

from .support import Chat, words

STORED = Path(__file__).with_name("release_1.json")


def exchange(n):
    call = {"id": f"call_{n}", "type": "function", "function": {"name": "look", "arguments": '{"q": "x"}'}}
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    return [
        {"role": "user", "content": [{"type": "text", "text": f"question{n}x"}, image]},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": f"call_{n}", "content": f"result{n}x"},
        {"role": "assistant", "content": "ok", "id": f"msg_{n}"},
    ]


def sent(host, turn):
    """The list and the summary of a turn."""
    whole = [message for n in range(turn + 1) for message in exchange(n)]
    if host == "window":
        return whole[-8:], None
    if host == "clearing":
        return [{**m, "content": "[cleared]"} if m["role"] == "tool" else m for m in whole[:-4]] + whole[-4:], None
    start = turn - turn % 2
    summary = f"Summary of {start} turns." if start else None
    opening = [{"role": "user", "content": f"So far: {summary}"}] if start else []
    return opening + whole[4 * start :], summary


@pytest.mark.parametrize("host", ["window", "clearing", "summary"])
def test_nothing_is_doubled_or_lost(host):
    chat = Chat()
    chat.store.import_chats(json.loads(STORED.read_text("utf-8"))[host])
    for turn in (3, 4, 5):
        messages, summary = sent(host, turn)
        chat.send(*messages, summary=summary)
    markers = [word for word in words(chat.store.branch("c").messages) if word.endswith("x")]
    assert markers == [f"{kind}{n}x" for n in range(6) for kind in ("question", "result")]
    assert chat.stored == 24
    assert chat.finds("result0x") and chat.finds("result3x") and not chat.finds("result5x")
