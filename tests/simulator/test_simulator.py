"""A few seeds of each host, and proof that the oracle can fail. `python -m tests.simulator` runs any number."""

import pytest

from ..integrations.hosts import adapters
from ..integrations.hosts.loops import BareLoop, Loop
from .player import Player, Workers
from .script import draw


def faults_of(kind, seeds):
    with Workers(kind) as workers:
        return {seed: dict(Player(workers, setup).play(steps).faults) for seed, (setup, steps) in chats(kind, seeds)}


def chats(kind, seeds):
    return [(seed, draw(seed, kind)) for seed in range(seeds)]


@pytest.mark.parametrize("kind", [kind for kind in adapters("HOSTS") + adapters("VARIANTS") if kind is not BareLoop])
def test_with_ids_or_a_token_a_search_returns_exactly_what_is_hidden(kind):
    faults = faults_of(kind, 6 if kind in adapters("HOSTS") else 2)
    assert {seed: found for seed, found in faults.items() if found} == {}


def test_bare_lists_never_give_the_model_text_that_it_did_not_get():
    faults = faults_of(BareLoop, 12)
    assert [seed for seed, found in faults.items() if {"never got", "error"} & set(found)] == []


class RecordsBeforeTheHook(Loop):
    async def track(self, chat, sent):
        return await super().track(chat, self.history(chat))


class ShowsEverything(Loop):
    async def track(self, chat, sent):
        return await super().track(chat, sent[-1:])


class KeepsWhatWasCut(Loop):
    """Goes on telling the library of messages that the app has removed."""

    async def track(self, chat, sent):
        kept = vars(chat).setdefault("kept", {})
        kept |= {message["_id"]: message for message in self.history(chat)}
        return self.search and self.search.track(chat.id, self.tracked(kept.values()), sent=self.tracked(sent))


@pytest.mark.parametrize(
    ("kind", "fault"),
    [
        (RecordsBeforeTheHook, "never got"),
        (RecordsBeforeTheHook, "missed"),
        (ShowsEverything, "visible"),
        (KeepsWhatWasCut, "discarded"),
    ],
)
def test_the_oracle_catches_a_faulty_integration(kind, fault):
    with Workers(kind) as workers:
        assert any(fault in Player(workers, setup).play(steps).faults for _, (setup, steps) in chats(kind, 100))
