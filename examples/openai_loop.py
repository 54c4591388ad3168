"""A plain OpenAI chat loop that replaces its whole list with a summary, and still gets a detail back.

python examples/openai_loop.py         a scripted model, no key
python examples/openai_loop.py MODEL   a real one; needs OPENAI_API_KEY
"""

import sys

import scripted
from openai import OpenAI

from history_search import HistorySearch

client, model = (OpenAI(), sys.argv[1]) if len(sys.argv) > 1 else (OpenAI(**scripted.client_options()), "scripted")
search = HistorySearch("memory:")  # In an app: "chats.db" or "postgresql://…".
prompt = f"Answer in one sentence.\n\n{search.instructions}"

# An app saves these three between turns.
messages, summary, head_id = [{"role": "system", "content": prompt}], None, None
for text in scripted.CHAT:
    if len(messages) > 8:
        ask = {"role": "user", "content": "Sum up this chat in ten words."}
        summary = client.chat.completions.create(model=model, messages=[*messages, ask]).choices[0].message.content
        messages = [{"role": "system", "content": f"{prompt}\n\nThe chat so far: {summary}"}]

    messages.append({"role": "user", "content": text})
    tool = search.track("chat-1", messages, summary=summary, after=head_id)
    while True:
        reply = client.chat.completions.create(model=model, messages=messages, tools=[tool.definition("openai")])
        messages.append(message := reply.choices[0].message)
        # After each reply, so that the last answer is recorded before a summary replaces it.
        tool = search.track("chat-1", messages, summary=summary, after=tool.head_id)
        if not message.tool_calls:
            break
        for call in message.tool_calls:
            messages.append({"role": "tool", "tool_call_id": call.id, "content": tool(call.function.arguments)})
    head_id = tool.head_id
    print(f"user: {text}\nagent: {message.content}")
