"""The distinct words of a corpus, block by block, and how they sound."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, filterfalse
from string import ascii_lowercase

from .._util.fast_bytes import translate
from .._util.threads import check_cancelled
from . import alphabet
from .blocks import Block

MAX_WORD_CHARS = 80
"""Anything longer is no word that a model could have misspelled."""

_NAME_MARKS = b"._@-"
_CHUNKS = bytes(
    plain if plain in _NAME_MARKS else word for plain, word in zip(alphabet.PLAIN, alphabet.WORDS, strict=True)
)
"""A table like WORDS that keeps the punctuation inside names."""
_DIGITS = b"0123456789"
_NOT_LETTERS = _DIGITS + _NAME_MARKS
_ONLY_LETTERS = bytes.maketrans(_NOT_LETTERS, b" " * len(_NOT_LETTERS))
_MAX_WORD_BYTES = 3 * MAX_WORD_CHARS
_NAME = re.compile(rb"(?:\.|--?)?[^ ._@-](?:[^ ]*[^ ._@-])?")  # .env.local or --dry-run, without a full stop after it.
_PLAIN_NUMBER = re.compile(rb"[0-9_-]+(?:\.[0-9]+)?")  # 84.20 and 2026-03-14, but not 3.12.4.
_PIECE = re.compile(rb".{1,4096}[^ ]*", re.DOTALL)
"""Ends between words. The words of this much text stay in the processor's cache until they are looked up."""
_OBJECT_BYTES = 400

_RESPELLINGS = [
    ("dzh", "j"),  # Джира, Jira
    ("dj", "j"),  # Django, Джанго
    ("kh", "h"),  # Михаил, Mihail
    ("ch", "C"),  # A sound of its own, out of the way of the rules for c.
    *((f"c{vowel}", f"s{vowel}") for vowel in "eiy"),  # Excel, Эксель
    ("c", "k"),  # Docker, Докер
    ("q", "k"),  # Qatar, Катар
    ("x", "ks"),  # Alex, Алекс
    ("ts", "s"),  # цент, cent
    ("ph", "f"),  # Philip, Филипп
    ("th", "t"),  # Python, Питон
    ("w", "v"),  # Windows, Виндовс
    ("oo", "u"),  # Zoom, Зум
    *((spelling, "i") for spelling in ("j", "y", "ai", "ee")),  # Julia, Yulia, Юлия; Skype, Скайп
    *((f"{vowel}e", vowel) for vowel in "aiou"),  # Mueller, Müller; Kiev, Kyiv
    *((2 * letter, letter) for letter in "i" + ascii_lowercase),  # оффлайн, офлайн; an i may stand three times over.
]
# What may be an ending in English or a Slavic language (-ami, -ov, -ing, -es), after at least four letters.
# It is written backwards, for reversed text: there it follows a space, and is found ten times faster.
_ENDING_BACKWARDS = re.compile(r" (?:(?:i?m|v|h|og|um)?[aeiou]{1,3}|s|gni|de){1,2}(?=[^ ]{4})")


@dataclass(frozen=True, slots=True)
class NewWords:
    """The words of one block that no block before it has. Each field is a list, joined by spaces to save memory."""

    block: int
    """The block's `identity`."""
    words: bytes
    """In lower case: runs of letters, and names such as wi-fi or .env.local."""
    sounds: str
    stems: str
    codes: bytes
    """The names that have digits: lh0456, 3.12.4."""

    @property
    def size(self) -> int:
        return len(self.words) + len(self.sounds) + len(self.stems) + len(self.codes) + _OBJECT_BYTES


def walk(blocks: Iterable[Block], known: Sequence[NewWords]) -> Iterator[tuple[Block, NewWords]]:
    """Each block with its new words.

    `known` is from an earlier walk. It is used only as far as the blocks are the same from the first on, so every word
    is in the block that it comes with, and none is from text that has left the scope.
    """
    reader = None
    for number, block in enumerate(blocks):
        check_cancelled()
        if reader is None and number < len(known) and known[number].block == block.identity:
            yield block, known[number]
        else:
            reader = reader or _Reader(known[:number])
            yield block, reader.new_words(block)


class _Reader:
    def __init__(self, earlier: Sequence[NewWords]) -> None:
        self._chunks: set[bytes] = set()
        self._words = {word for new in earlier for word in (*new.words.split(), *new.codes.split())}

    def new_words(self, block: Block) -> NewWords:
        # Splitting is many times faster than a regular expression, which is left only the chunks not met before.
        chunks: set[bytes] = set()
        for piece in _PIECE.findall(translate(block.text, _CHUNKS)):
            check_cancelled()
            chunks.update(piece.split())
        chunks = chunks - self._chunks
        self._chunks |= chunks
        names = set(_NAME.findall(b" ".join([chunk for chunk in chunks if not chunk.isdigit()]))) - self._words
        compounds = [name for name in names if name.translate(None, _NOT_LETTERS) != name]
        names.update(b" ".join(compounds).translate(_ONLY_LETTERS).split())
        names = {name for name in names - self._words if 1 < len(name) <= _MAX_WORD_BYTES}
        self._words |= names
        with_digits = {name for name in compounds if name.translate(None, _DIGITS) != name}
        codes = [name for name in with_digits & names if not _PLAIN_NUMBER.fullmatch(name)]
        # Text in ASCII is respelled many times faster, so it is kept apart.
        words = names - with_digits
        groups = list(filter(bytes.isascii, words)), list(filterfalse(bytes.isascii, words))
        heard = " ".join(sounds(alphabet.decode(b" ".join(group))) for group in groups if group)
        return NewWords(block.identity, b" ".join(chain(*groups)), heard, stems(heard), b" ".join(codes))


def sounds(words: str) -> str:
    """For words in lower case with one space between them, their sounds in the same form. Punctuation is dropped.

    A sound is in plain Latin letters, so that «постгрес» and Postgres, or Duesseldorf and Düsseldorf, are equal.
    """
    chars = map(chr, range(128)) if words.isascii() else set(words)
    text = words.translate({ord(char): _in_ascii(char) or None for char in chars})
    for spelling, sound in _RESPELLINGS:
        text = text.replace(spelling, sound)
    return text


def stems(sounds: str) -> str:
    """Rougher than a stemmer, and for any language: "faktur" for both faktura and fakturę."""
    return _ENDING_BACKWARDS.sub(" ", f" {sounds[::-1]}")[:0:-1]


@lru_cache(maxsize=4_096)
def _in_ascii(char: str) -> str:
    from anyascii import anyascii

    return char if char == " " else re.sub("[^a-z0-9]", "", anyascii(char).lower())
