import pytest

from history_search import StoreUnavailable

from .hosts.openai_agents import OpenAIAgents
from .hosts.pydantic_ai import PydanticAI
from .script import lookup


@pytest.mark.parametrize("kind", [PydanticAI, OpenAIAgents])
def test_recall_makes_no_more_tries_at_a_store_that_is_down(kind, sqlite, monkeypatch):
    """Each try would wait for a timeout."""
    tries = {False: 0, True: 0}

    def refuse(*arguments, **options):
        tries[recall] += 1
        raise StoreUnavailable("the database is down")

    monkeypatch.setattr(sqlite, "_chat", refuse)
    for recall in tries:
        kind(sqlite, "async", recall=recall).chat().say("What is the staging server?", lookup("x"))
    assert tries[True] == tries[False] > 0
