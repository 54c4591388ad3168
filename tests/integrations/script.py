"""What our scenarios and adapters share, beside the scripted model of `history_search.testing`."""

from history_search.testing import NAME, TURN, Call, Turn, lookup, new_id, search

__all__ = ["APP_PROMPT", "NAME", "TURN", "Call", "ModelDown", "Turn", "lookup", "new_id", "search"]

APP_PROMPT = "You are the app's assistant."


class ModelDown(Exception):
    pass
