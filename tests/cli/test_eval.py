import json
import os
from pathlib import Path

import pytest

from history_search import HistorySearch, Message, Reasoning, Text, ToolCall, ToolResult, open_store
from history_search.cli import evaluation
from history_search.cli.evaluation import Replay
from history_search.formats import from_openai
from tests.formats.samples import SHAPES

SAMPLE = str(Path(__file__).parents[2] / "examples/sample_chat.json")
FILLER = [("user", "Go on."), ("assistant", "Going on.")]
LOST = [("user", "The staging server is 10.0.0.5"), *FILLER, ("assistant", "The staging server was 10.0.0.5")]


def replay(*chat, keep_last=2):
    return Replay([Message(number, role, parts) for number, (role, parts) in enumerate(chat)], keep_last)


def values(*chat, **options):
    return [reuse.value for reuse in replay(*chat, **options).reuses]


def outcomes(*chat):
    with HistorySearch("memory:") as search:
        return list(replay(*chat).outcomes(search))


def save(path, chat):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(json.dumps([{"role": role, "content": text} for role, text in chat]))


@pytest.fixture
def report(run):
    return lambda *arguments: json.loads(run("eval", *arguments, "--json").stdout)


@pytest.mark.parametrize(
    "value",
    r"""OPS-4471 XEHM4B 5432 1,250.50 10.0.0.5 v2.14.1 2026-03-10 a24ac6e mia_li_3668 ЗК-2041 /srv/dumps ~/.ssh/config
    src/app.py report.pdf C:\data\out.bin https://example.org/a ann@example.org""".split(),
)
@pytest.mark.parametrize("sentence", ["It is {}.", "Вот («{}»), держи", "**`{}`**", "地址是：{}的"])
def test_what_is_a_value(value, sentence):
    assert values(("user", f"Keep {value} in mind"), *FILLER, ("assistant", sentence.format(value))) == [value]


@pytest.mark.parametrize("word", "staging 42 404 2026 10,000 300ms utf-8 python3 and/or self.name </output>".split())
def test_what_is_not(word):
    assert values(("user", word), *FILLER, ("assistant", word)) == []


def test_the_window_is_the_last_messages_before_the_use():
    assert [values(*LOST, keep_last=size) for size in (0, 2, 3)] == [["10.0.0.5"], ["10.0.0.5"], []]


def test_a_value_counts_again_only_when_it_has_left_again():
    use = ("assistant", "10.0.0.5, I repeat, 10.0.0.5")
    assert [reuse.used for reuse in replay(LOST[0], *FILLER, use, use, *FILLER, use).reuses] == [3, 7]


@pytest.mark.parametrize(
    ("value", "in_view", "count"),
    [
        ("10.0.0.5", "http://10.0.0.5:5432/db", 0),
        ("10.0.0.5", "10.0.0.50 110.0.0.5 10.0.0.5.1", 1),
        ("src/app.py", "/work/src/app.py", 0),
        ("report.pdf", "old_report.pdf", 1),
        ("7447", "card_7447", 0),
        ("2026-03-10", "2026-03-10T18:00", 0),
        ("OPS-4471", "ops-4471", 0),
    ],
)
def test_a_value_in_view_in_another_form_was_not_lost(value, in_view, count):
    assert len(values(("user", value), FILLER[1], ("user", in_view), ("assistant", value))) == count


@pytest.mark.parametrize("role", ["system", "developer", "summary"])
def test_no_window_drops_a_system_prompt_or_a_summary(role):
    assert values((role, "Use 10.0.0.5"), *LOST) == []
    assert [outcome.came_back for outcome in outcomes((role, "Be brief"), *LOST, (role, "10.0.0.5"))] == [True]


@pytest.mark.parametrize(
    ("role", "parts", "count"),
    [
        ("assistant", [ToolCall("ping", {"host": "10.0.0.5"})], 1),
        ("user", "10.0.0.5", 0),
        ("tool", [ToolResult("ping", "10.0.0.5")], 0),
        ("assistant", [Reasoning("10.0.0.5")], 0),
        ("assistant", [ToolResult("lookup", "10.0.0.5"), Text("10.0.0.5")], 0),
        ("assistant", [ToolCall("search_earlier_conversation", {"query": "10.0.0.5"})], 0),
    ],
)
def test_only_the_agents_own_words_and_calls_are_a_use(role, parts, count):
    assert len(values(*LOST[:-1], (role, parts))) == count


def test_the_query_holds_nothing_that_the_agent_had_lost():
    said = "Ticket OPS-4471 needs fix_login.py on port 5432"
    used = "Ticket OPS-4471 (4471, xOPS-4471y) needs fix_login.py, module fix_login, port 5432, build B-9001"
    ticket, script, _ = outcomes(("user", said), FILLER[1], ("user", "B-9001"), ("assistant", used))
    assert ticket.query == "Ticket needs module fix_login port"
    assert script.query == "Ticket needs module port build B-9001"


def test_a_bare_answer_is_searched_by_its_question():
    [outcome] = outcomes(LOST[0], FILLER[1], ("user", "Where is staging?"), ("assistant", "10.0.0.5"))
    assert (outcome.query, outcome.came_back) == ("Where is staging", True)


def test_later_messages_do_not_help():
    chat = [("user", "Use 10.0.0.5"), *FILLER, ("assistant", "Staging: 10.0.0.5"), *FILLER]
    assert [outcome.came_back for outcome in outcomes(*chat, ("assistant", "Staging: 10.0.0.5"))] == [False, True]


def test_a_number_in_the_replys_own_lines_did_not_come_back():
    chat = [("user", "Take 1234"), *[("user", "Well.")] * 1232, ("user", "The gate"), *FILLER]
    [outcome] = outcomes(*chat, ("assistant", "The gate: 1234"))  # The hit is read:1234.
    assert not outcome.came_back


def test_the_report_is_that_of_the_real_search(run, report):
    save("lost.json", LOST)
    found = report("lost.json", "--keep-last", "2")
    [example] = found["examples"]["came_back"]
    query = "Going on The staging server was"
    assert example == {"chat": "lost", "value": "10.0.0.5", "last_seen": 1, "used": 4, "query": query}
    reply = run("search", "lost.json", query, "--keep-last", "3").stdout.rstrip("\n")
    assert (found["reused"], found["came_back"], found["reply_chars"]) == (1, 1, len(reply))
    assert report("lost.json", "--keep-last", "2", "--snippet-chars", "15")["came_back"] == 0


def test_the_sample_chat(run):
    result = run("eval", SAMPLE, "--keep-last", "10")
    assert (result.exit_code, result.stderr) == (0, "")
    assert "left the last 10: 7\n" in result.stdout
    assert "Came back:\n  /srv/dumps/billing_7f3a9c.dump" in result.stdout
    assert "already compacted, a value that the agent lost never shows" in result.stdout
    assert os.listdir() == ["chat.json"]


@pytest.mark.parametrize("shape", SHAPES)
def test_each_shape_is_read(run, report, shape):
    Path("shape").write_text(json.dumps(SHAPES[shape]))
    [chat] = json.loads(run("status", "shape", "--json").stdout)
    assert report("shape", "--keep-last", "0")["messages"] == chat["messages"]


def test_a_file_a_store_and_an_export_agree(run, report):
    run("import", SAMPLE, "chats.db", "--keep-last", "3")
    run("export", "chats.db", "-o", "all.jsonl")
    expected = report(SAMPLE, "--keep-last", "10") | {"compacted_chats": 1}
    assert report("chats.db", "--keep-last", "10") == report("all.jsonl", "--keep-last", "10") == expected


def test_chats_and_branches_do_not_mix(report):
    chat = from_openai([{"role": role, "content": text} for role, text in LOST])
    with open_store("chats.db") as store:
        store.append("whole", chat)
        store.append("whole again", chat)
        store.append("without its start", chat[1:])
        store.append("edited", chat[:1])
        store.append("edited", chat[1:], parent_id=None)
        store.append("forgotten", chat)
        store.forget_message("forgotten", chat[0].id)
    found = report("chats.db", "--keep-last", "2")
    assert (found["chats"], found["reused"], found["came_back"]) == (5, 2, 2)
    assert report("chats.db", "--keep-last", "2", "--chat", "whole")["reused"] == 1


def test_a_folder_is_read_at_any_depth_and_what_is_no_chat_is_named(run, report):
    for path in "logs/a.json", "logs/may/b", "logs/.git/c.json":
        save(path, LOST)
    Path("logs/notes.txt").write_text("To do")
    result = run("eval", "logs", "logs/a.json", "--keep-last", "2")
    assert result.stdout.startswith("Read 8 messages in 2 chats; 1 file skipped.")
    assert "notes.txt" in result.stderr


def test_a_long_chat_gets_a_bounded_number_of_searches_spread_over_it(run, monkeypatch):
    monkeypatch.setattr(evaluation, "MAX_SEARCHES", 4)
    chat = [LOST[0], *LOST[1:] * 12]
    assert [reuse.used for reuse in replay(*chat).sample] == [3, 12, 21, 30]
    save("long.json", chat)
    assert "last 2: 12\nCame back in one search: 4 of 4 (a sample" in run("eval", "long.json", "--keep-last=2").stdout


def test_a_short_chat_is_no_error(run):
    result = run("eval", "chat.json")
    assert result.exit_code == 0
    assert "smaller --keep-last" in result.stdout


def test_a_log_with_other_roles_is_told_why_nothing_counts(run):
    save("named.json", [(role.replace("assistant", "Planner"), text) for role, text in LOST])
    assert 'No message has the role "assistant"' in run("eval", "named.json", "--keep-last", "2").stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((), "SOURCE"),
        (("typo.db",), "typo.db does not exist"),
        (("chat.json", "broken.json"), "broken.json"),
        (("empty",), "no chats"),
        (("chat.json", "--chat", "other"), "no chat 'other'"),
        (("empty", "--chat", "chat"), "one file"),
        (("chat.json", "--keep-last", "-1"), "--keep-last"),
        (("chat.json", "--window", "5"), "--window"),
    ],
)
def test_a_mistake(refused, arguments, cause):
    Path("empty").mkdir()
    Path("broken.json").write_text("[{")
    assert cause in refused("eval", *arguments)
