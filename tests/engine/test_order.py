"""Which hits get the slots, and in what order."""

import random

import pytest

from history_search import Message
from tests.helpers import compacted, ids


@pytest.mark.parametrize("seed", range(20))
def test_more_of_the_words_come_first_and_the_newest_of_those_has_a_slot(seed):
    rng, query = random.Random(seed), ["amber", "birch", "cedar", "dune"]
    texts = [
        " ".join([f"n{at}", *rng.choices([*query, *["filler"] * 12], k=rng.choice([2, 5, 200]))]) for at in range(120)
    ]
    counts = [len(set(query) & set(text.split())) for text in texts]
    result = compacted(*texts).search("c", " ".join(query))
    shown = [counts[hit.position - 1] for hit in result.hits]
    assert shown == sorted(shown, reverse=True) and shown[0] == max(counts) and len(shown) == 5
    assert max(at for at, count in enumerate(counts, 1) if count == max(counts)) in [h.position for h in result.hits]
    assert result.total == sum(map(bool, counts))


def test_identical_texts_take_one_slot_as_their_latest_copy():
    assert ids(compacted(*["port 80"] * 300, ("assistant", "port 80"), "nothing").search("c", "port")) == ["301"]


def test_the_word_itself_does_not_drown_among_longer_ones():
    others = [f"category {number}" for number in range(300)]
    assert ids(compacted("We took in a stray cat from the yard last week", *others).search("c", "cat"))[0] == "1"


@pytest.mark.parametrize("name", ["__str__", "Meta", "run_tests", "setUp"])
def test_a_name_as_typed_beats_its_other_spellings(name):
    others = [f"str meta runtests setup {number} " * 5 for number in range(100)]
    assert ids(compacted(f"{'x ' * 300} def {name}(self)", *others).search("c", name))[0] == "1"


def test_the_same_lines_in_several_logs_leave_slots_for_others():
    lines = "pad " * 60 + "walnut failed " + "pad " * 60
    logs = [f"run {number} {lines}" for number in range(8)]
    assert "1" in ids(compacted("walnut was renamed " + "later " * 400, *logs).search("c", "walnut"))


def test_an_answer_is_preferred_to_a_passing_mention():
    mentions = [text for n in range(8) for text in (f"Sam has painting {n}", *[f"Weather {n} {k}" for k in range(5)])]
    chat = ["How did you get into painting?", ("assistant", "Sam: a friend gave me brushes"), *mentions]
    assert "2" in ids(compacted(*chat).search("c", "Sam get painting"))


def test_a_prompt_is_not_crowded_out_by_long_replies_that_echo_it():
    advice = " ".join(f"Here is tip number {number} on pacing yourself." for number in range(40))
    chat = ["My dentist appointment is on Friday at 3, can you help me plan the day?"]
    for number in range(8):
        reply = f"Plan {number}. {advice} Keep your dentist appointment in mind: the dentist appointment. {advice}"
        chat += [("assistant", reply), f"And then, part {number}?"]
    assert ids(compacted(*chat).search("c", "dentist appointment"))[0] == "1"


def test_what_a_person_said_beats_what_was_said_to_them():
    chat = [Message("1", "user", "I took up pottery in the spring, and enjoy it", author="Ann")]
    chat += [Message(str(n), "user", f"Pottery, Ann! Week {n}", author="Bob") for n in range(2, 9)]
    assert ids(compacted(*chat).search("c", "Ann pottery"))[0] == "1"


def test_the_hits_cover_each_rare_word():
    chat = [f"{word} came up once, " + "pad " * 200 for word in ("walrus", "narwhal")]
    chat += [f"invoice total overdue {number}" for number in range(40)]
    found = ids(compacted(*chat).search("c", "invoice total overdue walrus narwhal"))
    assert len(found) == 5 and set(found[3:]) == {"1", "2"}


def spoken(*pairs):
    return [Message(number, "user", text, author=author) for number, (author, text) in enumerate(pairs, 1)]


def test_a_speakers_name_alone_earns_no_slot_and_later_pages_still_have_it():
    chatter = [("Ann", f"Nice weather {number}") for number in range(7)]
    search = compacted(*spoken(("Bob", "The budget is 900"), ("Ann", "My budget is 70"), *chatter))
    assert [ids(search.search("c", f"Ann budget page:{page}")) for page in (1, 2, 3)] == [
        [2, 1],
        [9, 8, 7, 6, 5],
        [4, 3],
    ]
    assert len(search.search("c", "Ann").hits) == len(search.search("c", "Ann zebra").hits) == 5


def test_a_speakers_answer_to_a_matching_question_is_more_than_a_name():
    search = compacted(*spoken(("Bob", "What is your budget?"), ("Ann", "About 70"), ("Ann", "Nice weather")))
    assert set(ids(search.search("c", "Ann budget"))) == {1, 2}


def test_a_name_of_two_words_still_has_the_most_words_first():
    search = compacted(*spoken(("Ann Lee", "Hello"), ("Ann Lee", "Bye"), ("Bob", "The budget is 900")))
    assert ids(search.search("c", "Ann Lee budget")) == [2, 3]
