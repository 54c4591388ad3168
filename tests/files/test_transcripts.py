import json
import os
import sys

import pytest
import zstandard
from hypothesis import HealthCheck, given, settings, strategies as st

from history_search import InvalidInput, open_store
from history_search.files.chats import read_chat_file
from history_search.stores.exchange import branch_records
from history_search.transcripts import claude_code_content, is_transcript, lines as transcript_lines, read_transcript
from tests.formats.transcript_builders import Claude, Codex, count, found, message, search
from tests.helpers import capped


def claude_chat():
    chat = Claude()
    chat.turn("first")
    call = chat.call("t1", command="ls")
    chat.add("progress")
    chat.queue("enqueue", content="queued")
    chat.result("t1", [{"type": "text", "text": "заявка"}], call)
    chat.queue("remove")
    chat.add("attachment", attachment={"type": "queued_command", "prompt": "more"})
    chat.turn("second")
    chat.compact(preservedSegment={"headUuid": chat.head, "tailUuid": chat.head}, preservedMessages={"uuids": []})
    chat.turn("visible")
    return chat


def codex_chat():
    chat = Codex()
    chat.turn("first")
    chat.script("c1", "text(await tools.exec_command({cmd}))")
    chat.ran("exec-1", "ls", "заявка")
    chat.called("exec-2", "get", "queued", key=1)
    chat.output("c1", "Script completed")
    chat.turn("dropped")
    chat.event("thread_rolled_back", num_turns=1)
    chat.turn("second")
    chat.compact(message("user", "second asked"))
    chat.turn("visible")
    return chat


@pytest.fixture(params=[claude_chat, codex_chat])
def chat(request):
    return request.param()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "session-1.jsonl"


def packed(data):
    """In two frames, as appending leaves it."""
    return zstandard.compress(data[:100]) + zstandard.compress(data[100:])


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("\n", "\r\n\r\n").encode(),
        lambda text: text.rstrip().encode(),
        lambda text: (text + text[:70]).encode() + "я".encode()[:1],
        lambda text: ('{"type":"new-kind-of-title"}\n' * 30 + text).encode(),
        lambda text: packed(text.encode()),
        lambda text: text.replace("\n", "", 3).encode(),
        lambda text: text.replace("\n", "").encode(),
        lambda text: text.replace("\n", " \0\0").encode() + b'{"parentUuid":"half',
    ],
    ids=[
        "plain",
        "bom",
        "utf-16",
        "crlf",
        "no last newline",
        "half a last line",
        "unknown start",
        "zstd",
        "joined lines",
        "one line",
        "NULs between",
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(chat, path, saved, caplog):
    path.write_bytes(data := saved("".join(chat.lines())))
    assert is_transcript(path)
    assert read_transcript(path) == chat.branch()
    assert found(read_transcript(path), "first заявки queued visible") == "first заявки queued"
    assert (caplog.messages, path.read_bytes(), os.listdir(path.parent)) == ([], data, [path.name])


@pytest.mark.parametrize(
    "text",
    [
        "",
        '{"role": "user", "content": "hi"}\n',
        '{"type": "message", "role": "user", "content": "hi"}\n',
        '[\n{"role": "user", "content": "hi", "parentUuid": null},\n{"role": "user", "content": "hi"}]',
        '{"role": "user", "content": "hi", "uuid": "2", "parentUuid": "1"}\n',
    ],
)
def test_other_files_are_no_transcripts(path, text):
    path.write_text(text)
    assert not is_transcript(path)
    with pytest.raises(InvalidInput, match="not a Claude Code or Codex transcript"):
        read_transcript(path)


@pytest.mark.parametrize(
    "records",
    [
        [{"uuid": "1", "parentUuid": None, "type": "user", "message": {"role": "user", "parts": [{"text": "hi"}]}}],
        [{"uuid": "1", "parentUuid": None, "type": "message", "message": {"role": "user", "content": "hi"}}],
        [{"uuid": "1", "type": "user", "text": "hi"}, {"uuid": "2", "type": "assistant", "text": "hello"}],
        [{"type": "session_meta", "id": "1"}, {"type": "turn", "text": "hi"}],
        [{"type": "session", "id": "1"}, {"type": "message", "id": "2", "message": {"role": "user", "content": "hi"}}],
    ],
    ids=range(5),
)
def test_another_agents_file_is_refused_and_not_read_as_empty(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    with pytest.raises(InvalidInput, match=path.name):
        read_chat_file(path)


def test_a_whole_record_before_a_damaged_one_on_its_line_is_read(path, caplog):
    chat = Claude()
    chat.turn("first")
    chat.compact()
    first, second, *rest = chat.lines()
    path.write_text("".join([first.strip(), second[:60], "\n", *rest]))
    assert found(read_transcript(path), "asked answered") == "asked"
    assert "line 1:" in caplog.text


def test_a_whole_record_after_one_cut_anywhere_is_read(chat, path, caplog):
    chat.add("progress", payload={"type": "text", "text": '{"parentUuid": null}'})
    at = len(chat.records) - 1
    chat.user("after")
    chat.compact()
    lines = chat.lines()
    for length in range(1, len(lines[at]) - 1):
        path.write_text("".join([*lines[:at], lines[at][:length], *lines[at + 1 :]]), encoding="utf-8")
        caplog.clear()
        said = [part for message in read_transcript(path).messages for part in message.parts]
        assert said == [part for message in chat.branch().messages for part in message.parts]
        assert f"line {at + 1}:" in caplog.text


def test_an_object_inside_a_cut_record_is_not_taken_for_a_record(path):
    chat = Claude()
    chat.turn("first")
    chat.compact()
    inner = {"type": "user", "uuid": "x", "message": {"role": "user", "content": "subagent's"}}
    cut = json.dumps({"type": "progress", "data": [{**inner, "sessionId": "s"}, inner]})[:-2]
    path.write_text("".join([cut, "\n", *chat.lines()]).replace(": ", ":"))
    assert read_transcript(path).messages == chat.branch().messages


@pytest.mark.parametrize(
    "saved",
    [
        lambda records: json.dumps(records).encode(),
        lambda records: json.dumps(records, indent=2).encode("utf-16"),
        lambda records: ("[\n" + ",\n".join(map(json.dumps, records)) + "\n]").encode("utf-8-sig"),
        lambda records: "\n".join(json.dumps(record, indent=2) for record in records).encode(),
        lambda records: "\n".join(map(json.dumps, records)).encode("utf-16-le"),
    ],
    ids=["list", "indented list", "list with a record on each line", "as jq prints", "utf-16 with no BOM"],
)
def test_a_transcript_saved_again_as_json_reads_the_same(chat, path, saved, caplog):
    path.write_bytes(saved(chat.records))
    assert list(read_chat_file(path).branches.values()) == [chat.branch()]
    assert not caplog.records


DAMAGE = {
    "cut": lambda line: line[:-8].encode(),
    "garbage": lambda line: b"\x00\xff secret",
    "no object": lambda line: b'["secret"]',
    "deep": lambda line: line[:-2].encode() + b',"x":' + b"[" * 300 + b"]" * 300 + b"}",
    "bottomless": lambda line: b"[" * 100_000,
    "long number": lambda line: b'{"x":' + b"1" * 10_000 + b"}",
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("make", [Claude, Codex])
def test_a_damaged_line_costs_only_itself_and_is_reported(make, path, damage, caplog):
    chat = make()
    for word in ("first", "second", "third"):
        chat.turn(word)
    chat.compact()
    whole = {message.parts for message in chat.branch().messages}
    for index, line in enumerate(chat.lines()):
        lines = [line.encode() for line in chat.lines()]
        lines[index] = DAMAGE[damage](line) + b"\n"
        path.write_bytes(b"".join(lines))
        caplog.clear()
        branch = read_transcript(path)
        assert all(parts[0].text in line for parts in whole - {message.parts for message in branch.messages})
        assert branch.through_id == branch.messages[-1].id
        [warning] = caplog.messages
        assert f"line {index + 1}:" in warning
        assert "secret" not in warning and "asked" not in warning.replace(str(path), "")


@pytest.mark.parametrize("damaged", ["abandoned asked", "retried asked"])
def test_a_cut_prompt_does_not_undo_a_rewind(path, damaged):
    chat = Claude()
    fork = chat.turn("first")
    chat.turn("abandoned")
    chat.turn("retried", fork)
    chat.compact()
    path.write_text("".join(line[:60] + "\n" if damaged in line else line for line in chat.lines()))
    assert found(read_transcript(path), "first abandoned retried") == "first retried"


def test_many_damaged_lines_make_one_short_warning(chat, path, caplog):
    path.write_text("".join(chat.lines()) + "oops\n" * 1010)
    read_transcript(path)
    [warning] = caplog.messages
    assert "and 1,000 more" in warning


def test_a_line_past_the_limit_costs_only_itself(chat, path, caplog, monkeypatch):
    monkeypatch.setattr(transcript_lines, "MAX_MESSAGE_BYTES", 1000)
    chat.user("long " * 1000)
    chat.turn("last")
    chat.compact()
    assert found(read_transcript(chat.save(path)), "first long last") == "first last"
    assert "skipped line" in caplog.text


@pytest.mark.parametrize("make", [Claude, Codex])
def test_a_long_first_message_is_read_whole(make, path):
    chat = make()
    chat.user("filler " * 500_000 + "kiwi")
    chat.compact()
    assert count(read_transcript(chat.save(path)), "kiwi") == 1


@pytest.mark.parametrize(
    ("make", "filler", "megabytes"),
    [(Claude, "<system-reminder> ", 50), (Codex, "tools.mcp__a__search_earlier_conversation(); tools.other(); ", 10)],
)
def test_a_huge_line_is_searched_under_a_cap_on_memory_and_time(make, filler, megabytes, path):
    chat, text = make(), filler * (megabytes * 10**6 // len(filler)) + "kiwi"
    if make is Claude:
        chat.user(text)
    else:
        chat.script("c1", text)
    chat.compact()
    assert b"kiwi" in capped("-m", "history_search", "search", chat.save(path), "kiwi")
    path.unlink()


def test_a_file_that_unpacks_past_the_limit_is_refused(chat, path, monkeypatch):
    monkeypatch.setattr(transcript_lines, "MAX_FILE_BYTES", 2**20)
    path.write_bytes(packed("".join(chat.lines()).encode() + b"\n" * 2**20))
    with pytest.raises(InvalidInput, match="unpacks to more than the limit"):
        read_transcript(path)


@pytest.mark.parametrize("spoil", [lambda data: data[:4] + b"\xff" * 50, lambda data: data + data[:-20]])
def test_a_damaged_compressed_file_is_refused(chat, path, spoil):
    path.write_bytes(spoil(packed("".join(chat.lines()).encode())))
    with pytest.raises(InvalidInput, match="damaged zstd file"):
        read_transcript(path)


def test_a_compressed_file_names_the_missing_extra(path, monkeypatch):
    path.write_bytes(packed(b"{}"))
    monkeypatch.setitem(sys.modules, "zstandard", None)
    with pytest.raises(InvalidInput, match=r"history-search\[mcp\]"):
        is_transcript(path)


def test_importing_a_growing_transcript_adds_only_what_is_new(chat, path, store):
    lines, seen, rolled_back = chat.lines(), set(), False
    for end in range(1, len(lines) + 1):
        path.write_text("".join(lines[:end]), encoding="utf-8")
        branch = read_transcript(path)
        new = store.import_chats(branch_records("chat", branch))
        assert new == len({message.id for message in branch.messages} - seen)
        seen |= {message.id for message in branch.messages}
        rolled_back = "thread_rolled_back" in lines[end - 1] or (rolled_back and not new)
        if rolled_back:
            continue  # An import that brings nothing new leaves the head where it is.
        stored = store.branch("chat")
        assert list(stored.messages) == branch.messages
        assert search(stored, "first second").text == search(branch, "first second").text
    assert store.import_chats(branch_records("chat", branch)) == 0


class TestSideFiles:
    def chat(self, named, sidechain=False, **more):
        chat = Claude(sidechain=sidechain)
        chat.call("t1")
        notice = f"<persisted-output>\nOutput too large (60KB). Full output saved to: {named}\n\nPreview:\npreview"
        chat.result("t1", notice, **more)
        chat.compact()
        return chat

    @pytest.fixture
    def folder(self, tmp_path):
        (tmp_path / "session-1/tool-results").mkdir(parents=True)
        (tmp_path / "session-1/tool-results/t1.txt").write_text("preview and kiwi")
        (tmp_path / "other/tool-results").mkdir(parents=True)
        (tmp_path / "other/tool-results/t2.txt").write_text("secret")
        return tmp_path / "session-1/tool-results"

    @pytest.mark.parametrize("named", ["/old home/session-1/tool-results/t1.txt", r"C:\s\tool-results\t1.txt"])
    @pytest.mark.parametrize("place", ["session-1.jsonl", "session-1/subagents/agent-a.jsonl", "agent-a.jsonl"])
    def test_a_big_result_is_read_from_its_file(self, folder, tmp_path, named, place):
        branch = read_transcript(self.chat(named, "agent" in place).save(tmp_path / place))
        assert branch.messages[1].parts[0].content == "preview and kiwi"

    def test_without_its_file_the_records_own_copy_serves(self, path):
        chat = self.chat("gone.txt", toolUseResult={"stdout": "filler " * 100 + "kiwi"})
        assert count(read_transcript(chat.save(path)), "kiwi") == 1

    @pytest.mark.parametrize(
        "named",
        ["{other}", "{own}/../../other/tool-results/t2.txt", "{own}/link", "{own}/loop", "{own}/pipe", "..", "a\0"],
    )
    def test_nothing_outside_its_own_folder_is_opened(self, folder, path, named):
        other = path.parent / "other/tool-results/t2.txt"
        (folder / "link").symlink_to(other)
        (folder / "loop").symlink_to("loop")
        os.mkfifo(folder / "pipe")
        chat = self.chat(named.format(own=folder, other=other), sessionId="../other")
        assert found(read_transcript(chat.save(path)), "secret preview") == "preview"

    def test_a_linked_folder_is_not_its_own(self, folder, tmp_path):
        (tmp_path / "linked").symlink_to("other")
        assert count(read_transcript(self.chat("t2.txt").save(tmp_path / "linked.jsonl")), "secret") == 0

    def test_side_files_count_towards_the_limit(self, folder, path, monkeypatch, caplog):
        monkeypatch.setattr(claude_code_content, "MAX_FILE_BYTES", 10)
        assert found(read_transcript(self.chat("t1.txt").save(path)), "kiwi preview") == "preview"
        assert "past the size limit" in caplog.text


class TestBases:
    @pytest.mark.parametrize("first_ordinal", [0, None], ids=["by ordinal", "by offset"])
    def test_a_chain_is_followed_to_each_cut(self, home, first_ordinal):
        root = Codex("root", first_ordinal)
        root.turn("первый")
        reverted = root.continued("root")
        root.turn("reverted")
        reverted.turn("second")
        fork = reverted.continued("fork", rollout="again")
        reverted.turn("elsewhere")
        fork.compact()
        plain = root.save_in(home, folder="archived_sessions")
        plain.with_suffix(".jsonl.zst").write_bytes(packed(plain.read_bytes()))
        plain.unlink()
        reverted.save_in(home, "again", folder="sessions/2025/12/31")
        branch = read_transcript(fork.save_in(home))
        assert [count(branch, word) for word in ("первый", "reverted", "second", "elsewhere")] == [2, 0, 2, 0]

    @pytest.mark.parametrize("base", ["gone", "fork", "*", "../root"])
    def test_a_missing_or_looping_base_is_reported(self, home, base, caplog):
        root = Codex("root")
        root.turn("first")
        root.save_in(home)
        fork = root.continued("fork", rollout=base)
        fork.turn("own")
        fork.compact()
        assert found(read_transcript(fork.save_in(home)), "first own") == "own"
        assert "the rollout that it continues is missing" in caplog.text


@pytest.mark.parametrize("id", ["  ", "x" * 2000, "#1", "#2"], ids=range(4))
def test_an_id_that_no_store_takes_is_replaced(id):
    claude, codex = Claude(), Codex()
    for odd in (id, ""):
        claude.user("kiwi", uuid=odd)
        codex.item(message("user", "kiwi", id=odd))
    with open_store("memory:") as store:
        assert store.import_chats(branch_records("claude", claude.branch())) == 2
        assert store.import_chats(branch_records("codex", codex.branch())) == 2


def places(value):
    """Every container and key in a JSON value."""
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(inner, dict | list):
            yield from places(inner)


ODD = [
    None,
    True,
    -1,
    10**30,
    1.5,
    "",
    "u1",
    "c1",
    "\ud800\0",
    "9999-12-31T23:59:59-10:00",
    [],
    [[]],
    [None],
    {},
    {"a": {}},
]


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from([claude_chat, codex_chat]), st.randoms())
def test_no_field_of_a_wrong_type_breaks_reading_searching_or_importing(path, make, random):
    records = make().records
    spots = list(places(records[1:]))
    for container, key in random.sample(spots, 8):
        container[key] = random.choice(ODD)
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    branch = read_transcript(path)
    with open_store("memory:") as store:
        assert store.import_chats(branch_records("chat", branch)) == len(branch.messages)
        assert count(store.branch("chat"), "first") == count(branch, "first")
