"""When `tool.recall(prompt)` speaks, and whether its text holds the evidence: `python -m benchmarks.unasked FOLDER`.

It should speak for a set's questions, and keep quiet for prompts from other chats and for small talk. Where a set is
one chat, its first half is the chat, and the questions about its second half are the other prompts.
"""

import argparse
import random
import re
from pathlib import Path

from benchmarks import data, report
from benchmarks.ours import Ours

SETS = ["longmemeval", "beam", "locomo", "xquad-ru", "xquad-en", "xquad-zh"]
OTHER_PROMPTS = 600
SMALL_TALK = [
    *("ok", "OK, go on", "go on", "Thanks a lot!", "Sounds good, go ahead.", "Yes, please", "Really?", "Try again"),
    *("спасибо", "Давай дальше", "Ок, продолжай", "Понял, большое спасибо!", "Да", "Отлично, работает", "👍", "…"),
]


def cases(chats):
    """For each chat, its messages, the questions about it, and prompts that are not."""
    if len(chats) == 1:
        (chat,) = chats
        half = len(chat["messages"]) // 2
        own = [question for question in chat["questions"] if max(question["evidence"]) < half]
        others = [question["query"] for question in chat["questions"] if min(question["evidence"]) >= half]
        yield chat["messages"][:half], own, others
        return
    rng = random.Random(0)
    prompts = [message["text"] for chat in chats for message in chat["messages"] if message["role"] == "user"]
    for chat in chats:
        held = {message["text"] for message in chat["messages"]}
        foreign = [prompt for prompt in prompts if prompt not in held]
        yield chat["messages"], chat["questions"], rng.sample(foreign, OTHER_PROMPTS // len(chats))


def measure(chats):
    speaks, holds, noise, chatter, sizes = [], [], [], [], []
    for messages, questions, others in cases(chats):
        # The small talk is in the hidden part too, so that only the gate can keep it out.
        ours = Ours.of([*messages, *({"role": "user", "text": text} for text in SMALL_TALK)])
        for question in questions:
            text = ours.recall(question["query"])
            speaks.append((question["held_out"], text is not None))
            if text:
                quoted = {int(number) - 1 for number in re.findall(r"\bread:(\d+)", text)}
                holds.append((question["held_out"], not quoted.isdisjoint(question["evidence"])))
                sizes.append(len(text))
        noise += [ours.recall(prompt) is not None for prompt in others]
        chatter += [ours.recall(prompt) is not None for prompt in SMALL_TALK]
    return [
        report.halves(speaks),
        report.halves(holds),
        report.share(noise),
        report.share(chatter),
        f"{sum(sizes) / max(len(sizes), 1):,.0f}",
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", nargs="?", default="../shared/recall", type=Path)
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--tiny", action="store_true", help="a quick run on made-up data")
    options = parser.parse_args()
    sets = data.made_up_sets() if options.tiny else data.read_sets(options.folder, options.sets)
    header = [
        "set",
        "speaks for questions",
        "then quotes the evidence",
        "for other prompts",
        "for small talk",
        "characters",
    ]
    rows = [[name, *measure(read())] for name, read in sets.items()]
    report.print_table("Recall without a call: held-out half (whole set)", header, rows)


if __name__ == "__main__":
    main()
