"""What `history-search eval` reports on real agents' logs, and how its time grows: `python -m benchmarks.reuse`.

A value counts if the agent used it again after it had left a window of 20 messages. The files of runs join separate
tasks, so some values recur only because two tasks name the same file or date.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

from benchmarks import report
from history_search.cli.eval import evaluate

KEEP_LAST = 20


def made_up_chat(orders):
    """Each order is looked up, and refunded when as many others as fill the window have been."""
    messages = []
    for number in range(orders):
        messages.append({"role": "user", "content": f"The parcel for {name(number)} is order AB{number:05}."})
        earlier = number - KEEP_LAST
        answer = f"The parcel for {name(earlier)} is refunded: AB{earlier:05}." if earlier >= 0 else "Noted."
        messages.append({"role": "assistant", "content": answer})
    return messages


def name(number):
    return "".join("ba ko mi te lu pa do vi se ra".split()[int(digit)] for digit in f"{number:05}")


def write_chats(folder, chats, orders):
    folder.mkdir()
    for number in range(chats):
        (folder / f"{number}.json").write_text(json.dumps(made_up_chat(orders)))
    return folder


def row(title, path):
    start = time.process_time()
    found = evaluate((str(path),), KEEP_LAST, max_results=5, snippet_chars=300)
    seconds = time.process_time() - start
    if not found.searched:
        raise SystemExit(f"in {path} no value is used again after it has left the window")
    counts = (found.chats, found.messages, found.reused, found.searched, found.came_back)
    share, characters = found.came_back / found.searched, found.reply_chars / found.searched
    return [title, *(f"{count:,}" for count in counts), f"{share:.2f}", f"{characters:,.0f}", f"{seconds:.1f}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", default="../shared/agent-runs", type=Path, help="a folder of .json chats")
    parser.add_argument("--transcripts", default="../shared/transcripts", type=Path)
    parser.add_argument("--tiny", action="store_true", help="a quick run on made-up data")
    options = parser.parse_args()
    header = ["logs", "chats", "messages", "used again", "searched", "came back", "share", "reply", "CPU seconds"]

    if not options.tiny:
        runs = sorted(options.runs.glob("*.json"))
        if not runs or not options.transcripts.is_dir():
            raise SystemExit("name the folders with --runs and --transcripts, or pass --tiny")
        rows = [row(path.stem, path) for path in [*runs, options.transcripts]]
        report.print_table(f"Values used again after leaving a window of {KEEP_LAST}", header, rows)

    sizes = [(1, 30), (4, 30)] if options.tiny else [(10, 40), (100, 40), (1, 1_000), (1, 10_000)]
    with tempfile.TemporaryDirectory() as scratch:
        folders = [write_chats(Path(scratch, f"{chats}x{orders}"), chats, orders) for chats, orders in sizes]
        report.print_table("How its time grows", header, [row("made up", folder) for folder in folders])


if __name__ == "__main__":
    main()
