"""Plain loops around `track`, as docs/plain-loops.md has them: first with no SDK, then on the real SDK clients.

One coroutine serves every mode; sync mode drives it without an event loop. A chat's state is its list and its token.
"""

import inspect
import json

from history_search import Message, Text, ToolCall, ToolResult
from history_search.testing import NAME, Request, new_id, respond, run_tool

from .. import wire
from ..script import APP_PROMPT
from .base import Host, wait_for

SUMMARY_PREFIX = "So far: "


async def settled(value):
    return await value if inspect.isawaitable(value) else value


class Loop(Host):
    """Holds Chat Completions messages, and passes `after=`. Keys that begin with "_" are the app's own."""

    modes = ("sync", "async")
    has_ids = False
    vouches = True
    erases_emptied = False
    api = "openai"

    def build(self):
        self.instructions = f"{APP_PROMPT}\n\n{self.search.instructions}" if self.search else APP_PROMPT

    # The history

    def read(self, message):
        return wire.read(message)

    def new_message(self, role, *texts):
        content = texts[0] if len(texts) == 1 else [{"type": "text", "text": text} for text in texts]
        return {"role": role, "content": content, "_id": new_id("m")}

    def history(self, chat):
        return list(chat.state["messages"]) if chat.state else []

    def set_history(self, chat, messages):
        chat.state = {"messages": messages, "token": chat.state["token"] if chat.state and messages else None}

    def save(self, chat):
        return chat.state

    def restore(self, chat, saved):
        chat.state = saved

    # A turn

    def run_sync(self, chat, text):
        try:
            self.run_async(chat, text).send(None)
        except StopIteration:
            return
        raise AssertionError("the sync loop waited for something")

    async def run_async(self, chat, text, approved=False):
        if text:
            self.set_history(chat, [*self.history(chat), self.new_message("user", text)])
        while True:
            if approved:
                tool = await self.track(chat, self.request(chat))
            else:
                if (shorter := self.shortened(self.history(chat))) != self.history(chat):
                    await self.track(chat, self.request(chat))  # An edit must be seen before a compaction covers it.
                    self.set_history(chat, shorter)
                sent = self.request(chat)
                tool = await self.track(chat, sent)
                if self.options.get("recall") and await self.recall(chat, tool):
                    sent = self.request(chat)
                reply = [{**message, "_id": new_id("m")} for message in await self.ask(plain(sent), tool)]
                self.set_history(chat, [*self.history(chat), *reply])
                tool = await self.track(chat, [*sent, *reply])
            calls = self.open_calls(self.history(chat))
            if not calls or (not approved and any(call.tool == "deploy" for call in calls)):
                return
            approved = False
            results = [(call.call_id, await self.result_of(call, tool)) for call in calls]
            answers = [{**message, "_id": new_id("m")} for message in self.answers(results)]
            self.set_history(chat, [*self.history(chat), *answers])

    def request(self, chat):
        messages = self.history(chat)
        return [with_recalled(message) for message in (self.hook(messages) if self.hook_at else messages)]

    async def track(self, chat, sent):
        if not self.search:
            return None
        held = self.history(chat)
        summary = [it["content"].removeprefix(SUMMARY_PREFIX) for it in held if it.get("role") == "system"]
        options = {"summary": summary or None, "redact": self.options.get("redact")}
        options |= {"sent": self.tracked(sent), "after": chat.state["token"] if self.has_token else None}
        track = self.search.track if self.mode == "sync" else self.search.atrack
        tool = await settled(track(chat.id, self.tracked(held), **options))
        chat.state = {"messages": held, "token": tool.head_id}
        return tool

    def tracked(self, messages):
        return plain(messages)

    async def recall(self, chat, tool):
        """Once for each prompt. The text is kept beside the prompt, and sent with it from then on."""
        *earlier, last = self.history(chat)
        if not self.is_prompt(last) or "_recalled" in last:
            return False
        prompt = wire.text_of(self.request(chat)[-1]["content"])
        text = tool.recall(prompt) if self.mode == "sync" else await tool.arecall(prompt)
        self.set_history(chat, [*earlier, {**last, "_recalled": text}])
        return text

    async def ask(self, messages, tool):
        items = [item for message in messages for item in self.read(message)]
        step = respond(Request(items, self.instructions, json.dumps(self.tools(tool)), messages))
        return [wire.chat_message(step)]

    def tools(self, tool):
        return [tool.definition(self.api)] if tool else []

    def open_calls(self, messages):
        calls = []
        for message in reversed(messages):
            if not (found := [item for item in self.read(message) if item.kind == "call"]):
                break
            calls[:0] = found
        return calls

    async def result_of(self, call, tool):
        if call.tool != NAME:
            return run_tool(json.loads(call.text)["key"])
        return tool(call.text) if self.mode == "sync" else await tool.acall(call.text)

    def answers(self, results):
        return [{"role": "tool", "tool_call_id": call_id, "content": text} for call_id, text in results]

    def retry(self, chat, text):
        self.run(chat, None)

    def approve(self, chat):
        wait_for(self.run_async(chat, None, approved=True))

    def delegate(self, script):
        Host.delegate(type(self)(self.target, "sync"), script)

    # Compaction

    def is_prompt(self, message):
        return [item.kind for item in self.read(message)] == ["user"]

    def is_result(self, message):
        return self.read(message)[0].kind == "result"

    def shortened(self, messages):
        if self.hides == "clear":
            last_call = max((at for at, message in enumerate(messages) if self.open_calls([message])), default=0)
            return [self.cleared(it) if at < last_call and self.is_result(it) else it for at, it in enumerate(messages)]
        if self.hides == "nothing" or len(messages) <= self.limit:
            return messages
        return self.windowed(messages) if self.hides == "window" else self.summarised(messages)

    def windowed(self, messages, *summary):
        """The tail never parts a call from its result."""
        start = len(messages) - self.keep
        while start > 0 and (self.is_result(messages[start]) or self.open_calls([messages[start - 1]])):
            start -= 1
        pinned = messages[:1] if self.pin else []
        if start <= len(pinned) + len(summary):
            return messages
        return [*pinned, *(write() for write in summary), *messages[start:]]

    def summarised(self, messages):
        return self.windowed(messages, lambda: self.new_message("system", SUMMARY_PREFIX + self.summarise()))

    def cleared(self, message):
        return {**message, "content": "[cleared]"}


class LoopWithIds(Loop):
    """Gives `track` our own messages, with the app's ids, and keeps no token."""

    has_ids, has_token = True, False

    def tracked(self, messages):
        names = {item.call_id: item.tool for message in messages for item in self.read(message) if item.tool}
        tracked = []
        for message in messages:
            parts = []
            for item in self.read(message):
                if item.kind == "call":
                    names[item.call_id] = item.tool
                    parts.append(ToolCall(item.tool, item.text, call_id=item.call_id))
                elif item.kind == "result":
                    parts.append(ToolResult(names[item.call_id], item.text, call_id=item.call_id))
                else:
                    parts.append(Text(item.text))
            tracked.append(Message(message["_id"], message["role"], parts))
        return tracked


class BareLoop(Loop):
    """Tells `track` nothing but its lists."""

    has_token = False


def plain(messages):
    return [{key: value for key, value in message.items() if not key.startswith("_")} for message in messages]


def with_recalled(message):
    if not message.get("_recalled"):
        return message
    return {**message, "content": f"{wire.text_of(message['content'])}\n\n{message['_recalled']}"}


class OpenAIChat(Loop):
    modes = ("sync", "async", "stream")

    def build(self):
        super().build()
        provider = wire.Provider(self.summarise, self.limit)
        self.client = provider.client("anthropic" if self.api == "anthropic" else "openai", self.mode != "sync")

    async def ask(self, messages, tool):
        system = {"role": "system", "content": self.instructions}
        request = {"model": "scripted", "messages": [system, *messages], "tools": self.tools(tool)}
        if self.mode != "stream":
            reply = await settled(self.client.chat.completions.create(**request))
        else:
            async with self.client.chat.completions.stream(**request) as stream:
                reply = await stream.get_final_completion()
        return [reply.choices[0].message.to_dict()]


class OpenAIResponses(OpenAIChat):
    """The server compacts, and the app then drops the items before the compaction item, as OpenAI suggests."""

    api = "responses"

    def summarised(self, messages):
        cuts = [at for at, item in enumerate(messages) if item.get("type") == "compaction"]
        return messages[cuts[-1] :] if cuts else messages

    async def ask(self, messages, tool):
        request = {"model": "scripted", "input": messages, "tools": self.tools(tool), "instructions": self.instructions}
        if self.hides == "summary":
            request["context_management"] = [{"type": "compaction", "compact_threshold": 1000}]
        if self.mode != "stream":
            reply = await settled(self.client.responses.create(**request))
        else:
            async with self.client.responses.stream(**request) as stream:
                reply = await stream.get_final_response()
        return [item.to_dict() for item in reply.output]

    def answers(self, results):
        return [{"type": "function_call_output", "call_id": call_id, "output": text} for call_id, text in results]

    def cleared(self, item):
        return {**item, "output": "[cleared]"}


class Anthropic(OpenAIChat):
    """The server compacts, and the app's list stays whole."""

    api = "anthropic"
    cannot = ("odd_arguments",)  # The API lets only a JSON object through.

    def summarised(self, messages):
        return messages

    async def ask(self, messages, tool):
        system = [{"type": "text", "text": self.instructions}]
        request = {"model": "scripted", "max_tokens": 100, "system": system, "messages": messages}
        request["tools"] = self.tools(tool)
        if self.hides == "summary":
            request["context_management"] = {"edits": [{"type": "compact_20260112"}]}
        if self.mode != "stream":
            reply = await settled(self.client.beta.messages.create(**request))
        else:
            async with self.client.beta.messages.stream(**request) as stream:
                reply = await stream.get_final_message()
        return [{"role": "assistant", "content": [block.to_dict() for block in reply.content]}]

    def answers(self, results):
        blocks = [{"type": "tool_result", "tool_use_id": call_id, "content": text} for call_id, text in results]
        return [{"role": "user", "content": blocks}]

    def cleared(self, message):
        return {**message, "content": [{**block, "content": "[cleared]"} for block in message["content"]]}


HOSTS = [Loop, LoopWithIds, BareLoop]
VARIANTS = [OpenAIChat, OpenAIResponses, Anthropic]
