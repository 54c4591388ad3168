import pytest
from hypothesis import given, strategies as st

from history_search import Text, ToolResult
from tests.formats.transcript_builders import Claude, count, found, search


@pytest.fixture
def chat():
    chat = Claude()
    chat.turn("first")
    return chat


def test_only_what_lies_behind_the_last_compaction_is_hidden(chat):
    assert search(chat.branch(), "first").status == "not_compacted"
    chat.compact()
    chat.call("t1", command="cat second")
    chat.result("t1", "third")
    chat.compact()
    chat.turn("visible")
    assert found(chat.branch(), "first second third visible zeppelin") == "first second third"


def test_a_result_has_its_tools_name_and_its_time(chat):
    chat.call("t1", "Read")
    chat.user([{"type": "tool_result", "tool_use_id": "t1", "content": "no such file", "is_error": True}])
    message = chat.branch().messages[-1]
    assert message.parts == (ToolResult("Read", "no such file", call_id="t1", is_error=True),)
    assert (message.role, message.created_at.second) == ("tool", 3)


@pytest.mark.parametrize("goes_on_from", ["first result", "second result", "progress"])
def test_parallel_calls_lose_nothing(chat, goes_on_from):
    one = chat.call("t1")
    two = chat.call("t2", command="kiwi")
    ends = {"progress": chat.add("progress", two)}
    ends["first result"] = chat.result("t1", "lemon", one)
    ends["second result"] = chat.result("t2", "mango", two)
    chat.assistant("done", ends[goes_on_from])
    chat.compact()
    assert found(chat.branch(), "kiwi lemon mango") == "kiwi lemon mango"


def test_a_rewound_turn_is_gone_with_its_results_and_queued_words(chat):
    fork = chat.head
    chat.add("progress")
    chat.user("abandoned")
    call = chat.call("t1")
    chat.result("t1", "lemon")
    chat.queue("enqueue", content="mango")
    chat.queue("remove")
    chat.add("progress", call)
    chat.turn("retried", fork)
    chat.compact()
    assert found(chat.branch(), "first abandoned lemon mango retried") == "first retried"


def test_a_rewind_to_the_first_prompt_starts_afresh(chat):
    chat.turn("again", None)
    chat.compact()
    assert found(chat.branch(), "first again") == "again"


def test_a_rewind_past_a_compaction_undoes_it(chat):
    fork = chat.head
    chat.compact()
    chat.assistant("carried on")
    chat.turn("retried", fork)
    branch = chat.branch()
    assert (branch.through_id, len(branch.messages)) == (None, 4)


def test_a_compaction_right_after_a_rewind(chat):
    fork = chat.head
    chat.turn("abandoned")
    chat.compact(fork)
    assert found(chat.branch(), "first abandoned") == "first"


def test_a_replaced_or_withdrawn_answer_is_gone(chat):
    prompt = chat.user("question")
    chat.assistant("draft")
    chat.assistant("final", prompt)
    chat.add("system", retractedMessageUuids=[chat.assistant("refused")])
    chat.compact()
    assert found(chat.branch(), "draft final refused") == "final"


def test_a_local_command_is_no_rewind_but_a_rewound_skill_is(chat):
    fork = chat.head
    chat.user("<bash-input>ls kiwi</bash-input>")
    chat.user("<bash-stdout>lemon</bash-stdout><bash-stderr></bash-stderr>")
    chat.user("<command-message>review</command-message><command-name>/review</command-name>", fork)
    chat.assistant("mango")
    chat.turn("second", fork)
    chat.compact()
    chat.user("<command-name>/exit</command-name>", fork)
    assert found(chat.branch(), "kiwi lemon review mango second stdout") == "kiwi lemon second"


def test_a_slash_command_reads_as_typed(chat):
    chat.user(
        "<command-message>fix</command-message>\n<command-name>/fix</command-name>\n<command-args>a b</command-args>"
    )
    assert chat.branch().messages[-1].parts == (Text("/fix a b"),)


@pytest.mark.parametrize("logical", ["in-another-file", None, "u2", "u4"])
def test_a_boundary_whose_parent_is_missing_or_later(chat, logical):
    chat.compact(logical)
    chat.turn("visible")
    assert found(chat.branch(), "first visible") == "first"


def test_a_boundary_falls_back_on_the_preserved_tail(chat):
    tail = chat.head
    chat.turn("abandoned")
    chat.compact("missing", preservedSegment={"headUuid": tail, "tailUuid": tail, "anchorUuid": "u5"})
    assert [hit.snippet for hit in search(chat.branch(), "first abandoned").hits] == ["first asked"]


@pytest.mark.parametrize("goes_on_from", ["summary", "tail", "copy of the tail"])
@pytest.mark.parametrize("listed", [False, True])
def test_preserved_messages_are_in_view_until_the_next_compaction(chat, goes_on_from, listed):
    before, tail = chat.head, chat.turn("kept")
    metadata = {"preservedSegment": {"headUuid": "u2", "tailUuid": tail, "anchorUuid": "u5"}}
    summary = chat.compact(before, **metadata, **({"preservedMessages": {"uuids": ["u2", tail]}} if listed else {}))
    if goes_on_from == "copy of the tail":
        chat.records += chat.records[2:4]
    chat.turn("later", summary if goes_on_from == "summary" else tail)
    assert found(chat.branch(), "first kept later") == "first"
    chat.compact()
    assert [count(chat.branch(), word) for word in ("first", "kept", "later")] == [2, 2, 2]


def test_a_summary_of_only_the_end(chat):
    tail = chat.head
    chat.turn("summarised")
    chat.compact(tail, preservedSegment={"headUuid": "u0", "tailUuid": tail, "anchorUuid": "u4"})
    assert found(chat.branch(), "first summarised") == "summarised"


def test_records_written_again_count_once_and_cost_nothing(chat):
    old = chat.head
    chat.compact()
    chat.turn("second")
    chat.records += chat.records[:2]
    chat.compact(old)
    assert (count(chat.branch(), "first"), count(chat.branch(), "second")) == (2, 2)


def test_a_replay_under_new_uuids_counts_once(chat):
    chat.turn("second")
    chat.turn("third")
    chat.records += [chat.records[2] | {"uuid": "r2"}, chat.records[3] | {"uuid": "r3", "parentUuid": "r2"}]
    chat.compact("r3")
    assert (count(chat.branch(), "second"), count(chat.branch(), "third")) == (2, 2)


@pytest.mark.parametrize("log", ["remove", "attachment", "remove attachment", "attachment remove", "dequeue prompt"])
def test_words_queued_in_a_turn_are_found_once(chat, log):
    chat.call("t1")
    chat.queue("enqueue", content="<task-notification>waits longer</task-notification>")
    chat.queue("enqueue", content="use kiwi")
    chat.result("t1", "ok")
    for step in log.split():
        if step == "attachment":
            prompt = [{"type": "text", "text": "use kiwi"}]
            chat.add("attachment", attachment={"type": "queued_command", "prompt": prompt})
        elif step == "prompt":
            chat.user("use kiwi")
        else:
            chat.queue(step)
    chat.assistant("done")
    chat.compact()
    result = search(chat.branch(), "kiwi")
    assert (result.total, result.hits[0].role) == (1, "user")


def test_words_taken_back_from_the_queue_were_never_said(chat):
    chat.queue("enqueue", content="kiwi")
    chat.queue("popAll", content="kiwi")
    chat.queue("remove")
    chat.compact()
    assert count(chat.branch(), "kiwi") == 0


def test_a_background_agents_report_is_a_result(chat):
    chat.user("<task-notification>\n<result>kiwi</result>\n</task-notification>")
    chat.compact()
    assert [hit.role for hit in search(chat.branch(), "kiwi").hits] == ["tool"]


def test_the_hosts_own_text_is_never_found(chat):
    chat.user("Base directory for this skill: noise", isMeta=True)
    chat.user([{"type": "text", "text": "<system-reminder>noise</system-reminder>\nkiwi"}])
    chat.user("[Request interrupted by user] noise")
    chat.assistant({"type": "thinking", "thinking": "noise"})
    chat.assistant("API Error: noise", isApiErrorMessage=True)
    chat.call("t1")
    chat.result("t1", "lemon\n\n<system-reminder>\nnoise\n</system-reminder>\n", toolUseResult={"stdout": "noise"})
    chat.add("attachment", attachment={"type": "nested_memory", "content": "noise"})
    chat.add("progress", data={"message": "noise"})
    chat.add("system", subtype="away_summary", content="noise")
    chat.add("new-kind-of-record", message={"role": "user", "content": "noise"})
    chat.records.append({"type": "summary", "summary": "noise"})
    chat.call("t2", "mcp__history-search__search_earlier_conversation", query="noise")
    chat.result("t2", [{"type": "text", "text": "noise"}])
    chat.compact()
    assert found(chat.branch(), "first kiwi lemon noise") == "first kiwi lemon"


def test_reminder_tags_in_source_code_stay(chat):
    chat.result("t1", 'tags = "<system-reminder>kiwi</system-reminder>";')
    chat.compact()
    assert count(chat.branch(), "kiwi") == 1


def test_a_mentioned_file_is_found_but_not_one_that_the_host_put_back(chat):
    def attach(text):
        file = {"type": "file", "filename": "notes.md", "content": {"file": {"content": text}}}
        chat.add("attachment", attachment=file)

    chat.user("see @notes.md")
    attach("kiwi")
    chat.compact()
    attach("lemon")
    chat.compact()
    assert found(chat.branch(), "kiwi lemon") == "kiwi"


def test_a_side_chain_is_searched_only_in_its_own_file(chat):
    own = chat.head
    chat.user("subagent", None, isSidechain=True)
    chat.compact(own)
    chat.assistant("subagent", "u2", isSidechain=True)
    assert found(chat.branch(), "first subagent") == "first"
    agent = Claude(sidechain=True)
    agent.turn("subagent")
    agent.compact()
    assert count(agent.branch(), "subagent") == 2


def test_a_microcompaction_hides_the_results_and_files_that_it_names(chat):
    chat.user("see @notes.md")
    file = chat.add("attachment", attachment={"type": "file", "content": {"file": {"content": "olive"}}})
    for call in ("t1", "t2", "t3"):
        chat.call(call, command="argument")
    document = {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": "nut"}}
    results = {"t1": [{"type": "text", "text": "kiwi"}, document], "t2": "lemon"}
    chat.user([{"type": "tool_result", "tool_use_id": id, "content": content} for id, content in results.items()])
    chat.result("t3", "mango")
    words = "first argument kiwi nut lemon mango olive"
    chat.microcompact("t1", "unknown")
    assert found(chat.branch(), words) == "kiwi nut"
    chat.microcompact("t3", attachments=[file])
    assert found(chat.branch(), words) == "kiwi nut mango olive"
    chat.compact()
    assert found(chat.branch(), words) == words


def test_a_microcompaction_after_a_compaction_and_one_that_was_rewound(chat):
    chat.compact()
    chat.call("t1")
    chat.result("t1", "kiwi")
    fork = chat.assistant("lemon")
    chat.user("go on")
    chat.microcompact("t1")
    chat.assistant("done")
    assert found(chat.branch(), "first kiwi lemon") == "first kiwi"
    chat.turn("retried", fork)
    assert found(chat.branch(), "first kiwi lemon") == "first"


def offer_plan(chat):
    chat.call("plan", "ExitPlanMode", plan="Redo the page")
    chat.result("plan", "kiwi")
    chat.user("[Request interrupted by user for tool use]")


@pytest.mark.parametrize("opens_with", ["the prompt", "a hook", "/clear"])
@pytest.mark.parametrize(
    "prompt", [{"content": "Implement the following plan: visible"}, {"content": "visible", "planContent": ""}]
)
def test_a_plan_accepted_with_a_cleared_context_hides_what_precedes_it(chat, opens_with, prompt):
    chat.turn("abandoned")
    chat.turn("second", "u1")
    offer_plan(chat)
    chat.head = None
    if opens_with == "a hook":
        chat.add("progress")
    elif opens_with == "/clear":
        chat.user("<command-name>/clear</command-name>")
    start = chat.head
    for answer in ("rewound", "lemon"):
        chat.user(parent=start, **prompt)
        chat.assistant(answer)
    words = "first abandoned second kiwi visible rewound lemon"
    assert found(chat.branch(), words) == "first second kiwi"
    chat.compact()
    assert found(chat.branch(), words) == "first second kiwi visible lemon"


def test_a_plan_that_keeps_its_context_hides_nothing(chat):
    offer_plan(chat)
    chat.user("Implement the following plan: redo the page")
    assert chat.branch().through_id is None


@pytest.mark.parametrize("prompt", ["Start again", "Implement the following plan: my own"])
def test_a_rewind_to_the_start_after_a_refused_plan_is_still_a_rewind(chat, prompt):
    offer_plan(chat)
    chat.turn("refused")
    chat.user(prompt, None)
    chat.compact()
    assert found(chat.branch(), "first refused") == ""


@given(st.lists(st.tuples(st.sampled_from(["turn", "tools", "compact", "rewind"]), st.integers(0, 9)), max_size=15))
def test_any_history_matches_a_naive_model(steps):
    chat, live, words = Claude(), [], []
    for number, (step, choice) in enumerate(steps):
        word = f"w{number}x"
        words.append(word)
        if step == "rewind" and live:
            chat.head = live[choice % len(live)][0]
            del live[choice % len(live) :]
        live.append((chat.head, None if step == "compact" and chat.head else word))
        if live[-1][1] is None:
            chat.compact("missing" if choice % 2 else chat.head)
        elif step == "tools":
            chat.user("go")
            one = chat.call(f"a{number}")
            chat.call(f"b{number}")
            ends = [chat.result(f"b{number}", word), chat.result(f"a{number}", "ok", one)]
            chat.assistant("done", ends[choice % 2])
        else:
            chat.turn(word)
    said = [word for _, word in live]
    while said and said.pop() is not None:
        pass
    assert found(chat.branch(), " ".join(words)).split() == [word for word in said if word]


@pytest.mark.parametrize("kind", ["channel", "peer"])
def test_a_message_from_a_channel_or_a_peer_is_found_once_and_is_not_the_users(kind):
    chat, marks = Claude(), {"isMeta": True, "origin": {"kind": kind}}
    chat.user("skill", isMeta=True, origin={"kind": "other"})
    chat.user("<note>kiwi</note>", **marks)
    chat.call("t1")
    chat.queue("enqueue", content="<note>mango</note>")
    chat.queue("remove")
    chat.add("attachment", attachment={"type": "queued_command", "prompt": "<note>mango</note>", **marks})
    chat.compact()
    assert [hit.role for hit in search(chat.branch(), "skill kiwi mango").hits] == ["tool", "tool"]


def test_stream_json_leaves_out_side_chains_summaries_and_what_was_preserved():
    chat = Claude()
    chat.add("system", subtype="init")
    chat.call("t1", "Agent")
    chat.assistant("scratchpad", parent_tool_use_id="t1")
    chat.result("t1", "lanterns", parent_tool_use_id=None)
    chat.add("system", subtype="compact_boundary", compact_metadata={"trigger": "auto"})
    chat.user("summary", isSynthetic=True)
    kept = chat.assistant("preserved")
    segment = {"head_uuid": kept, "tail_uuid": kept}
    chat.add("system", subtype="compact_boundary", compact_metadata={"preserved_segment": segment})
    chat.assistant("visible")
    for record in chat.records:
        del record["parentUuid"], record["isSidechain"]
    assert found(chat.branch(), "scratchpad lanterns summary preserved visible") == "lanterns"
