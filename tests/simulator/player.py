"""Plays one script on a host: the app, its request hook and the scripted model."""

import random
import re
import tempfile
import traceback
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from history_search import open_store
from history_search.testing import NAME, REPLY_TAG, Item, Turn, lookup, new_id, search

from . import texts
from .oracle import LIKE_A_PLACEHOLDER, Oracle, is_prompt, is_summary, markers_in, spoken
from .script import Say, described
from .texts import QUERY, markers

SETTINGS = {"max_results": 100, "snippet_chars": 1000, "cache_bytes": 2**20}
"""A reply must have room for everything that is hidden."""


class Workers:
    """The agents of one host, each built once and used for many chats."""

    def __init__(self, kind):
        self.kind, self._built = kind, {}
        self._folder = tempfile.TemporaryDirectory()
        damaged = Path(self._folder.name, "chats.db")
        damaged.write_bytes(b"SQLite format 3\0" + b"damaged" * 200)
        self.store = open_store("memory:")
        self._targets = {"up": self.store, "down": str(damaged), "absent": None}

    def get(self, setup, hides, library, *, is_new=False):
        options = {"hook_at": setup.hook_at, "limit": setup.limit, "keep": setup.keep, "pin": setup.pin}
        options |= {"recall": True} if setup.recall and library != "absent" else {}
        key = (hides, library, *options.values())
        if is_new or key not in self._built:
            self._built[key] = self.kind(self._targets[library], None, hides, settings=SETTINGS, **options)
        self._built[key].same_summary = setup.same_summary
        return self._built[key]

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.store.close()
        self._folder.cleanup()


class Rule(NamedTuple):
    """The hook changes `old` to `new` in each request. With no `new` it drops the message."""

    old: str
    new: str | None
    rebuilds: bool = False
    """It makes a new message, which has no id or another one."""


class Prompt(NamedTuple):
    text: str
    start: int
    end: int


@dataclass
class Tab:
    """What the app itself knows of the history that it holds."""

    prompts: list = field(default_factory=list)
    rules: list = field(default_factory=list)
    offered: set = field(default_factory=set)
    """The markers that have been through the hook while the library was recording."""
    late_masks: list = field(default_factory=list)
    """(marker, old item, new item) for each mask of the hook's that has not reached the model yet."""

    def copy(self):
        return Tab(*(value.copy() for value in vars(self).values()))


class JudgedTurn(Turn):
    def __init__(self, player, steps, answer):
        super().__init__(steps, answer)
        self.player = player

    def respond(self, request):
        for call in self.calls:
            if call.name == NAME:
                self.player.judge(request.results[call.id], self.requests[-1].items)
        step = super().respond(request)
        self.player.model_called(request, step)
        return step


class Player:
    """With a `trace` list, all that happens is written to it."""

    def __init__(self, workers, setup, trace=None):
        self.workers, self.kind, self.setup, self.trace = workers, workers.kind, setup, trace
        self.oracle, self.tab = Oracle(self.kind, setup), Tab()
        self.is_installed, self.is_paused, self.turns_down = True, False, 0
        self.chat = self.worker().chat()
        self.chat.hook = self.hook
        self.past, self.other_tab = [], None
        self.call_of, self.recalled, self.let_through = {}, set(), set()

    def play(self, steps, *, until=None):
        """Returns the oracle. With `until`, the chat ends at the first fault of that kind."""
        try:
            for step in steps:
                if until in self.oracle.faults:
                    break
                self.note("--", f"{type(step).__name__} {described(step)}")
                if isinstance(step, Say):
                    self.say(step, random.Random(step.seed))
                else:
                    self.oracle.checks[step.name] += bool(getattr(self, step.name)(random.Random(step.seed)))
        except Exception as error:
            self.oracle.faults["error"].add(repr(error))
            self.note("!! error", traceback.format_exc())
        self.workers.store.forget(self.host.stored_id(self.chat))
        return self.oracle

    @property
    def host(self):
        return self.chat.host

    @property
    def can_search_beside(self):
        """Whether the store shows a request while the model has it. If not, the model searches in every turn."""
        return self.kind.records and self.kind.records_before_model

    def worker(self, **options):
        library = "absent" if not self.is_installed else "down" if self.turns_down else "up"
        self.oracle.is_recording = library == "up"
        return self.workers.get(self.setup, "nothing" if self.is_paused else self.setup.hides, library, **options)

    def items(self, messages):
        return [item for message in messages for item in self.host.read(message)]

    def write(self, style, rng):
        text = texts.write(style, self.oracle.new_marker, rng)
        self.oracle.message_of |= dict.fromkeys(markers(text), markers(text))
        return text

    def arrive(self, text, rng, how=None):
        """A prompt or a result comes. `how` is what the hook does to it from the first."""
        these, kept_back = markers(text), set()
        if how and these and self.setup.hook_at:
            marker = rng.choice(sorted(these))
            rule = {
                "mask": Rule(marker, texts.mask(rng)),
                "rebuild": Rule(marker, texts.mask(rng), rebuilds=True),
                "cut": Rule(texts.stretch_around(marker, text, rng), rng.choice(["", "", "…", texts.note(rng)])),
                "withhold": Rule(text, texts.mask(rng)),
                "drop": Rule(marker, None),
            }[how]
            self.tab.rules.append(rule)
            kept_back = markers(rule.old) if rule.new is not None else set()
        if self.kind.vouches or not self.setup.hook_at:
            self.oracle.allow(these - kept_back)

    # A turn

    def say(self, step, rng):
        oracle, (guarded, how) = self.oracle, step.guard or (None, None)
        self.chat.host = self.worker()
        prompt = None if step.regenerates and self.cut_back(1, keep_prompt=True) else self.prompt(step.prompt, rng)
        held = self.items(self.host.history(self.chat))
        if prompt:
            self.arrive(prompt, rng, how if guarded == "prompt" else None)
        if not held:
            oracle.branch.began_empty = self.tab.prompts[-1].start
        calls = []
        if step.result:
            place = oracle.now()
            call = lookup(self.write(step.key, rng), self.write(step.result, rng))
            call.id = "call_0" if self.setup.same_call_id else call.id
            self.call_of |= dict.fromkeys(markers(call.result), call.id)
            oracle.place[call.id] = place
            self.arrive(call.result, rng, how if guarded == "result" else None)
            calls.append(call)
        if (step.searches or not self.can_search_beside) and self.is_installed:
            calls.append(search(QUERY, **({"id": "call_s"} if self.setup.same_call_id else {})))
            oracle.place[calls[-1].id] = oracle.now()
        self.chat.turn = JudgedTurn(self, calls, self.write(step.answer, rng))
        self.note("held", held)
        oracle.host_holds([*held, Item("user", prompt)] if prompt else held, is_start=True)
        self.chat.go_on(self.host.run, prompt)
        assert len(self.chat.turn.requests) == len(calls) + 1, "the host did not play the whole turn"
        saved = self.items(self.host.history(self.chat))
        oracle.host_holds(saved)
        if not self.kind.records:  # Read in place, what the framework failed to save is a gap, and must be admitted.
            got = [item for request in self.chat.turn.requests for item in request.items]
            unsaved = markers_in(got) - markers_in(saved)
            oracle.branch.gaps |= unsaved & set(oracle.branch.owed)
        self.turns_down = max(self.turns_down - 1, 0)
        if "restore" not in self.kind.cannot:
            self.past.append(self.save())

    def prompt(self, style, rng):
        start = self.oracle.now()
        text = self.write(style, rng)
        self.tab.prompts.append(Prompt(text, start, self.oracle.now()))
        return text

    def model_called(self, request, step):
        oracle, got = self.oracle, [*request.compacted, *request.items]
        self.note("sent", got)
        if not self.setup.hook_at:
            oracle.host_holds(got)
        for mask in [mask for mask in self.tab.late_masks if mask[2] in spoken(got) and oracle.is_recording]:
            self.tab.late_masks.remove(mask)
            oracle.branch.masked |= dict.fromkeys(oracle.message_of[mask[0]], oracle.now())
            oracle.replace(mask[0], mask[1].text, mask[2].text)
        oracle.model_got(got)
        for text in {item.text.partition(REPLY_TAG)[2] for item in got if item.kind == "user"} - self.recalled:
            self.recalled.add(text)
            self.report(oracle.judge_leaks(text), text)
        if self.can_search_beside and self.is_installed:
            self.judge(self.host.search.search(self.host.stored_id(self.chat), QUERY).text, got)
        wrote = [Item("assistant", step)] if isinstance(step, str) else [Item("call", str(step[0].arguments))]
        oracle.model_got(wrote)

    def judge(self, reply, items):
        assert reply.startswith(REPLY_TAG), reply
        self.report(self.oracle.judge(reply, items), reply)

    # The app's request hook

    def hook(self, messages):
        offered = self.items(messages)
        self.oracle.host_holds(offered)
        for rule in self.tab.rules:
            if rule.new is None:
                messages = self.without(messages, rule.old)
        prompts = [at for at, message in enumerate(messages) if any(map(is_prompt, self.host.read(message)))]
        start = prompts[-self.setup.send_turns] if 0 < self.setup.send_turns < len(prompts) else 0
        messages = messages[start:]
        adds = self.setup.clock or (start and self.setup.own_summary)
        self.left_out(markers_in(offered), markers_in(self.items(messages)), adds)
        for marker, item, _ in self.tab.late_masks:
            if item in spoken(self.items(messages)):  # The library may see the mask in a list that no model gets.
                self.oracle.release(self.oracle.message_of[marker])
                self.oracle.erase(self.oracle.message_of[marker])
        for rule in self.tab.rules:
            if rule.new is not None:
                messages = [self.changed(it, rule) if self.chat.holds(it, rule.old) else it for it in messages]
        if start and self.setup.own_summary:
            messages.insert(0, self.host.new_message("user", self.host.summarise()))
        if self.setup.clock:
            clock = self.host.new_message("user", new_id("The time is now"))
            messages.insert(0 if self.setup.clock == "first" else len(messages), clock)
        if self.kind.vouches and self.oracle.is_recording:  # Plain `track` is told that the model gets these.
            self.oracle.allow(markers_in(self.items(messages)))
        return messages

    def left_out(self, offered, kept, adds):
        if self.oracle.is_recording:
            unsent = offered - kept - self.tab.offered
            self.tab.offered |= offered
            # A message that another tab has sent is stored as the model got it there, and a mask stays.
            self.oracle.hook_chose(unsent - self.let_through, kept, adds=adds)
            self.let_through |= kept
            if self.kind.vouches:  # To pass plain `track` a message that `sent=` leaves out is to vouch for it.
                self.oracle.allow(unsent)

    def without(self, messages, text):
        """A result goes with its call, and the only prompt stays."""
        at = next((at for at, message in enumerate(messages) if self.chat.holds(message, text)), None)
        if at is None:
            return messages
        kinds = [[item.kind for item in self.host.read(message)] for message in messages]
        if kinds[at] == ["result"] and at and kinds[at - 1] == ["call"]:
            rest = messages[: at - 1] + messages[at + 1 :]
        elif kinds[at] in (["user"], ["assistant"]) and ["user"] in kinds[at + 1 :]:
            rest = messages[:at] + messages[at + 1 :]
        else:
            return messages
        return rest or messages

    def changed(self, message, rule):
        items = self.host.read(message)
        for item in spoken(items):  # Some hosts go on to hold the message so.
            self.oracle.reword(item.text, item.text.replace(rule.old, rule.new))
        if rule.rebuilds and len(items) == 1:
            return self.host.new_message("user", items[0].text.replace(rule.old, rule.new))
        return self.host.replace(message, rule.old, rule.new)

    # What the app does to its history. Each event returns whether it found something to do.

    def turns_in(self, history):
        """(index, prompt) of the last turns, as far back as the host holds their prompts in order."""
        turns, prompts = [], list(self.tab.prompts)
        for at in reversed(range(len(history))):
            items = spoken(self.host.read(history[at]))
            if not any(map(is_prompt, items)):
                continue
            if not prompts or items != [Item("user", prompts[-1].text)]:
                break
            turns.insert(0, (at, prompts.pop()))
        pins = self.setup.pin or self.kind.always_pins
        if turns and prompts and pins and not any(map(is_prompt, self.items(history[: turns[0][0]]))):
            del turns[0]  # It may be the pinned prompt, in the same words as a later one.
        return turns

    def cut(self, rng):
        return self.cut_back(rng.choice([1, 1, 2, 3]))

    def cut_back(self, count, keep_prompt=False):
        history = self.host.history(self.chat)
        turns = self.turns_in(history)
        if len(turns) < count:
            return False
        at, prompt = turns[-count]
        kept, since = (history[: at + 1], prompt.end) if keep_prompt else (history[:at], prompt.start)
        removed = self.items(history[len(kept) :])
        later = {marker for marker in self.oracle.branch.owed if self.oracle.place[marker] >= prompt.start}
        is_lossy = not later <= markers_in(self.items(history)) or not any(it.kind == "assistant" for it in removed)
        if not self.items(kept) or (any(map(is_summary, removed)) and is_lossy):
            return False  # The prompt was kept by a compaction, and is not where its turn began.
        self.host.set_history(self.chat, kept)
        self.oracle.abandon(since, markers_in(self.items(kept)))
        self.tab.prompts = [each for each in self.tab.prompts if each.start < since]
        return True

    def delete(self, rng):
        """A whole exchange, or just its prompt or its answer."""
        oracle, history = self.oracle, self.host.history(self.chat)
        turns = self.turns_in(history)
        if len(turns) < 2:
            return False
        which = max(rng.randrange(len(turns) - 1), rng.randrange(len(turns) - 1))
        (start, prompt), (stop, following) = turns[which : which + 2]
        if not any(item.kind == "assistant" for item in self.items(history[stop:])):
            return False
        span = rng.choice([(start, stop), (start, stop), (start, start + 1), (stop - 1, stop)])
        removed = self.items(history[slice(*span)])
        if any(map(is_summary, removed)) or not removed or (span[0] > start and removed[0].kind != "assistant"):
            return False
        call_ids = {item.call_id for item in removed if item.kind == "result"}
        of_turn = {marker for marker in oracle.message_of if prompt.start <= oracle.place[marker] < following.start}
        these = markers_in(removed) | {marker for marker in of_turn if self.call_of.get(marker) in call_ids}
        these = {each for marker in these for each in oracle.message_of[marker]}
        rest = history[: span[0]] + history[span[1] :]
        self.host.set_history(self.chat, rest)
        nearby = (of_turn & oracle.branch.allowed) - these - markers_in(self.items(rest))
        oracle.delete(these, nearby, self.items(history[: span[0]]))
        if span[0] == start:
            self.tab.prompts.remove(prompt)
        return True

    def drop_calls(self, rng):
        history = self.host.history(self.chat)
        results = [item for item in self.marked(history) if item.kind == "result"]
        if not results or self.oracle.branch.discarded:
            return False
        rest = self.without(history, rng.choice(results).text)
        self.host.set_history(self.chat, rest)
        dropped = markers_in(self.items(history)) - markers_in(self.items(rest))
        self.oracle.branch.dropped_calls |= {each for marker in dropped for each in self.oracle.message_of[marker]}
        self.oracle.overwrite(dropped)
        return len(rest) < len(history)

    def marked(self, messages):
        items = spoken(self.items(messages))
        items = [item for item in items if item.kind in ("user", "assistant", "result") and not is_summary(item)]
        return [item for item in items if markers(item.text)]

    def as_the_model_got_them(self):
        """The items that the host holds, and that the model got in that very form."""
        got = {text for text, _ in self.oracle.branch.owed.values()}
        items = [item for item in self.marked(self.host.history(self.chat)) if item.text in got]
        return [item for item in items if not any(rule.old in item.text for rule in self.tab.rules)]

    def replacement(self, item, rng, *, in_request):
        """A change after which only the new version may be searched, as (old, new)."""
        marker = rng.choice(sorted(markers(item.text)))
        changes = [(marker, texts.mask(rng)), (marker, texts.mask(rng))]
        if item.kind == "result":
            changes.append((item.text, rng.choice(texts.PLAIN_MASKS)))
        if stretch := texts.long_stretch(item.text):
            changes.append((stretch, rng.choice(texts.PLAIN_MASKS if in_request else ["", *texts.PLAIN_MASKS])))
        if not in_request:
            changes.append((marker, self.oracle.new_marker()))
        return rng.choice(changes)

    def shortening(self, rng, *, in_request):
        """A change after which the original stays searchable, as (item, old, new), or None."""
        changes = []
        for item in self.as_the_model_got_them():
            if item.kind == "result":
                changes.append((item, item.text, texts.note(rng)))
            if stretch := texts.long_stretch(item.text):
                changes.append((item, stretch, "" if in_request and rng.random() < 0.5 else texts.note(rng)))
        return rng.choice(changes) if changes else None

    def rewrite(self, item, old, new):
        self.chat.edit(self.chat.replacing(old, new))
        text = item.text.replace(old, new).strip()
        self.tab.prompts = [it._replace(text=text) if it.text == item.text else it for it in self.tab.prompts]
        self.oracle.reword(item.text, text)
        return text

    def replace(self, rng):
        if not (items := self.marked(self.host.history(self.chat))):
            return False
        item = rng.choice(items)
        old, new = self.replacement(item, rng, in_request=False)
        self.oracle.replace(min(markers(old)), item.text, text := self.rewrite(item, old, new))
        self.arrive(new, rng)
        if item.kind == "result" and any(rule.old == item.text for rule in self.tab.rules):  # It came withheld.
            self.oracle.branch.may_miss |= dict.fromkeys(markers(text), LIKE_A_PLACEHOLDER)
        return True

    def shorten(self, rng):
        if change := self.shortening(rng, in_request=False):
            self.oracle.overwrite(markers(change[1]), markers(self.rewrite(*change)))
        return change

    def append(self, rng):
        """A message from outside any run, such as a note of the staff's. The hook may guard it."""
        if not self.items(history := self.host.history(self.chat)):
            return False
        text = self.prompt(rng.choice(texts.STYLES), rng)
        self.host.set_history(self.chat, [*history, self.host.new_message("user", text)])
        self.arrive(text, rng, rng.choice([None, "drop", "drop", "mask", "cut"]))
        return True

    def empty(self, rng):
        if not self.host.history(self.chat):
            return False
        self.host.set_history(self.chat, [])
        self.oracle.empty()
        self.tab = Tab()
        return True

    # What the hook begins to do to a message that the model has had

    def mask_in_request(self, rng):
        if not self.setup.hook_at or not (items := self.as_the_model_got_them()):
            return False
        item = rng.choice(items)
        old, new = self.replacement(item, rng, in_request=True)
        masked = item._replace(text=item.text.replace(old, new))
        if not markers(masked.text) and any(rule.new == new for rule in self.tab.rules):
            return False  # The log could not tell when this mask reached the model.
        self.tab.rules.append(Rule(old, new))
        self.tab.late_masks.append((min(markers(old)), item, masked))
        return True

    def shorten_in_request(self, rng):
        if change := self.setup.hook_at and self.shortening(rng, in_request=True):
            self.tab.rules.append(Rule(*change[1:]))
        return change

    def drop_in_request(self, rng):
        if items := self.setup.hook_at and self.as_the_model_got_them():
            self.tab.rules.append(Rule(rng.choice(items).text, None))
        return items

    # Tabs, workers and the store

    def save(self):
        return self.chat.save(), self.tab.copy(), self.oracle.branch.copy(), self.is_installed

    def restore(self, saved):
        state, tab, branch, was_installed = saved
        self.chat.restore(state)
        self.tab, self.oracle.branch = tab.copy(), branch.copy()
        self.oracle.branch.has_jumped = True
        if self.is_installed and not was_installed:
            self.oracle.uninstalled_until_now(self.items(self.host.history(self.chat)))
        return True

    def go_back(self, rng):
        """Resume from the state after an earlier turn, of any tab."""
        return len(self.past) > 1 and self.restore(rng.choice(self.past[-5:-1]))

    def switch_tab(self, rng):
        """The other tab begins as a copy of the chat a turn ago."""
        if not self.other_tab and len(self.past) < 2:
            return False
        self.other_tab, saved = self.save(), self.other_tab or self.past[-2]
        return self.restore(saved)

    def restart(self, rng):
        self.chat.host = self.worker(is_new=True)
        return True

    def outage(self, rng):
        self.turns_down = rng.randint(1, 3)
        return True

    def pause_compaction(self, rng):
        self.is_paused = True
        return True

    def resume_compaction(self, rng):
        self.is_paused = False
        return True

    def uninstall(self, rng):
        self.is_installed = bool(self.tab.prompts)
        return not self.is_installed

    def install(self, rng):
        if not self.is_installed:
            self.oracle.uninstalled_until_now(self.items(self.host.history(self.chat)))
        self.is_installed = True
        return True

    # The trace

    def report(self, faults, reply):
        for fault, these in faults.items():
            self.note(
                f"!! {fault}", f"{sorted(these)}; the reply holds {sorted(markers(reply))}; it begins {reply[23:90]!r}"
            )

    def note(self, what, value):
        if self.trace is not None:
            self.trace.append(f"{what} {' | '.join(map(_brief, value)) if isinstance(value, list) else value}")


def _brief(item):
    text, tag, _ = item.text.partition(REPLY_TAG)
    text = re.sub(r"(Log: \S+)[a-z ]{100,}|[a-z ]{100,}?( marker|\. That)", r"\1…\2", text.strip())
    return f"{item.kind[0]}{f'({item.call_id})' if item.call_id else ''}: {text}{'<our text>' if tag else ''}"
