"""A query's text → its tokens: words, numbers and names, as they were typed."""

import json
import re
import unicodedata
from collections.abc import Iterator

from .. import alphabet, links
from ..languages import korean, russian

# It runs on a masked copy, which keeps it readable and quick to compile: § stands for an unspaced letter, ¶ for an
# emoji, ¤ for half a flag, ¦ for what colours an emoji, and x for a combining mark or a link's percent escape.
_TOKEN = re.compile(
    r"""(?<![\w.:/@-]) (?: \+?\d+ | \(\+?\d+\) )
        (?: (?: \ ?-\ ? | \ ?\( | \)[ -]? | (?<=\)) | \ ) \d+ )+ (?:[.,]\d\d?)?
        (?! \w | [.:/@,-]\w )                                               # +7 (900) 555-01-42, 1 250,50
      | [\w-]*+§[\w§-]*+ (?:\.\w++)*? \.[a-z][a-z0-9]{1,3}\b (?:\.\w++)*    # 报告.pdf
      | §+                                                                  # 发票
      | ¤{1,2} | ¶ (?: ¦* \u200d ¶ )*                                       # 🇩🇪, 🚀
      | (?<![\w)\]-]) --? [a-zA-Z] [a-zA-Z0-9]*+ (?:[_-][a-zA-Z0-9]++)*+ (?![\w@/]|\.\w)     # --dry-run
      | (?<!\w) \+ \d{7,} \b                                                # +12025550143
      | (?: (?<![\w./]) [./] )? \w+ (?: (?: [.@/\\:'+-] | /\. | (?<=\d),(?=\d) ) \w+ )*
        (?: \+\+ | (?<=\b[a-zA-ZсС])\# )?                                   # words, names, paths, C++ and C#
    """,
    re.VERBOSE,
)
_EMOJI_JOINER = "\u200d"
_REGIONAL_LETTERS = range(0x1F1E6, 0x1F200)
_SKIN_TONES = range(0x1F3FB, 0x1F400)

_WEB_SCHEME = re.compile(
    r"\b(?:https?|s?ftps?|wss?|ssh|git)://(?=\w)", re.IGNORECASE
)  # Not postgres://: it names a thing.
_JSON_ESCAPES = re.compile(r"(?:\\u[0-9a-fA-F]{4})+")  # \u0416
_WINDOWS_PATH = re.compile(r"\W?(?:[a-zA-Z]:|\\|\.{1,2}|~|%\w+%)\\")  # C:\data, .\build
_REGEX_SIGN = re.compile(r"^\W*\\b|\\[bdswBDSW](?!\w)|\\[.(\[]|\(\?|\[\^?\w-\w")  # \bword, \d+, 10\.0, (?i), [a-z]
# The same signs, with a count after them: \d{3}, [a-z]{2,}.
_REGEX_SYNTAX = re.compile(r"(?:\\[bdswntBDSW]|\[\^?(?:\w-\w)+[^\]]*\])(?:\{[0-9,]+\})?|\(\?(?:[aimsx]+|P?<\w+>)")

# A Latin name or a number with an ending in another script or after an apostrophe: Dockerом, 8080입니다, main.py's.
_GLUED = re.compile(
    r"(?P<value>.*[0-9A-Za-z])(?P<mark>['-]?)(?P<tail>(?:[^\W\x00-\u024f\u1e00-\u1eff]+|(?<=')[^\W\d]+))"
)
_NUMERAL_ENDINGS = frozenset("го му ом ой ый ая ое ые ых ми ти й я е х ю".split())  # 5го, 1990х
_LONGEST_UNIT = 3
"""More letters after a number are a word of their own: 1500руб is a quantity, 1500рублей a number and a word."""
# A full stop with no space after it: ул.Садовая, д.5. The dot of пример.рф is a part of the name.
_UNSPACED_STOP = re.compile(r"[а-яё]+(?:\.(?!(?:рф|рус|бел|укр)$)(?:[а-яё]+|[0-9]+[а-я]?))+", re.IGNORECASE)


def clean(text: str) -> str:
    """Composed, with ASCII punctuation and digits, and without a regular expression's syntax or a link's scheme."""
    text = _JSON_ESCAPES.sub(lambda escapes: str(json.loads(f'"{escapes[0]}"')), text)
    text = re.sub("(?<=[0-9]) ?— ?(?=[0-9])", "-", text)  # 3—10 марта
    text = "".join(map(_plain, unicodedata.normalize("NFC", text)))
    if text.lstrip().startswith(('{"', '["')):
        text = re.sub(r"\\[nrt]", " ", text)
    return _WEB_SCHEME.sub(" ", " ".join(map(_without_regex_syntax, text.split()))).strip()


def split(text: str) -> Iterator[str]:
    masked = list(map(_mask, text))
    for escape in links.escapes(text):
        masked[escape.start() : escape.end()] = "x" * len(escape[0])
    for found in _TOKEN.finditer("".join(masked)):
        token = text[found.start() : found.end()]
        if not alphabet.bare(token):
            continue
        if _UNSPACED_STOP.fullmatch(token) and not re.fullmatch(r"(?:\w\.)+[^\W\d]", token):  # But not т.е.
            yield from token.split(".")
        else:
            yield from _without_ending(token)


def in_one_script(word: str) -> str:
    """A word that has stray look-alikes of the other script, such as «cчет» with a Latin c, without them."""
    latin, cyrillic = re.findall("[a-z]", word.lower()), re.findall("[а-яё]", word.lower())
    if not latin or not cyrillic:
        return word
    to_latin = alphabet.LOOK_ALIKES
    to_cyrillic = {value: key for key, value in to_latin.items()}
    can_be_latin = all(letter in to_latin for letter in cyrillic)
    can_be_cyrillic = all(letter in to_cyrillic for letter in latin)
    if can_be_cyrillic and not (can_be_latin and len(latin) > len(cyrillic)):
        change = to_cyrillic
    elif can_be_latin:
        change = to_latin
    else:
        return word
    return word.translate(str.maketrans(change | {old.upper(): new.upper() for old, new in change.items()}))


def _plain(char: str) -> str:
    folded = alphabet.fold(char)
    is_letter = unicodedata.category(char)[0] in "LM" and folded != b"'"
    if is_letter or not folded.isascii() or char == _EMOJI_JOINER or ord(char) in _SKIN_TONES:
        return char
    return folded.decode()


def _mask(char: str) -> str:
    if char.isascii():
        return char
    if alphabet.is_unspaced(char):
        return "§"
    if alphabet.is_emoji(char):
        return "¤" if ord(char) in _REGIONAL_LETTERS else "¶"
    if char == "\ufe0f" or ord(char) in _SKIN_TONES:
        return "¦"
    return "x" if unicodedata.category(char)[0] == "M" else char


def _without_regex_syntax(chunk: str) -> str:
    if _WINDOWS_PATH.match(chunk) or not _REGEX_SIGN.search(chunk):
        return chunk
    return re.sub(r"\\(?=\W)", "", _REGEX_SYNTAX.sub(" ", chunk))


def _without_ending(token: str) -> list[str]:
    glued = _GLUED.fullmatch(token)
    if not glued:
        return [token]
    value, mark, tail = glued.groups()
    if mark == "'":
        is_ending = re.search("[0-9._]", value) is not None or not tail.isascii()  # Not O'Brien.
    elif value[-1].isdigit():
        is_ending = tail in _NUMERAL_ENDINGS or korean.is_ending(tail)
    else:
        is_ending = (tail in russian.ENDINGS and len(value) > len(tail)) or korean.is_ending(tail)
    if is_ending:
        return [value]
    is_unit = len(tail) <= _LONGEST_UNIT and not korean.is_syllable(tail[0])
    return [value, tail] if re.fullmatch("[0-9.,]+", value) and not is_unit else [token]
