"""A plain Anthropic loop gets back a detail that the server's compaction hid.

python examples/anthropic_loop.py         a scripted model, no key
python examples/anthropic_loop.py MODEL   a real one; needs ANTHROPIC_API_KEY, and compacts only a far longer chat
"""

import sys

import scripted
from anthropic import Anthropic

from history_search import HistorySearch

client, model = (
    (Anthropic(), sys.argv[1]) if len(sys.argv) > 1 else (Anthropic(**scripted.client_options()), "scripted")
)
search = HistorySearch("memory:")  # In an app: "chats.db" or "postgresql://…".

messages, head_id = [], None  # An app saves both between turns.
for text in scripted.CHAT:
    messages.append({"role": "user", "content": text})
    tool = search.track("chat-1", messages, after=head_id)
    while True:
        reply = client.beta.messages.create(
            model=model,
            max_tokens=1024,
            system=f"Answer in one sentence.\n\n{search.instructions}",
            messages=messages,
            tools=[tool.definition("anthropic")],
            betas=["compact-2026-01-12"],
            context_management={"edits": [{"type": "compact_20260112"}]},
        )
        messages.append({"role": "assistant", "content": reply.content})
        # Before any tool runs: one reply can hold both a compaction and a search.
        tool = search.track("chat-1", messages, after=tool.head_id)
        calls = [block for block in reply.content if block.type == "tool_use"]
        if not calls:
            break
        results = [{"type": "tool_result", "tool_use_id": call.id, "content": tool(call.input)} for call in calls]
        messages.append({"role": "user", "content": results})
    head_id = tool.head_id
    print(f"user: {text}\nagent: {''.join(block.text for block in reply.content if block.type == 'text')}")
