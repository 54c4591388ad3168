"""The method of `history-search eval`: replay a chat behind a window, and search for what the agent used again."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from ..chat.messages import UNSEARCHED_ROLES, Message, Part, Text, ToolCall
from ..chat.readable import message_text
from ..client import HistorySearch

MAX_SEARCHES = 500
"""In one chat. A search reads all that is hidden, so a search for every value would cost the square of its length."""

_QUERY_WORDS = 16
"""About a sentence. Half are usually function words, which the search ignores."""

_UNSPACED = r"\u0e00-\u0e7f\u3040-\u9fff\uac00-\ud7af"
"""Thai, Japanese, Chinese and Korean, which are written right up to a value."""

_RUN = rf"[^\W{_UNSPACED}]++"

_WORD = re.compile(
    rf"""  [{_UNSPACED}]++
         | [A-Za-z]++ ['’] [a-z][a-z]? \b                                  # don't
         | (?: [a-z]++:// | [A-Za-z]:\\ | (?<![\w<]) [~.]?\.? /\.? )?       # how a link or a path starts
           {_RUN} (?: (?: [-./\\@]++ | (?<=\d),(?=\d\d\d\b) ) {_RUN} )*+   # OPS-4471, src/app.py, 1,250.50
    """,
    re.VERBOSE,
)

_BEFORE_THE_TIME = re.compile(r"(?<=\d)T(?=\d\d:)")
"""In 2026-03-10T18:00, whose date is a value of its own."""

_VALUE = re.compile(
    r"""  (?: \D*+ \d ){3} .*                           # three digits: HAT069, 10.0.0.5, 5432
        | (?=.*\d) (?=.*[A-Z]) [A-Z\d-]{6,}             # a code in capitals: XEHM4B
        | (?: \w+:/ | [A-Za-z]: | [~.]* ) [/\\] .+ [/\\.] .+   # a link, or a path from a root: /srv/dumps
        | .+ [/\\@] .+ \. [A-Za-z]\w*                   # a file in a folder, or an e-mail address
        | .+ \. (?: csv | docx | html | jpg | js | json | log | md | pdf | png | py | sh | sql | toml | ts | txt
                  | xlsx | xml | ya?ml | zip )          # a file's name alone, which is else like self.name
    """,
    re.VERBOSE,
)

_GUESSABLE = re.compile(r"(?:\d{3}|(?:19|20)\d\d|\d\d?[0,.]+)[a-z]*")
"""A small number, a year or a round number, with any unit: a model writes these without having seen them."""

_MAX_VALUE_CHARS = 200
"""Anything longer is data, and would hardly fit in a snippet."""


@dataclass(frozen=True, slots=True)
class Reuse:
    """A value that the agent wrote when only hidden messages held it. Positions count from 0."""

    value: str
    last_seen: int
    used: int
    nearby: Sequence[str]
    """The words around that use, in their order."""


@dataclass(frozen=True, slots=True)
class Outcome:
    reuse: Reuse
    query: str
    came_back: bool
    reply_chars: int


class Replay:
    """One chat, as an agent would have had it with only its last `keep_last` messages in view."""

    def __init__(self, messages: Sequence[Message], keep_last: int) -> None:
        self._messages, self._keep_last = messages, keep_last
        self._texts: list[str] = []
        """Of each message, in lower case."""
        self._pinned: dict[str, int] = {}
        """The values in system prompts and summaries, which no window drops, and where each first stood."""
        self.reuses = list(self._find_reuses())
        count = min(len(self.reuses), MAX_SEARCHES)
        self.sample = [self.reuses[number * len(self.reuses) // count] for number in range(count)]
        """The reuses that are searched for: all of them, or an even spread."""

    def outcomes(self, search: HistorySearch) -> Iterator[Outcome]:
        """`search` is on a scratch store. That gets a message only when it leaves the window, so none is seen early."""
        store, stored = search.store, 0
        assert store
        for reuse in self.sample:
            hidden = reuse.used - self._keep_last
            if hidden > stored:
                store.append("replay", [replace(self._messages[at], id=at) for at in range(stored, hidden)])
                store.compact("replay", through_id=hidden - 1)
                stored = hidden
            query = self._query(reuse)
            reply = search.search("replay", query).text
            # The reply's own lines hold numbers and dates too.
            quotes = "\n".join(line for line in reply.split("\n") if line.startswith("> "))
            came_back = _holds(_BEFORE_THE_TIME.sub(" ", quotes).lower(), reuse.value)
            yield Outcome(reuse, query, came_back, len(reply))
        if stored:
            store.forget("replay")

    def _find_reuses(self) -> Iterator[Reuse]:
        last_seen: dict[str, int] = {}
        said: list[str] = []  # The end of the latest prose: it says what a call or a short answer is about.
        said_at = 0
        for position, message in enumerate(self._messages):
            window_start = position - self._keep_last
            parts = [(part, _text_of(part)) for part in message.parts]
            self._texts.append("\n".join(text for _, text in parts).lower())
            for part, text in parts:
                own = _WORD.findall(text)
                explains_itself = isinstance(part, Text) and len(own) > _QUERY_WORDS // 2
                lead_in = [] if explains_itself or said_at < window_start else said
                words = lead_in + own
                is_the_agents = message.role == "assistant" and isinstance(part, Text | ToolCall)
                for index, word in enumerate(own, len(lead_in)):
                    if not _is_value(word):
                        continue
                    seen = last_seen.get(word.lower(), position)
                    if is_the_agents and seen < window_start and not self._in_view(word, position):
                        yield Reuse(word, seen, position, _around(words, index))
                    for ending in _endings(word.lower()):
                        last_seen[ending] = position
                        if message.role in UNSEARCHED_ROLES:
                            self._pinned.setdefault(ending, position)
                if isinstance(part, Text) and message.role not in UNSEARCHED_ROLES:
                    said, said_at = own[-_QUERY_WORDS:], position

    def _in_view(self, value: str, position: int) -> bool:
        """Whether the agent could read it, if only inside a longer value, as it began that message."""
        is_pinned = self._pinned.get(value.lower(), position) < position
        window = self._texts[max(position - self._keep_last, 0) : position]
        return is_pinned or any(_holds(text, value) for text in window)

    def _query(self, reuse: Reuse) -> str:
        """The nearby words, less any that give the value away or that the agent had lost as well."""
        value, words = reuse.value.lower(), []
        for word in dict.fromkeys(reuse.nearby):
            is_most_of_it = word.lower() in value and 2 * len(word) >= len(value)
            if is_most_of_it or value in word.lower() or len(word) > _MAX_VALUE_CHARS:
                continue
            is_exact = _is_value(word) or any(map(str.isdigit, word))
            if not is_exact or self._in_view(word, reuse.used):
                words.append(word)
        return " ".join(words)


def _text_of(part: Part) -> str:
    """As the search reads it: nothing of reasoning, or of this tool's own calls and replies."""
    return _BEFORE_THE_TIME.sub(" ", message_text(Message(0, "user", [part])))


def _is_value(word: str) -> bool:
    if word.isalpha() or len(word) > _MAX_VALUE_CHARS:
        return False
    return bool(_VALUE.fullmatch(word)) and not _GUESSABLE.fullmatch(word)


def _endings(value: str) -> list[str]:
    """The value, and what follows each of its slashes: whoever has seen /app/src/main.py has seen src/main.py."""
    return [value, *(value[slash.end() :] for slash in re.finditer(r"[/\\]", value))]


def _around(words: list[str], index: int) -> list[str]:
    """As many words on each side, or more before it where the message ends."""
    after = words[index + 1 : index + 1 + _QUERY_WORDS // 2]
    return words[max(index - _QUERY_WORDS + len(after), 0) : index] + after


def _holds(text: str, value: str) -> bool:
    """Whether a text in lower case holds the value whole: 10.0.0.50 and 10.0.0.5.1 don't hold 10.0.0.5."""
    value = value.lower()
    if value not in text:
        return False
    if value[0].isdigit():
        start = r"(?<![a-z\d])(?<!\d\.)"  # A number may end a name, as in card_7447.
    elif value[0].isalpha():
        start = r"(?<![a-z\d_])"
    else:
        start = ""
    return re.search(rf"{start}{re.escape(value)}(?![a-z\d]|\.\d)", text) is not None
