"""The plain loop, with `after=`. Where its list holds only stock phrases, it does what the manual says to do."""

from ..world import markers
from . import track


class Host(track.Host):
    limits = staticmethod(lambda config: {})

    def record(self, state, sent):
        held = track.plain(state.held)
        return self.search.track("chat", held, summary=state.summary, sent=sent, after=state.head_id)

    def owed(self, sent):
        return self.world.live

    def compact(self, state):
        shortened = self.shortened(state)
        if self.config["track_often"] or not self.is_distinct(shortened) or state.unrecorded > self.config["keep"]:
            return shortened._replace(head_id=self.track(state).head_id, unrecorded=0)
        return shortened

    def cut(self, state, n, keep_prompt=False):
        cut = super().cut(state, n, keep_prompt)
        if cut is None:
            return None
        dropped = len(state.held) - len(cut.held) - state.unrecorded
        if self.is_distinct(cut):
            return cut._replace(unrecorded=-dropped)
        branch = self.world.store.branch("chat", state.head_id).messages
        return cut._replace(head_id=branch[-1 - dropped].id)

    def is_distinct(self, state):
        """Whether the end of the list holds a recorded message that was said only once."""
        return bool(self.tracked & markers([message for message in state.held if "_kept" not in message]))
