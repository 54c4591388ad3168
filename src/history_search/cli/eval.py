"""`history-search eval`: the chats that it reads, and its report. The method is in `evaluation`."""

import os
from collections.abc import Iterator
from contextlib import closing
from dataclasses import asdict, dataclass, field
from typing import Any

import click

from ..client import HistorySearch
from ..errors import HistorySearchError, InvalidInput
from ..files.source import choose_chats, open_source
from .evaluation import Outcome, Replay
from .options import REPLY_OPTIONS
from .terminal import complain, counted, echo_json, echo_lines, progress_bar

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
    examples: dict[str, list[dict[str, Any]]] = field(default_factory=lambda: {"came_back": [], "missed": []})
    """Their `last_seen` and `used` are places in the chat, counted from 1."""
    skipped: list[str] = field(default_factory=list)
    limits: tuple[str, ...] = _LIMITS

    def add(self, chat: str, outcome: Outcome) -> None:
        self.searched += 1
        self.came_back += outcome.came_back
        self.reply_chars += outcome.reply_chars
        self.longest_reply_chars = max(self.longest_reply_chars, outcome.reply_chars)
        reuse, examples = outcome.reuse, self.examples["came_back" if outcome.came_back else "missed"]
        if len(examples) < _EXAMPLES and all(example["value"] != reuse.value for example in examples):
            places = {"last_seen": reuse.last_seen + 1, "used": reuse.used + 1}
            examples.append({"chat": chat, "value": reuse.value, **places, "query": outcome.query})


@click.command(params=[*REPLY_OPTIONS])
@click.argument("addresses", metavar="SOURCE...", nargs=-1, required=True)
@click.option("--keep-last", type=click.IntRange(0), default=20, metavar="N", help="The window; 20 by default.")
@click.option("--chat", metavar="ID", help="Use this chat alone, of one file or database.")
@click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
def eval_command(addresses: tuple[str, ...], keep_last: int, chat: str | None, as_json: bool, **reply: Any) -> None:
    """Find the ids, paths and numbers that your agent used again after they had left a window of N messages,
    and search for each as the agent could have at that moment.

    SOURCE is a chat file, a folder of them or a database. No model is called, and nothing is written.
    """
    if chat is not None and (len(addresses) > 1 or os.path.isdir(addresses[0])):
        raise click.UsageError("--chat needs one file or database")
    report = evaluate(addresses, keep_last, chat, **reply)
    for reason in report.skipped[:_SKIPS_SHOWN]:
        complain(f"skipped: {reason}")
    if not report.chats:
        raise InvalidInput("there are no chats here; name a chat file, a folder of them or a database that has some")
    if as_json:
        echo_json(asdict(report))
    else:
        echo_lines(_described(report))


def evaluate(addresses: tuple[str, ...], keep_last: int, chat: str | None = None, **reply: Any) -> Report:
    """`reply` has the settings of the search."""
    report = Report(keep_last)
    sources = list(dict.fromkeys(source for address in addresses for source in _sources(address)))
    with HistorySearch("memory:", **reply) as search, progress_bar("Searching", _STEPS * len(sources)) as bar:
        for number, source in enumerate(sources):
            try:
                for share in _replay_chats(source, chat, search, report):
                    bar.update(int(_STEPS * (number + share)) - bar.pos)
            except HistorySearchError as error:
                if source in addresses:
                    raise
                report.skipped.append(str(error))  # A folder holds other things too.
        bar.update(_STEPS * len(sources) - bar.pos)
    return report


def _replay_chats(address: str, chat: str | None, search: HistorySearch, report: Report) -> Iterator[float]:
    """Add a file's or a database's chats to the report, one at a time. Yields the share of them that is done."""
    with closing(open_source(address)) as source:
        ids = choose_chats(source, chat)
        for number, id in enumerate(ids):
            branch = source.branch(id)
            replay = Replay(branch.messages, report.keep_last)
            report.chats += 1
            report.compacted_chats += branch.through_id is not None or branch.unrecorded
            report.messages += len(branch.messages)
            report.assistant_messages += sum(message.role == "assistant" for message in branch.messages)
            report.reused += len(replay.reuses)
            for searches, outcome in enumerate(replay.outcomes(search)):
                report.add(id, outcome)
                yield (number + searches / len(replay.sample)) / len(ids)
            yield (number + 1) / len(ids)


def _sources(address: str) -> list[str]:
    """The address itself or, for a folder, its files at any depth, except hidden ones such as those in .git."""
    if not os.path.isdir(address):
        return [address]
    files = []
    for folder, folders, names in os.walk(address, onerror=lambda error: complain(f"skipped: {error}")):
        folders[:] = [name for name in folders if not name.startswith(".")]
        files += [os.path.join(folder, name) for name in names if not name.startswith(".")]
    return sorted(files)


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
            where = f"{example['chat']}, " if report.chats > 1 else ""
            yield "  {value}  ({where}last seen in message {last_seen}, used in {used})".format(where=where, **example)
            yield f"    query: {example['query'] or '(no other words stand near it)'}"
    yield from ("", "Limits of this method:")
    yield from (f"  - {limit}" for limit in report.limits)
