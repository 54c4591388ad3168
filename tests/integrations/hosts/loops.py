"""Plain loops on the real SDK clients. One loop serves the three APIs; sync mode drives it without an event loop."""

import contextvars
import inspect
import json

from history_search import HistorySearch

from ..script import APP_PROMPT, NAME, TURN, new_id
from ..wire import COMPACT_ABOVE, Provider
from .base import Host, wait_for


async def settled(value):
    return await value if inspect.isawaitable(value) else value


class Loop(Host):
    api = "openai"

    def build(self):
        self.search = HistorySearch(self.target, **self.options)
        self.client = Provider(self.summarise).client(self.api, asynchronous=self.mode != "sync")

    def run_sync(self, chat, text):
        try:
            self.run_async(chat, text).send(None)
        except StopIteration:
            return
        raise AssertionError("the sync loop waited for something")

    async def track(self, chat, messages):
        track = self.search.track if self.mode == "sync" else self.search.atrack
        return await settled(track(chat.id, messages, summary=self.summary_in(messages)))

    def summary_in(self, messages):
        return None

    async def run_async(self, chat, text, approved=False):
        messages = [*(chat.state or []), *([{"role": "user", "content": text}] if text else [])]
        while True:
            if not approved:
                await self.track(chat, messages)
                messages = await self.shorten(chat, messages)
                messages += await self.ask(messages, await self.track(chat, messages))
            tool = await self.track(chat, messages)
            calls = self.calls_in(messages)
            if not calls or (not approved and any(name == "deploy" for _, name, _ in calls)):
                chat.state = json.loads(json.dumps(messages, default=lambda value: value.to_dict()))
                return
            approved = False
            results = []
            for call_id, name, arguments in calls:
                if name == NAME:
                    results.append((call_id, tool(arguments) if self.mode == "sync" else await tool.acall(arguments)))
                else:
                    arguments = json.loads(arguments) if isinstance(arguments, str) else arguments
                    results.append((call_id, TURN.get().run_tool(arguments["key"])))
            messages += self.answers(results)

    async def shorten(self, chat, messages):
        if self.hides == "clear":
            last = max((index for index, message in enumerate(messages) if self.cleared(message)), default=0)
            return [(index < last and self.cleared(message)) or message for index, message in enumerate(messages)]
        if len(messages) <= COMPACT_ABOVE:
            return messages
        if self.hides == "window":
            return self.last_turns(messages)
        return await self.summarised(messages)

    def last_turns(self, messages, count=2):
        starts = [index for index, message in enumerate(map(plain, messages)) if is_prompt(message)]
        return messages[starts[-count:][0] :]

    async def summarised(self, messages):
        return messages

    def approve(self, chat):
        wait_for(self.run_async(chat, None, approved=True))

    def delegate(self, script):
        chat, host = self.chat(new_id("sub-agent")), type(self)(self.target)

        def run():
            for text, turn in script:
                TURN.set(turn)
                host.run_sync(chat, text)

        contextvars.copy_context().run(run)


def plain(value):
    return value if isinstance(value, dict) else value.to_dict()


def is_prompt(message):
    return message.get("role") == "user" and isinstance(message["content"], str)


class OpenAIChat(Loop):
    """The app writes the summary itself, into a system message, and keeps a tail."""

    def summary_in(self, messages):
        first = plain(messages[0])
        return first["content"].removeprefix("So far: ") if first["role"] == "system" else None

    async def summarised(self, messages):
        start = max(index for index, message in enumerate(messages) if plain(message)["role"] != "tool")
        return [{"role": "system", "content": f"So far: {self.summarise()}"}, *messages[start:]]

    async def ask(self, messages, tool):
        system = {"role": "system", "content": f"{APP_PROMPT}\n\n{self.search.instructions}"}
        request = {"model": "scripted", "messages": [system, *messages], "tools": [tool.definition("openai")]}
        if self.mode != "stream":
            return [(await settled(self.client.chat.completions.create(**request))).choices[0].message]
        async with self.client.chat.completions.stream(**request) as stream:
            return [(await stream.get_final_completion()).choices[0].message]

    def calls_in(self, messages):
        calls = plain(messages[-1]).get("tool_calls") or []
        return [(call["id"], call["function"]["name"], call["function"]["arguments"]) for call in calls]

    def answers(self, results):
        return [{"role": "tool", "tool_call_id": call_id, "content": text} for call_id, text in results]

    def cleared(self, message):
        return plain(message)["role"] == "tool" and {**message, "content": "[cleared]"}


class OpenAIChatWithNoTail(OpenAIChat):
    modes = ("sync",)

    async def summarised(self, messages):
        if plain(messages[-1])["role"] == "tool" and "earlier_conversation>" in messages[-1]["content"]:
            return messages  # The model has yet to read this reply.
        return [{"role": "system", "content": f"So far: {self.summarise()}"}]


class OpenAIResponses(Loop):
    """The server compacts, and the app then drops the items before the compaction item, as OpenAI suggests."""

    async def summarised(self, messages):
        cuts = [index for index, item in enumerate(messages) if plain(item).get("type") == "compaction"]
        return messages[cuts[-1] :] if cuts else messages

    async def ask(self, messages, tool):
        request = {"model": "scripted", "input": messages, "tools": [tool.definition("responses")]}
        request["instructions"] = f"{APP_PROMPT}\n\n{self.search.instructions}"
        if self.hides == "summary":
            request["context_management"] = [{"type": "compaction", "compact_threshold": 1000}]
        if self.mode != "stream":
            return (await settled(self.client.responses.create(**request))).output
        async with self.client.responses.stream(**request) as stream:
            return (await stream.get_final_response()).output

    def calls_in(self, messages):
        calls = []
        for item in map(plain, reversed(messages)):
            if item.get("type") != "function_call":
                return calls
            calls.insert(0, (item["call_id"], item["name"], item["arguments"]))
        return calls

    def answers(self, results):
        return [{"type": "function_call_output", "call_id": call_id, "output": text} for call_id, text in results]

    def cleared(self, item):
        return plain(item).get("type") == "function_call_output" and {**item, "output": "[cleared]"}


class Anthropic(Loop):
    """The server compacts, and the app's list stays whole."""

    api = "anthropic"

    async def ask(self, messages, tool):
        cached = {"type": "text", "text": APP_PROMPT, "cache_control": {"type": "ephemeral"}}
        request = {"model": "scripted", "max_tokens": 100, "tools": [tool.definition("anthropic")]}
        request |= {"system": [cached, {"type": "text", "text": self.search.instructions}], "messages": messages}
        if self.hides == "summary":
            request["context_management"] = {"edits": [{"type": "compact_20260112"}]}
        if self.mode != "stream":
            reply = await settled(self.client.beta.messages.create(**request))
        else:
            async with self.client.beta.messages.stream(**request) as stream:
                reply = await stream.get_final_message()
        return [{"role": "assistant", "content": reply.content}]

    def calls_in(self, messages):
        blocks = map(plain, messages[-1]["content"])
        return [(block["id"], block["name"], block["input"]) for block in blocks if block["type"] == "tool_use"]

    def answers(self, results):
        blocks = [{"type": "tool_result", "tool_use_id": call_id, "content": text} for call_id, text in results]
        return [{"role": "user", "content": blocks}]

    def cleared(self, message):
        if message["role"] != "user" or is_prompt(message):
            return None
        return {"role": "user", "content": [{**block, "content": "[cleared]"} for block in message["content"]]}
