"""A plain OpenAI loop that tells `track` nothing but its list. It is judged at every model call."""

import json
from typing import NamedTuple

from ..world import MASK, markers


class State(NamedTuple):
    held: tuple = ()
    summary: str | None = None
    head_id: str | None = None
    unrecorded: int = 0
    """How many messages at the end of the list have not been tracked. Below zero, tracked ones were cut off."""


class Host:
    hides = ("summary", "summary", "summary", "window", "view", "clear", "clip")
    empty = State()

    @staticmethod
    def limits(config):
        # Once a masked message is hidden, nothing in a bare list tells its branch from an unmasked tab's.
        return {"resumes": not config["masks"]}

    def __init__(self, world):
        self.world, self.config = world, world.config
        self.tracked = set()
        self.restart()

    def restart(self):
        self.search = self.world.new_search()

    def turn(self, state, text):
        world = self.world
        if text:
            state = _added(state, {"role": "user", "content": text})
        while True:
            if world.must_hide() and self.config["hides"] != "view":
                state = self.compact(state)
            state = self.track(state)
            step = world.model([])
            if isinstance(step, str):
                state = _added(state, {"role": "assistant", "content": step})
                return self.track(state) if self.config["track_often"] else state
            name, arguments, call_id = step
            if world.probe:
                return state
            call = {"id": call_id, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
            state = _added(state, {"role": "assistant", "content": None, "tool_calls": [call]})
            state = _added(state, {"role": "tool", "tool_call_id": call_id, "content": world.tool_result()})

    def cut(self, state, n, keep_prompt=False):
        prompts = [at for at, message in enumerate(state.held) if message["role"] == "user" and "_kept" not in message]
        if n > len(prompts):
            return None
        stop = prompts[-n] + 1 if keep_prompt else prompts[-n]
        return state._replace(held=state.held[:stop], unrecorded=0)

    def mask(self, state, marker):
        if marker not in markers(self.sent(state)):
            return None
        masked = json.loads(json.dumps(state.held).replace(marker, MASK))
        return self.track(state._replace(held=tuple(masked)))

    def compact(self, state):
        return self.shortened(self.track(state) if self.config["track_often"] else state)

    def shortened(self, state):
        hides, held = self.config["hides"], state.held
        if hides in ("clear", "clip"):
            results = [at for at, message in enumerate(held) if message["role"] == "tool"][:-1]
            return state._replace(held=tuple(self.stub(m) if at in results else m for at, m in enumerate(held)))
        held = [message for message in held if message.get("_kept") != "summary"]
        start = max(len(held) - self.config["keep"], 0)
        while start and held[start]["role"] == "tool":
            start -= 1
        opening = [{**held[0], "_kept": "pin"}] if self.config["pin"] else []
        if start <= len(opening):
            return state
        summary = self.world.summary() if hides == "summary" else None
        if summary:
            opening.append({"role": "user", "content": summary, "_kept": "summary"})
        return state._replace(held=(*opening, *held[start:]), summary=summary)

    def stub(self, result):
        text = result["content"]
        if self.config["hides"] == "clear":
            return {**result, "content": "[cleared]"}
        return result if len(text) < 60 else {**result, "content": text[:30] + "… [truncated]"}

    def sent(self, state):
        return plain((self.shortened(state) if self.config["hides"] == "view" else state).held)

    def record(self, state, sent):
        return self.search.track("chat", sent, summary=state.summary)

    def owed(self, sent):
        """A list that shares nothing with the chat but its opening cannot be placed: all that it lacks is lost."""
        own = markers(sent[1:] if self.config["pin"] else sent)
        if self.tracked and not own & self.tracked:
            self.tracked = set()
            self.is_lost = True
        return set() if getattr(self, "is_lost", False) else self.world.live & self.tracked

    def track(self, state):
        sent = self.sent(state)
        tool = self.record(state, sent)
        self.world.note("track", [message["content"] or message["tool_calls"][0]["id"] for message in sent])
        self.world.judge(tool("marker"), markers(sent), self.owed(sent))
        self.tracked |= markers(sent)
        return state._replace(head_id=tool.head_id, unrecorded=0)


def plain(messages):
    return [{key: value for key, value in message.items() if key != "_kept"} for message in messages]


def _added(state, message):
    return state._replace(held=(*state.held, message), unrecorded=state.unrecorded + 1)
