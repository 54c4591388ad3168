"""What a local cross-encoder adds through `rerank=`, and what it costs: `python -m benchmarks.rerank FOLDER`.

It needs `pip install sentence-transformers`, and downloads the model from Hugging Face. It runs on one thread.
"""

import argparse
import json
import time
from pathlib import Path
from statistics import median

from benchmarks import data, report
from benchmarks.ours import Ours

ENGLISH = "cross-encoder/ms-marco-MiniLM-L6-v2"
TIMED_SEARCHES = 10


def cross_encoder(name):
    """The recipe of docs/ranking.md."""
    import torch
    from sentence_transformers import CrossEncoder

    torch.set_num_threads(1)
    model = CrossEncoder(name, device="cpu")
    return lambda query, passages: model.predict([(query, passage) for passage in passages])


def remembering(score, known):
    """`score` is asked only for the pairs that are not in `known`, which it adds to."""

    def remembered(query, passages):
        scores = known.setdefault(query, {})
        if new := [passage for passage in passages if passage not in scores]:
            scores.update(zip(new, map(float, score(query, new)), strict=True))
        return [scores[passage] for passage in passages]

    return remembered


def hits_at_5(chats, **options):
    outcomes = []
    for chat in chats:
        ours = Ours.of(chat["messages"], **options)
        for question in chat["questions"]:
            found = any(position in question["evidence"] for position, _ in ours.search(question["query"]))
            outcomes.append((question["held_out"], found))
    return outcomes


def milliseconds(chats, **options):
    """The median processor time of a search, once the chat is in the cache."""
    searches = [(chat["messages"], question["query"]) for chat in chats for question in chat["questions"]]
    times = []
    for messages, query in searches[:TIMED_SEARCHES]:
        ours = Ours.of(messages, **options)
        ours.search("unheard-of")
        start = time.process_time()
        ours.search(query)
        times.append(time.process_time() - start)
    return f"{1000 * median(times):,.0f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", nargs="?", default="../shared/recall", type=Path)
    parser.add_argument("--model", default=ENGLISH)
    parser.add_argument("--sets", nargs="+", default=["beam", "locomo", "longmemeval"])
    parser.add_argument("--held-out", action="store_true", help="ask only the held-out questions: half the time")
    parser.add_argument("--scores", type=Path, help="a JSON file in which the model's scores are kept between runs")
    parser.add_argument("--tiny", action="store_true", help="a quick run on made-up data, with the real model")
    options = parser.parse_args()
    sets = (
        {"made up": lambda: data.made_up_set("en", 8)} if options.tiny else data.read_sets(options.folder, options.sets)
    )
    kept = json.loads(options.scores.read_bytes()) if options.scores and options.scores.exists() else {}
    score = cross_encoder(options.model)
    remembered = remembering(score, kept.setdefault(options.model, {}))
    rows = []
    for name, read in sets.items():
        chats = data.held_out_half(read()) if options.held_out else read()
        results = [hits_at_5(chats), hits_at_5(chats, rerank=remembered)]
        shares = [report.share(report.held_out(one)) if options.held_out else report.halves(one) for one in results]
        rows.append([name, *shares, milliseconds(chats), milliseconds(chats, rerank=score)])
        if options.scores:
            options.scores.write_text(json.dumps(kept))
    header = ["set", "hit@5", "hit@5, reranked", "ms", "ms, reranked"]
    report.print_table(f"{options.model}: held-out half{'' if options.held_out else ' (whole set)'}", header, rows)


if __name__ == "__main__":
    main()
