"""Korean particles, which are written as one word with the noun before them."""

import re

PARTICLES = frozenset(
    """
    은 는 이 가 을 를 의 에 로 와 과 도 만 랑 이랑 하고 에서 에게 한테 께 께서 으로 부터 까지 보다 처럼 마다 이나 라고
    이라고 입니다 입니까 이에요 예요 이다 이야 인가요 이었다 였다
    """.split()
)
_PARTICLES = f"(?:{'|'.join(sorted(PARTICLES))}){{1,3}}"  # They stack: 에서는.


def is_syllable(char: str) -> bool:
    return "가" <= char <= "힣"


def is_ending(text: str) -> bool:
    return re.fullmatch(_PARTICLES, text) is not None


def noun(word: str) -> str:
    """The word without its particles: 서버 for 서버에서는, and 책 for 책을. Two syllables stay if they can."""
    found = re.fullmatch(f"(..+?){_PARTICLES}", word) or re.fullmatch(f"(.){_PARTICLES}", word)
    return found[1] if found else word
