"""What the model sees of the branch that a list was recorded on."""

from collections.abc import Collection, Sequence
from itertools import pairwise

from ..chat.messages import Message
from ..chat.scope import Scope, seen_in
from ..formats.compaction import last_cut
from ..formats.entry import RESPONSES_API
from ..stores.tree import ROOT
from .comparison import Comparison


def since_compaction(view: Sequence[Message]) -> Sequence[Message]:
    """A provider that has compacted shows its model nothing from before that, even if it is sent again."""
    return view[last_cut((message.role, message.author) for message in view) :]


def scope_of(
    comparison: Comparison, places: dict[int, int], clocks: Collection[int], sent: Sequence[Message] | None, head: int
) -> Scope:
    """`places` gives each entry's stored message. With no `sent`, the model gets the list itself."""
    tree, entries = comparison.tree, comparison.entries
    whole: dict[int, Message] = {}
    shortened: dict[int, Message] = {}
    for at, seq in places.items():
        copies = whole if at in clocks or comparison.is_same(at, seq) else shortened
        copies[tree.depth(seq) - 1] = entries[at].message

    view = [entry.message for entry in entries] if sent is None else sent
    since = since_compaction(view)
    if len(since) < len(view) and not _is_output_of_compact(comparison, places, since[0], head):
        sent = since

    in_view: dict[int, frozenset[int] | None] = dict.fromkeys(whole) if sent is None else seen_in(whole, sent)
    # Where only some parts are seen, they are counted in the stored message.
    partly = [*shortened, *(position for position, parts in in_view.items() if parts is not None)]
    originals = {position: comparison.message(tree.ancestor(head, position + 1)) for position in partly}
    in_view |= seen_in(originals, list(shortened.values()) if sent is None else sent)
    return Scope.behind(tree.depth(head), in_view)


def _is_output_of_compact(comparison: Comparison, places: dict[int, int], summary: Message, head: int) -> bool:
    """OpenAI ends the items that `responses.compact` keeps in view with the same item as a compaction on its server.

    The server's follows all that was said since the summary before it. What `compact` keeps has gaps.
    """
    summaries = comparison.summaries
    if summary.author != RESPONSES_API or not summaries or comparison.entries[summaries[-1]].message != summary:
        return False
    tree = comparison.tree
    start = summaries[-2] if len(summaries) > 1 else -1
    before = [seq for at, seq in sorted(places.items()) if start < at < summaries[-1]]
    after = [seq for at, seq in sorted(places.items()) if at > summaries[-1]]
    chain = [*([ROOT] if start < 0 else []), *before, *after[:1]]
    if not after and before and before[-1] != head:
        return True
    return any(tree.parent(seq) != previous for previous, seq in pairwise(chain))
