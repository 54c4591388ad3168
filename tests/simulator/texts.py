"""The words of a simulated chat, and the ways in which an app changes them."""

import re

QUERY = "marker"
STYLES = ("plain", "prose", "prose", "two", "long")
PLAIN_MASKS = ("[REDACTED]", "[removed]", "****")

_MARKER = re.compile(rf"{QUERY}\d+x")
_WORDS = (
    "old output archived private note see above call again later held back pear table сведения убраны в архив".split()
)
_FILLER = "row of ordinary text with nothing much in it and some more words about the weather and the build".split()
_PROSE = [
    "I looked at {} and it seems fine to me, so nothing needs changing.",
    "I think that {} is the one we want.",
    "{} is it, as in the notes from last week.",
    "The answer is {}.",
    "I removed {}.",
    "I wonder... maybe {}.",
    "Hold on… {} was truncated, I think.",
    "Summary of the plan: {} comes first.",
    "Я проверил {}, там всё в порядке.",
]


def markers(text):
    return set(_MARKER.findall(text))


def write(style, new_marker, rng):
    """A text of one of `STYLES`. Any other style is a stock phrase, and stands for itself."""

    def sentence():
        return rng.choice(_PROSE).format(new_marker())

    def filler():
        return " ".join(rng.choices(_FILLER, k=45))

    match style:
        case "plain":
            return f"item {new_marker()}"
        case "prose":
            return sentence()
        case "two":
            return f"{sentence()} {sentence()}"
        case "long":
            return f"{sentence()} Log: {filler()} {new_marker()} {filler()}. That is all."
    return style


def note(rng):
    """A few words that no rule could know."""
    return rng.choice(["{}", "[{}]", "<{}>", "({})", "{}."]).format(" ".join(rng.sample(_WORDS, rng.randint(1, 5))))


def mask(rng):
    return rng.choice(PLAIN_MASKS) if rng.random() < 0.3 else note(rng)


def long_stretch(text):
    """The middle of a long text, with its second marker, or None."""
    found = re.search(r"Log: (.{300,})\. That is all", text)
    return found[1] if found and markers(found[1]) else None


def stretch_around(marker, text, rng):
    """Whole words around the marker: often to the start or the end, and never the whole text."""
    words = text.split(" ")
    at = next(at for at, word in enumerate(words) if marker in word)
    start = rng.choice([0, rng.randint(0, at)])
    stop = rng.choice([len(words), rng.randint(at + 1, len(words))])
    stretch = " ".join(words[start:stop])
    return marker if stretch == text else stretch
