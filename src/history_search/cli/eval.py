"""`history-search eval`: the chats that it reads, and its report. The method is in `evaluation`."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..chat.messages import Branch
from ..errors import HistorySearchError, InvalidInput
from .search import reply_options
from .terminal import complain, counted, echo_json, echo_lines, progress_bar

if TYPE_CHECKING:
    from .evaluation import Outcome

_EXAMPLES = 3
"""Of each outcome."""

_SKIPS_SHOWN = 5
"""Of the files in a folder that hold no chat. `--json` lists them all."""

_STEPS = 1_000
"""Of the progress bar, for each file or database."""

_LIMITS = (
    "The query is made of the words around the later use, less the value. A model would write its own, or none.",
    "In a log that was already compacted, a value that the agent lost never shows as used again.",
    "A value can recur by chance, and details in plain words, such as names and decisions, are not counted.",
)


@dataclass(frozen=True)
class Example:
    """`last_seen` and `used` are places in the chat, counted from 1."""

    chat: str
    value: str
    last_seen: int
    used: int
    query: str


@dataclass
class Report:
    """Its fields are the keys of `--json`."""

    keep_last: int
    chats: int = 0
    compacted_chats: int = 0
    messages: int = 0
    assistant_messages: int = 0
    reused: int = 0
    searched: int = 0
    came_back: int = 0
    reply_chars: int = 0
    longest_reply_chars: int = 0
    examples: dict[str, list[Example]] = field(default_factory=lambda: {"came_back": [], "missed": []})
    skipped: list[str] = field(default_factory=list)
    limits: tuple[str, ...] = _LIMITS

    def add(self, chat: str, outcome: Outcome) -> None:
        self.searched += 1
        self.came_back += outcome.came_back
        self.reply_chars += outcome.reply_chars
        self.longest_reply_chars = max(self.longest_reply_chars, outcome.reply_chars)
        reuse, examples = outcome.reuse, self.examples["came_back" if outcome.came_back else "missed"]
        if len(examples) < _EXAMPLES and all(example.value != reuse.value for example in examples):
            examples.append(Example(chat, reuse.value, reuse.last_seen + 1, reuse.used + 1, outcome.query))


@click.command("eval", short_help="Measure on your own chats what the search would bring back.")
@click.argument("addresses", metavar="SOURCE...", nargs=-1, required=True)
@click.option(
    "--keep-last", type=click.IntRange(min=0), default=20, metavar="N", help="Messages in the window; 20 by default."
)
@click.option("--chat", metavar="ID", help="Use this chat alone, of one file or database.")
@reply_options
@click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
def eval_(
    addresses: tuple[str, ...], keep_last: int, chat: str | None, max_results: int, snippet_chars: int, as_json: bool
) -> None:
    """Find the ids, paths and numbers that your agent used again after they had left a window of N messages,
    and search for each as the agent could have at that moment.

    SOURCE is a chat file, a folder of them or a database. No model is called, and nothing is written.
    """
    if chat is not None and (len(addresses) > 1 or os.path.isdir(addresses[0])):
        raise click.UsageError("--chat needs one file or database")
    report = evaluate(addresses, keep_last, chat, max_results=max_results, snippet_chars=snippet_chars)
    for reason in report.skipped[:_SKIPS_SHOWN]:
        complain(f"skipped: {reason}")
    if not report.chats:
        raise InvalidInput("there are no chats here; name a chat file, a folder of them or a database that has some")
    if as_json:
        echo_json(asdict(report))
    else:
        echo_lines(_described(report))


def evaluate(
    addresses: tuple[str, ...], keep_last: int, chat: str | None = None, *, max_results: int, snippet_chars: int
) -> Report:
    from ..client import HistorySearch
    from .evaluation import Replay

    report = Report(keep_last)
    sources = list(dict.fromkeys(source for address in addresses for source in _sources(address)))
    search = HistorySearch("memory:", max_results=max_results, snippet_chars=snippet_chars)
    with search, progress_bar("Searching", _STEPS * len(sources)) as bar:

        def show_progress(sources_done: float) -> None:
            bar.update(int(_STEPS * sources_done) - bar.pos)

        for source_number, source in enumerate(sources):
            try:
                for chat_number, chats, id, branch in _chats(source, chat):
                    replay = Replay(branch.messages, keep_last)
                    report.chats += 1
                    report.compacted_chats += branch.through_id is not None or branch.unrecorded
                    report.messages += len(branch.messages)
                    report.assistant_messages += sum(message.role == "assistant" for message in branch.messages)
                    report.reused += len(replay.reuses)
                    for searches, outcome in enumerate(replay.outcomes(search)):
                        report.add(id, outcome)
                        show_progress(source_number + (chat_number + searches / len(replay.sample)) / chats)
                    show_progress(source_number + (chat_number + 1) / chats)
            except HistorySearchError as error:
                if source in addresses:
                    raise
                report.skipped.append(str(error))  # A folder holds other things too.
            show_progress(source_number + 1)
    return report


def _sources(address: str) -> list[str]:
    """The address itself or, for a folder, its files at any depth, except hidden ones such as those in .git."""
    if not os.path.isdir(address):
        return [address]
    files = []
    for folder, folders, names in os.walk(address, onerror=lambda error: complain(f"skipped: {error}")):
        folders[:] = [name for name in folders if not name.startswith(".")]
        files += [os.path.join(folder, name) for name in names if not name.startswith(".")]
    return sorted(files)


def _chats(source: str, chat: str | None) -> Iterator[tuple[int, int, str, Branch]]:
    """Each chat's number, how many there are, its id and its current branch. A database's are read one at a time."""
    from ..files.chats import read_chat_file
    from ..files.source import choose_chat
    from ..stores import is_database, open_store

    if is_database(source):
        with open_store(source, read_only=True) as store:
            ids = store.chat_ids() if chat is None else [choose_chat(store.chat_ids(), chat)]
            yield from ((number, len(ids), id, store.branch(id)) for number, id in enumerate(ids))
    else:
        branches = read_chat_file(Path(source)).branches
        ids = list(branches) if chat is None else [choose_chat(branches, chat)]
        yield from ((number, len(ids), id, branches[id]) for number, id in enumerate(ids))


def _described(report: Report) -> Iterator[str]:
    compacted = f" ({report.compacted_chats:,} already compacted)" if report.compacted_chats else ""
    skipped = f"; {counted(len(report.skipped), 'file')} skipped" if report.skipped else ""
    yield f"Read {counted(report.messages, 'message')} in {counted(report.chats, 'chat')}{compacted}{skipped}."
    yield f"Values that the agent used again after they had left the last {report.keep_last:,}: {report.reused:,}"
    if report.searched:
        sampled = " (a sample, in the longest chats)" if report.searched < report.reused else ""
        share = report.came_back / report.searched
        yield f"Came back in one search: {report.came_back:,} of {report.searched:,}{sampled}, {share:.0%}"
        average = report.reply_chars / report.searched
        yield f"Characters in a reply: {average:,.0f} on average, {report.longest_reply_chars:,} at most"
    elif report.assistant_messages:
        yield "So there was nothing to search for. Try longer chats, or a smaller --keep-last."
    else:
        yield 'No message has the role "assistant", so none counts as the agent\'s. Give its messages that role.'
    for title, examples in zip(("Came back", "Missed"), report.examples.values(), strict=True):
        if examples:
            yield from ("", f"{title}:")
        for example in examples:
            where = f"{example.chat}, " if report.chats > 1 else ""
            yield f"  {example.value}  ({where}last seen in message {example.last_seen}, used in {example.used})"
            yield f"    query: {example.query or '(no other words stand near it)'}"
    yield from ("", "Limits of this method:")
    yield from (f"  - {limit}" for limit in report.limits)
