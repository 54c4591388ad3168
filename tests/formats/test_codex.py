import json

import pytest

from history_search.transcripts.codex import read_codex
from tests.formats.transcript_builders import NO_FILE, Codex, count, found, message, search

OURS = "tools.mcp__history_search__search_earlier_conversation"


@pytest.fixture
def chat():
    chat = Codex()
    chat.turn("first")
    return chat


def test_only_what_lies_behind_the_last_compaction_is_hidden_and_only_once(chat):
    assert search(chat.branch(), "first").status == "not_compacted"
    chat.compact()
    chat.call("c1", cmd="cat second")
    chat.ran("c1", "cat second", "third\n")
    chat.output("c1", "Output:\nthird\n")
    chat.compact()
    chat.turn("visible")
    counts = [count(chat.branch(), word) for word in ("first", "second", "third", "visible", "zeppelin")]
    assert counts == [2, 1, 1, 0, 0]


def test_what_the_new_context_repeats_whole_is_in_view(chat):
    chat.item(message("user", "kiwi", "lemon"))
    chat.user("a long text about mango")
    chat.call("c1", cmd="nut")
    chat.output("c1", "olive")
    kept_result = chat.records[-1]["payload"]
    chat.compact(message("user", "first asked"), message("user", "kiwi"), message("user", "a long… mango"), kept_result)
    assert found(chat.branch(), "asked answered kiwi lemon mango nut olive") == "answered lemon mango nut"
    chat.compact()
    assert found(chat.branch(), "asked kiwi olive") == "asked kiwi olive"


def test_an_old_compaction_keeps_the_users_newest_words(chat):
    chat.user("kiwi " * 15_000)
    chat.user("lemon " * 1_000)
    chat.assistant("About a zeppelin")
    chat.add("compacted", {"message": "Another model wrote this summary:\nAbout a zeppelin"})
    assert found(chat.branch(), "asked answered kiwi lemon zeppelin") == "asked answered kiwi"


def test_the_hosts_own_text_is_never_found(chat):
    labels = {"content_item_kinds": ["new.kind", "user.text"]}
    chat.item(message("developer", "noise"))
    chat.item(message("user", "# AGENTS.md instructions for /p\n\n<INSTRUCTIONS>\nnoise\n</INSTRUCTIONS>", "kiwi"))
    chat.item(message("user", "<environment_context>noise</environment_context>", "<skill>\nnoise</skill>"))
    chat.item(message("user", "noise", "<skill>lemon</skill>", internal_chat_message_metadata_passthrough=labels))
    chat.item({"type": "reasoning", "summary": [{"type": "summary_text", "text": "noise"}]})
    chat.item({"type": "tool_search_output", "call_id": "c0", "tools": [{"name": "noise"}]})
    chat.item({"type": "new_kind_of_item", "text": "noise"})
    chat.add("new_kind_of_record", message("user", "noise"))
    chat.call("c1", "search_earlier_conversation", "mcp__history_search", query="noise")
    chat.called("c1", "search_earlier_conversation", "noise", query="noise")
    chat.output("c1", "noise")
    chat.item(message("assistant", "noise"), metadata={"compaction_output": True})
    chat.compact()
    assert found(chat.branch(), "kiwi lemon noise") == "kiwi lemon"


def test_reports_of_other_agents_and_the_users_commands_are_found(chat):
    chat.item({"type": "agent_message", "author": "/root/scout", "content": [{"type": "input_text", "text": "kiwi"}]})
    chat.item(message("user", "<user_shell_command>\nlemon\n</user_shell_command>"))
    chat.compact()
    assert search(chat.branch(), "kiwi").hits[0].author == "/root/scout"
    assert search(chat.branch(), "lemon").hits[0].role == "tool"


def test_rollbacks_add_up_and_count_only_the_users_turns(chat):
    for word in ("second", "third", "fourth"):
        chat.turn(word)
    chat.item(message("user", "<turn_aborted>interrupted</turn_aborted>"))
    chat.item(message("user", "<user_shell_command>ls</user_shell_command>"))
    chat.event("thread_rolled_back", num_turns=1)
    chat.event("thread_rolled_back", num_turns=1)
    chat.turn("fifth")
    chat.compact()
    assert found(chat.branch(), "first second third fourth fifth") == "first second fifth"
    chat.event("thread_rolled_back", num_turns=99)
    assert chat.branch().messages == []


@pytest.mark.parametrize(("place", "hidden"), [("between turns", "first"), ("at its start", ""), ("inside", "")])
def test_a_compaction_is_rolled_back_with_its_turn(chat, place, hidden):
    chat.event("task_started")
    if place != "inside":
        chat.compact()
    if place == "between turns":
        chat.event("task_complete")
        chat.event("task_started")
    chat.user("dropped")
    if place == "inside":
        chat.compact()
    chat.event("thread_rolled_back", num_turns=1)
    assert found(chat.branch(), "first dropped") == hidden


@pytest.mark.parametrize("output_comes", ["after", "before", "never"])
def test_calls_nested_in_a_script_are_found_once(chat, output_comes):
    printed = "Script completed\n" + json.dumps({"output": 'lemon "x"\nmango\n'})
    chat.script("c1", 'await tools.exec_command({cmd: "cat kiwi"}); await tools.mcp__srv__get({key: load("k")})')
    if output_comes == "before":
        chat.output("c1", printed)
    chat.ran("exec-1", "cat kiwi", 'lemon "x"\nmango\n')
    chat.called("exec-2", "get", "unprinted", key="computed")
    if output_comes == "after":
        chat.output("c1", printed)
    chat.compact()
    assert [count(chat.branch(), word) for word in ("kiwi", "lemon", "mango", "unprinted", "computed")] == [1] * 5


def test_an_unprinted_value_is_not_mistaken_for_part_of_a_printed_one(chat):
    chat.script("c1", "run()")
    chat.ran("exec-1", "hostname -i", "10.0.0.5\n")
    chat.output("c1", "10.0.0.50")
    chat.compact()
    assert count(chat.branch(), "10.0.0.5") == 1


def test_legacy_events_are_read_too(chat):
    chat.script("c1", "run()")
    chat.event("exec_command_end", call_id="e1", command=["cat", "kiwi"], stdout="lemon", stderr="mango")
    call = {"server": "srv", "tool": "get", "arguments": {}}
    chat.event("mcp_tool_call_end", call_id="e2", invocation=call, result={"Err": "nut"})
    chat.event("web_search_end", call_id="e3", results=[{"type": "result", "snippet": "olive"}])
    chat.output("c1", "Script completed")
    chat.compact()
    assert found(chat.branch(), "kiwi lemon mango nut olive") == "kiwi lemon mango nut olive"


@pytest.mark.parametrize("late", [False, True])
def test_the_middle_of_a_cut_output_is_found_and_its_ends_once(chat, late):
    chat.call("c1", cmd="make")
    steps = [lambda: chat.ran("c1", "make", "kiwi\nlemon\nmango\n"), lambda: chat.output("c1", "kiwi\n…cut…\nmango\n")]
    for step in steps[:: -1 if late else 1]:
        step()
    chat.compact()
    assert [count(chat.branch(), word) for word in ("kiwi", "lemon", "mango")] == [1, 1, 1]


def test_our_own_calls_in_scripts_are_never_found(chat):
    chat.script("c1", f'const r = await {OURS}({{query: "noise"}}); text(r.content[0].text.slice(0, 50))')
    chat.called("exec-1", "search_earlier_conversation", "noise, and more", query="noise")
    chat.output("c1", "noise")
    chat.script("c2", f'text(await {OURS}({{query: ":) noise"}})); text(await tools.exec_command({{cmd: "kiwi"}}))')
    reply = search(chat.branch(), "x").text.replace("\n", '\n> "noise"\n', 1)
    chat.called("exec-2", "search_earlier_conversation", reply, query=":) noise")
    chat.output("c2", f"{reply}\n{json.dumps({'text': reply})}\nlemon")
    chat.script("c3", 'tools.exec_command({cmd: "rg search_earlier_conversation mango"})')
    chat.compact()
    assert found(chat.branch(), "noise kiwi lemon mango") == "kiwi lemon mango"


def test_repeated_ids_still_give_unique_messages(chat):
    for text in ("kiwi", "lemon"):
        chat.call("c1", cmd=text)
    assert len({message.id for message in chat.branch().messages}) == 4


def test_a_legacy_fork_holds_its_past_once_even_when_joined_to_its_parent(chat):
    fork = Codex("fork", forked_from_id=chat.thread)
    fork.records += chat.records
    fork.compact()
    assert count(fork.branch(), "first") == count(read_codex(chat.records + fork.records, NO_FILE), "first") == 2


def test_the_oldest_rollouts_have_bare_items():
    branch = read_codex(
        [{"id": "x", "instructions": "noise"}, {"record_type": "state"}, message("user", "kiwi")], NO_FILE
    )
    assert [message.parts[0].text for message in branch.messages] == ["kiwi"]


def test_a_message_between_agents_is_found_under_its_author():
    chat = Codex()
    chat.add("inter_agent_communication", {"author": "/root/audit", "recipient": "/root", "content": "73 jars"})
    chat.add("inter_agent_communication", {"author": "/root/audit", "content": "", "encrypted_content": "jars"})
    chat.compact()
    assert [(hit.role, hit.author) for hit in search(chat.branch(), "jars").hits] == [("assistant", "/root/audit")]
