"""A word's sound in plain Latin letters, so that «постгрес» and Postgres, or Duesseldorf and Düsseldorf, are equal."""

import re

_RESPELLINGS = [
    ("dzh|dj", "j"),  # Джира, Jira
    ("kh", "h"),  # Михаил, Mihail
    ("ch", "C"),  # A sound of its own, out of the way of the rules for c.
    ("c(?=[eiy])|ts", "s"),  # Excel, Эксель
    ("[cq]", "k"),  # Docker, Докер
    ("x", "ks"),  # Alex, Алекс
    ("ph", "f"),  # Philip, Филипп
    ("th", "t"),  # Python, Питон
    ("w", "v"),  # Windows, Виндовс
    ("oo", "u"),  # Zoom, Зум
    ("a?[jy]|ai|ee", "i"),  # Julia, Yulia, Юлия; Skype, Скайп
    ("(?<=[aiou])e", ""),  # Mueller, Müller; Kiev, Kyiv
    (r"([a-z])(?=\1)", ""),  # оффлайн, офлайн
]
# What may be an ending in English or a Slavic language, after at least four letters: -ами, -ов, -ing, -es.
_ENDING = re.compile(r"(?<=\w{4})(?:[aeiou]{1,3}(?:mi?|v|h|go|mu)?|s|ing|ed){1,2}\b")


def sounds(words: str) -> str:
    """For words in lower case with one space between them, their sounds in the same form. Punctuation is dropped."""
    from anyascii import anyascii

    letters = {ord(char): re.sub("[^a-z0-9]", "", anyascii(char).lower()) for char in set(words) if char.isalnum()}
    text = words.translate(dict.fromkeys(map(ord, set(words))) | letters | {ord(" "): " "})
    for spelling, sound in _RESPELLINGS:
        text = re.sub(spelling, sound, text)
    return text


def stems(sounds: str) -> str:
    """Rougher than a stemmer, and for any language: "faktur" for both faktura and fakturę."""
    return _ENDING.sub("", sounds)
