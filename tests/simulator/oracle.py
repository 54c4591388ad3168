"""The truth about a simulated chat, and the judge of each reply.

A fault is one of `FAULTS`. Where two histories give the library the very same lists, a reply that fits the other
history is no fault, and is counted under the name of that pair. The pairs are told from the lists alone.
"""

import copy
import itertools
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from difflib import SequenceMatcher

from history_search.testing import REPLY_TAG

from ..integrations.checks import UNAVAILABLE, UNRECORDED
from .texts import QUERY, markers

FAULTS = ("never got", "discarded", "missed", "visible", "error")

LIKE_A_WINDOW = "a deletion at the start of the list / a window"
UNKNOWN_PIN = "a window that pins a message from the middle of the chat / a deletion or an edit after it"
UNSEEN = "an edit that was compacted away during an outage / no edit"
LIKE_A_SUMMARY = "no ids: a changed message beside a deleted one / a summary of both"
LIKE_AN_EDIT = "no ids: a compaction that keeps repeated words or just the prompt / an edit"
LIKE_A_DELETION = "no ids: a window that begins with the same words as before / a deletion"
LIKE_A_REWRITE = "a hook drops one message and adds another / it rewrites the first, and there is no gap"
ONLY_COPY = "read in place: the app overwrote the only copy / it discarded that text"
NOTES_CUT = "read in place: the app cut the only turns that noted a request / no such turns"
CALLS_OR_MORE = "calls dropped, then another edit before the next turn / one deletion"
OTHER_ORIGIN = "no token: this list / one that went back to its last known message, or began afresh"
OTHER_TAB = "no token: this tab / the chat's last tab, edited or summarised"
EDIT_IN_AN_OUTAGE = "an edit and further changes in an outage / one edit, where the lists first differ"
ARRIVED_SHORT = "a text that came in an outage and was shortened before its end / one that came so"
WORDS_AGAIN = "no ids: a window that passed the list in an outage, and repeats its words / an edit after those words"
OTHER_LIFE = "no token: a session that was emptied or restored unseen / a window that passed in an outage"
ALL_CHANGED = "no ids: every message that stays was changed / a window that has passed the list"
LIKE_A_PLACEHOLDER = "a short result in the place of a placeholder / another placeholder"
ERASED_ELSEWHERE = "a new version of a message that another tab erased / a copy of a forgotten one"
PIN_EDITED = "a pinned prompt was changed, and all that the list held after it was cut / an edit of that prompt"
NO_OUTAGE = "no token: turns that came and went in an outage / no such turns"


def spoken(items):
    """The items without our own words: the replies of the tool, and recalled text."""
    return [item._replace(text=item.text.partition(REPLY_TAG)[0].strip()) for item in items]


def markers_in(items):
    return markers("\n".join(item.text for item in spoken(items)))


def is_summary(item):
    return item.kind == "summary" or "Small talk" in item.text


def is_prompt(item):
    return item.kind == "user" and not is_summary(item)


def _without_summaries(items):
    return [item for item in items if not is_summary(item)]


def _shared(old, new):
    return next((at for at, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), min(len(old), len(new)))


def _kept_prompts(old, new):
    old, new = _without_summaries(old), _without_summaries(new)
    prompts = list(itertools.takewhile(is_prompt, new))
    if prompts and prompts[-1] not in old[:-1]:
        prompts.pop()  # The request's own.
    elif any(pair == tuple(new[len(prompts) - 1 :][:2]) for pair in itertools.pairwise(old)):
        prompts = prompts[:-1]  # It begins the tail.
    return prompts


@dataclass
class Branch:
    """What is true of one tab. It is saved and restored with the host's own state."""

    allowed: set = field(default_factory=set)
    """What a reply may quote: the model got or wrote it here, or the app vouched for it, and it was not discarded."""
    owed: dict = field(default_factory=dict)
    """What a reply must quote when it is hidden, as {marker: (the text that the model got, when)}."""
    first_forms: dict = field(default_factory=dict)
    """The text in which an abandoned turn got a marker that is still on the branch."""
    gaps: set = field(default_factory=set)
    """What could not be recorded. A reply must quote it, or admit a gap."""
    may_hide_gap: dict = field(default_factory=dict)
    may_show: dict = field(default_factory=dict)
    may_miss: dict = field(default_factory=dict)
    """All three are {marker: the pair of histories that excuses it}."""
    rewritten: dict = field(default_factory=dict)
    """{marker: the erasure that this branch's own new version of its message came from}."""
    noted: dict = field(default_factory=dict)
    masked: dict = field(default_factory=dict)
    """Both are {marker: when}: the library first saw the model get it, or saw a request mask it."""
    opening: set = field(default_factory=set)
    """The texts of the first exchange that the library saw."""
    kept_prompts: list = field(default_factory=list)
    """What the last compaction left in front of a stretch that it took."""
    lost_its_start: bool = False
    last_list: list = field(default_factory=list)
    recorded_list: list | None = None
    """The last list that the library saw, or None if it has seen none of this line."""

    # Since `recorded_list`:
    discarded: set = field(default_factory=set)
    dropped_calls: set = field(default_factory=set)
    replaced: dict = field(default_factory=dict)
    """{marker: the text that took its message's place}."""
    has_jumped: bool = False
    has_shortened: bool = False
    missed_lists: bool = False
    missed_compaction: bool = False
    began_empty: int = 0
    """When a turn began with an empty history."""

    def copy(self):
        return Branch(**{name: copy.copy(value) for name, value in vars(self).items()})


class Oracle:
    def __init__(self, kind, setup):
        self.kind, self.setup = kind, setup
        self.branch = Branch()
        self.is_recording = True
        self.faults, self.pairs, self.checks = defaultdict(set), set(), Counter()
        self._clock = itertools.count(1)
        self.place = {}
        """Where each marker, and each call id or summary that occurs only once, stands in its branch."""
        self.message_of = {}
        """{marker: all the markers of its message}."""
        self.erased = {}
        """{marker: when}. What one tab erased, the others can no longer expect."""
        self._may_miss_anywhere = {}
        self._ever_allowed = set()
        self._known = set()
        self._last_recorded, self._last_list = set(), []
        self._placed_with = {}
        """For what the library first saw after an outage, the branch as it was then."""

    def now(self):
        return next(self._clock)

    def new_marker(self):
        marker = f"{QUERY}{(now := self.now())}x"
        self.place[marker] = now
        return marker

    def allow(self, these):
        self.branch.allowed |= these
        self._ever_allowed |= these

    # The model's log

    def model_got(self, items):
        branch, now = self.branch, self.now()
        for item in spoken(items):
            for marker in (these := markers(item.text)):
                if marker not in branch.owed:
                    branch.owed[marker] = (
                        branch.first_forms.get(marker, marker if item.kind == "call" else item.text),
                        now,
                    )
                    branch.gaps.add(marker)
                if self.is_recording and branch.owed[marker][0] in item.text and marker in branch.gaps:
                    branch.noted[marker] = now
                    branch.gaps.discard(marker)
            self.allow(these)

    def hook_chose(self, unsent, sent, *, adds):
        """A hook kept the messages of `unsent` out of their first request, and let those of `sent` through.

        `adds`: it also put a message of its own into that request.
        """
        branch = self.branch
        unsent -= set(branch.owed)
        branch.gaps |= unsent
        branch.may_hide_gap |= dict.fromkeys(unsent if adds else (), LIKE_A_REWRITE)
        branch.gaps -= sent - set(branch.owed)

    # What the app does to its history

    def abandon(self, since, kept):
        """The end of the branch is cut off. `kept` are the markers that the host still holds."""
        branch = self.branch
        self.discard({marker for marker in self.message_of if self.place[marker] >= since} - kept)
        got_since = {marker: text for marker, (text, when) in branch.owed.items() if when >= since}
        self.release(set(got_since))
        branch.first_forms |= got_since
        if not self.kind.records and not self.kind.has_token:
            self._forget_notes(since)
        branch.has_jumped = True

    def _forget_notes(self, since):
        """A host that keeps our notes in its turns is, once these are cut, just as it was before them."""
        branch = self.branch
        unnoted = {marker for marker, when in branch.noted.items() if when >= since}
        branch.gaps |= unnoted & set(branch.owed)
        masked = {marker for marker, when in branch.masked.items() if when >= since}
        branch.may_show |= dict.fromkeys(masked, NOTES_CUT)

    def delete(self, these, nearby, before):
        """`nearby` were hidden within the deleted stretch, and `before` are the items that stay in front of it."""
        branch = self.branch
        self.erase(these | nearby)
        self.release(nearby)
        self.discard(these)
        texts = [item for item in spoken(before) if item.kind in ("user", "assistant") and not is_summary(item)]
        is_first_exchange = (branch.recorded_list is None or branch.lost_its_start) and sum(map(is_prompt, texts)) <= 1
        is_pin = (self.setup.pin and len(texts) == 1) or all(item in branch.kept_prompts for item in texts)
        if self.kind.records and (is_first_exchange or is_pin or all(item.text in branch.opening for item in texts)):
            branch.may_show |= dict.fromkeys(branch.discarded | these, LIKE_A_WINDOW)
            branch.lost_its_start |= not texts

    def replace(self, marker, old_text, new_text):
        """Only the new version of the marker's message may be searched, once the model has got it."""
        branch, old, new = self.branch, self.message_of[marker], markers(new_text)
        if any(branch.rewritten.get(each) != self.erased[each] for each in old if each in self.erased):
            branch.may_miss |= dict.fromkeys(new, ERASED_ELSEWHERE)
        when = self.erase(old)
        self.discard(old - new)
        self.release(old)
        branch.replaced |= dict.fromkeys(old - new, new_text)
        branch.rewritten |= dict.fromkeys(new, when)
        self.reword(old_text, new_text)
        for each in new - old:
            self.place[each] = self.place[marker]
        self.message_of |= dict.fromkeys(old | new, old | new)

    def reword(self, old_text, new_text):
        if old_text in self.branch.opening:
            self.branch.opening.add(new_text)

    def overwrite(self, these, remaining=frozenset()):
        """The app shortens its own history. A host that is read in place has nothing else.

        There the markers `remaining` in a shortened text are in a new version, which no request has held yet.
        """
        self.branch.has_shortened = True
        if self.kind.records:
            self.branch.may_hide_gap |= dict.fromkeys(these & self.branch.gaps, ARRIVED_SHORT)
        else:
            self.branch.may_miss |= dict.fromkeys(these, ONLY_COPY)
            self.release(remaining)
            self.branch.gaps |= remaining

    def empty(self):
        self.branch = Branch()

    def uninstalled_until_now(self, held):
        """The library cannot know of what the host let go before it came."""
        self.release(set(self.branch.owed) - markers_in(held))

    def discard(self, these):
        branch = self.branch
        branch.discarded |= these & branch.allowed
        branch.allowed -= these
        self.release(these)
        self._may_miss_anywhere |= dict.fromkeys(branch.dropped_calls, CALLS_OR_MORE)

    def release(self, these):
        self.branch.gaps -= these
        for marker in these:
            self.branch.owed.pop(marker, None)
            self.branch.first_forms.pop(marker, None)

    def erase(self, these):
        now = self.now()
        self.erased |= dict.fromkeys(these, now)
        return now

    # The lists that the host holds, and the other histories that they would fit

    def host_holds(self, items, *, is_start=False):
        if not self.kind.records:  # The host's own history is read, so nothing has to be told from lists.
            return
        branch = self.branch
        items = [item for item in spoken(items) if item.kind != "system" or is_summary(item)]
        if not self.is_recording:
            branch.missed_lists = True
            branch.missed_compaction |= not is_start and items[: len(branch.last_list)] != branch.last_list
            branch.last_list = items
            return
        if self._may_be_new_life(items):
            self._known.clear()
            self.erase(set(self.message_of) - markers_in(items))
        if branch.began_empty and self.kind.erases_emptied:
            self.erase({marker for marker in self.message_of if self.place[marker] < branch.began_empty})
            self._known = {anchor for anchor in self._known if self.place[anchor] >= branch.began_empty}
        if branch.missed_lists:  # A new version that changed again before any list of it was recorded.
            texts = {item.text for item in items}
            branch.may_show |= {marker: UNSEEN for marker, text in branch.replaced.items() if text not in texts}
        shares_nothing = not any(item in items for item in branch.recorded_list or ())
        if branch.missed_compaction or (branch.missed_lists and shares_nothing):
            self._unseen_edits(items)
        if (
            branch.recorded_list
            and branch.missed_lists
            and (branch.has_jumped or branch.discarded or branch.has_shortened)
        ):
            self._edit_in_an_outage(branch.recorded_list, items)
        if branch.replaced and branch.has_jumped and all(map(is_prompt, _without_summaries(items))):
            branch.may_miss |= dict.fromkeys(set(branch.owed) - markers_in(items), PIN_EDITED)
        if branch.recorded_list:
            self._unknown_pin(branch.recorded_list, items)
        if branch.recorded_list and not self.kind.has_ids:
            self._readings_without_ids(branch.recorded_list, items)
        if not self.kind.has_token or branch.recorded_list is None:
            self._readings_without_token(items)
        self._note_recorded(items)

    def _may_be_new_life(self, items):
        """To rewrite a session, the app clears it. If it then holds nothing of the last list, it was emptied."""
        branch = self.branch
        if not self.kind.erases_emptied or self.kind.has_token or not branch.has_jumped:
            return False
        is_rewritten = branch.discarded or branch.has_shortened
        return len(items) == 1 or (is_rewritten and not self._anchors(items) & self._anchors(self._last_list))

    def _note_recorded(self, items):
        branch = self.branch
        first_prompt = next((at for at, item in enumerate(items) if is_prompt(item)), 0)  # A greeting may precede it.
        answers = (at for at, item in enumerate(items) if item.kind == "assistant" and at >= first_prompt)
        first_answer = next(answers, len(items))
        prompts = [item.text for item in items[:first_answer] if is_prompt(item)]
        old_answer = next((item for item in branch.recorded_list or () if item.kind == "assistant"), None)
        was_answered = old_answer and not (branch.has_jumped and branch.discarded and old_answer not in items)
        if branch.recorded_list is None or (not was_answered and prompts and branch.opening.issuperset(prompts)):
            branch.opening |= {item.text for item in items[: first_answer + 1]}
        for anchor in (anchors := self._anchors(items)):
            self.place.setdefault(anchor, self.now())
        if branch.missed_lists:
            self._placed_with |= dict.fromkeys(anchors - self._known, branch.copy())
        self._known |= anchors
        if any(is_summary(item) and item not in (branch.recorded_list or ()) for item in items):
            branch.kept_prompts = _kept_prompts(branch.recorded_list or [], items)
        self._last_recorded, self._last_list = branch.allowed | set(branch.may_show), items
        branch.last_list = branch.recorded_list = items
        branch.discarded, branch.dropped_calls, branch.replaced = set(), set(), {}
        branch.has_jumped = branch.has_shortened = branch.missed_lists = branch.missed_compaction = False
        branch.began_empty = 0

    def _anchors(self, items):
        """What these items hold that was said only once."""
        call_ids = {item.call_id for item in items if item.call_id and not self.setup.same_call_id}
        summaries = {item.text for item in items if is_summary(item) and not self.setup.same_summary}
        return markers_in(items) | call_ids | summaries

    def _unseen_edits(self, items):
        """An edit shows only while the list still holds an ordinary message from before it."""
        branch = self.branch
        ordinary = [item for item in items if item.text not in branch.opening]
        earliest = min((self.place[marker] for marker in markers_in(ordinary) & self._known), default=None)
        for marker in branch.discarded:
            if earliest is None or earliest > self.place[marker]:
                branch.may_show[marker] = UNSEEN
        branch.may_hide_gap |= dict.fromkeys(branch.gaps & set(branch.rewritten), UNSEEN)

    def _edit_in_an_outage(self, old, new):
        """The app changed its list unseen. Where the two lists first differ, that may have been an edit."""
        shared = _shared(old, new)
        is_placed = self.kind.has_ids and markers_in(old[shared:]) & markers_in(new)
        if (shared or any(map(is_summary, old)) or any(item in old for item in new)) and not is_placed:
            gone = self._from(markers_in(old[shared:])) - (markers_in(old[:shared]))
            self.branch.may_miss |= dict.fromkeys(gone, EDIT_IN_AN_OUTAGE)

    def _from(self, these):
        """All that the branch holds from the first of these markers on."""
        since = min((self.place[marker] for marker in these), default=float("inf"))
        return {marker for marker in {*self.branch.owed, *self.branch.gaps} if self.place[marker] >= since}

    def _unknown_pin(self, old, new):
        """A host pins the first message that it holds. Once the app has deleted the chat's first, that is another."""
        if (
            not new
            or old[0] != new[0]
            or (markers(old[0].text) and old[0].text in self.branch.opening)
            or any(map(is_summary, new))
        ):
            return
        gone = [item for item in old[_shared(old, new) :] if item not in new]
        if self.branch.lost_its_start and any(item.kind in ("user", "assistant") for item in gone):
            self._may_miss_anywhere |= dict.fromkeys(self._messages([old[0], *gone]) - markers_in(new), UNKNOWN_PIN)

    def _readings_without_ids(self, old, new):
        branch, shared = self.branch, _shared(old, new)
        gone = markers_in(old[shared:]) - markers_in(new)
        is_all_changed = branch.discarded and not any(item in old for item in new[shared:])
        if gone and ((all(map(is_prompt, new[shared:])) and not branch.dropped_calls) or is_all_changed):
            branch.may_miss |= dict.fromkeys(self._from(gone) - markers_in(new), LIKE_AN_EDIT)
        is_past_opening = any(not is_summary(item) and item.text not in branch.opening for item in old[:shared])
        for start in range(shared + 1, len(old)) if is_past_opening else ():
            lacks_words = any(item.kind in ("user", "assistant") for item in old[shared:start])
            if lacks_words and old[start:] == new[shared : shared + len(old) - start]:
                self._may_miss_anywhere |= dict.fromkeys(self._messages(old[shared:start]), LIKE_A_DELETION)
        repeats = any(item in new and not is_summary(item) for item in old[1:])
        if branch.missed_compaction and repeats and not markers_in(old) & markers_in(new[1:]):
            branch.may_miss |= dict.fromkeys(self._from(markers_in(old) - markers_in(new)), WORDS_AGAIN)
        if branch.discarded and not any(item in old for item in new) and not all(map(is_prompt, new)):
            branch.may_show |= dict.fromkeys(branch.discarded, ALL_CHANGED)
        if branch.discarded and self._is_like_a_window(old, new):
            branch.may_show |= dict.fromkeys(branch.discarded, LIKE_A_WINDOW)
        if branch.discarded:
            for _, start, stop, new_start, new_stop in SequenceMatcher(None, old, new, False).get_opcodes():
                is_summary_and_prompt = (start, stop, len(new)) == (0, len(old), 2) and all(map(is_prompt, new))
                if (new_stop - new_start == 1 and stop - start > 1 and stop < len(old)) or is_summary_and_prompt:
                    branch.may_show |= dict.fromkeys(self._messages(old[start:stop]), LIKE_A_SUMMARY)

    def _is_like_a_window(self, old, new):
        """Whether `new` is the opening of `old`, its end and new messages, and is not simply `old` cut and gone on."""
        old, new = _without_summaries(old), _without_summaries(new)
        shared = _shared(old, new)
        if not any(item in old for item in new[shared:]):
            return False
        if self.branch.missed_compaction and not any(item in old for item in new[1:]):  # Only a pinned one stays.
            return True
        pinned = [at for at in range(shared + 1) if all(item.text in self.branch.opening for item in old[:at])]
        ends = ((at, old[start:]) for at in pinned for start in range(at + 1, len(old)))
        return any(new[at : at + len(end)] == end for at, end in ends)

    def _messages(self, items):
        """All markers from the first of these items to the last, shortened ones included."""
        places = [self.place[anchor] for anchor in self._anchors(items) if anchor in self.place]
        between = {it for it in self.message_of if places and min(places) <= self.place[it] <= max(places)}
        return {each for marker in between for each in self.message_of[marker]}

    def _readings_without_token(self, items):
        branch = self.branch
        if branch.missed_lists:
            branch.may_hide_gap |= dict.fromkeys(branch.gaps, NO_OUTAGE)
            for anchor in self._anchors(items) & set(self._placed_with):  # This list follows that one, right or wrong.
                branch.may_show |= self._placed_with[anchor].may_show
                branch.may_miss |= self._placed_with[anchor].may_miss
        knows_its_line = self.kind.has_ids or self.kind.erases_emptied  # In a session, the last turn serves.
        if knows_its_line and not (branch.has_jumped or branch.missed_lists):
            return
        last_known = max((self.place[anchor] for anchor in self._anchors(items) & self._known), default=0)
        later = {marker for marker in {*branch.owed, *branch.gaps} if self.place[marker] > last_known}
        branch.may_miss |= dict.fromkeys(later - markers_in(items), OTHER_ORIGIN)
        if branch.has_jumped:
            rewritten = self._rewritten_elsewhere()
            self._may_miss_anywhere |= dict.fromkeys(rewritten, OTHER_TAB)
            # If the list no longer holds the message, or only a part, nothing says which tab's version it had.
            held = markers_in(items)
            absent = {it for it in rewritten - held if branch.has_shortened or not self.message_of[it] & held}
            branch.may_show |= dict.fromkeys(absent, OTHER_TAB)
        ordinary = [item for item in items if item.text not in branch.opening] if branch.opening else items[1:]
        is_placed = self._anchors(ordinary) & self._known
        summaries = {item.text for item in items if is_summary(item)}
        if (branch.missed_lists or branch.has_jumped) and summaries - self._known:
            # A new summary stands for the last tab's turns, from the last ordinary message that the list shares.
            since = max((self.place[anchor] for anchor in is_placed - summaries), default=0)
            has_tail = any(self._anchors([item]) & is_placed for item in items if not is_prompt(item))
            if not has_tail and (branch.missed_lists or not is_placed):
                branch.may_show |= {it: OTHER_TAB for it in self._last_recorded if self.place[it] > since}
        if branch.has_jumped:
            last_tools = {(item.kind, item.call_id): item for item in self._last_list if item.call_id}
            changed = [item for item in items if last_tools.get((item.kind, item.call_id), item) != item]
            branch.may_miss |= dict.fromkeys(markers_in(changed) - self._known, LIKE_A_PLACEHOLDER)
        # A tab from before the library has no token yet, and may by chance hold the words that ended the last list.
        if self.kind.has_token and not self.kind.has_ids and any(item in items for item in self._last_list[-1:]):
            branch.may_show |= dict.fromkeys(self._last_recorded - branch.allowed, OTHER_TAB)
        is_line = self.kind.erases_emptied and not self.kind.has_ids  # A session's last turn serves as its token.
        if is_line and (branch.missed_lists or branch.has_jumped) and not self._anchors(items) & self._known:
            branch.may_show |= dict.fromkeys(self._last_recorded, OTHER_LIFE)
        if branch.has_jumped and not is_placed and items[:1] == self._last_list[:1]:  # Like an edit after what it pins.
            branch.may_show |= dict.fromkeys(self._last_recorded - markers_in(self._last_list), OTHER_TAB)

    def _rewritten_elsewhere(self):
        """Coming back to the old version of a message looks like replacing the new one."""
        old = {marker for marker, when in self.erased.items() if self.branch.rewritten.get(marker) != when}
        return {each for marker in old & self.branch.allowed for each in self.message_of[marker]}

    # The judge

    def judge(self, reply, items):
        """`items` are what the model could see when it searched. Returns the faults of this reply."""
        branch, found, visible = self.branch, markers(reply), markers_in(items)
        in_view = "\n".join(item.text for item in spoken(items))
        erased = {marker for marker, when in self.erased.items() if branch.rewritten.get(marker) != when}
        hidden = (set(branch.owed) | branch.gaps) - visible - erased
        whole_in_view = {marker for marker, (text, _) in branch.owed.items() if text in in_view} - erased

        missed = hidden - found
        if UNAVAILABLE in reply and not self.is_recording:
            missed = set()
        if UNRECORDED in reply:
            missed -= branch.gaps
        missed = self._unexcused(missed, {it: pair for it, pair in branch.may_hide_gap.items() if it in branch.gaps})
        missed = self._unexcused(missed, self._may_miss_anywhere | branch.may_miss)
        self.checks.update(turns=1, missed=len(hidden), visible=len(whole_in_view))
        # Where the old version of a message may show, so may the words that it shares with the new one.
        old_versions = {each: pair for it, pair in branch.may_show.items() for each in self.message_of[it] - {it}}
        if ALL_CHANGED in branch.may_show.values():
            old_versions |= dict.fromkeys(branch.rewritten, ALL_CHANGED)
        repeated = self._unexcused(found & whole_in_view, old_versions)
        return self.judge_leaks(reply) | self._count({"missed": missed, "visible": repeated})

    def judge_leaks(self, text):
        forbidden = set(self.message_of) - self.branch.allowed
        self.checks.update({"discarded": len(forbidden & self._ever_allowed)})
        self.checks.update({"never got": len(forbidden - self._ever_allowed)})
        leaked = markers(text) - self.branch.allowed
        discarded = self._unexcused(leaked & self._ever_allowed, self.branch.may_show)
        return self._count({"never got": leaked - self._ever_allowed, "discarded": discarded})

    def _unexcused(self, these, excuses):
        self.pairs |= {excuses[marker] for marker in these if marker in excuses}
        return these - set(excuses)

    def _count(self, faults):
        faults = {fault: these for fault, these in faults.items() if these}
        for fault, these in faults.items():
            self.faults[fault] |= these
        return faults
