import json
import sqlite3

import pytest
from langchain.agents.middleware import (
    ClearToolUsesEdit,
    ContextEditingMiddleware,
    HumanInTheLoopMiddleware,
    ModelFallbackMiddleware,
    ModelRetryMiddleware,
    dynamic_prompt,
    wrap_model_call,
)
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import tool
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.graph.message import REMOVE_ALL_MESSAGES

from history_search import INSTRUCTIONS, InvalidInput, make_chat_id
from history_search.integrations.langchain import HistorySearchMiddleware, HistorySearchState

from .checks import NOT_COMPACTED, chat_with, compact, found, quoted, stored, talk
from .hosts.langchain import LangChain, ScriptedModel, old_history, send
from .script import APP_PROMPT, NAME, Call, ModelDown, lookup, search

either_order = pytest.mark.parametrize("order", [1, -1], ids=["last", "first"])


@pytest.fixture
def host(sqlite):
    return LangChain(sqlite)


@pytest.fixture
def ours(sqlite):
    return HistorySearchMiddleware(sqlite)


def clearing():
    return ContextEditingMiddleware(edits=[ClearToolUsesEdit(trigger=1, keep=1, exclude_tools=[NAME])])


@pytest.mark.parametrize("mode", LangChain.modes)
@pytest.mark.parametrize("model", [ScriptedModel(), ScriptedModel().with_config(tags=["wrapped"])], ids=["", "wrapped"])
def test_listed_before_context_editing_it_still_knows_what_was_cleared(sqlite, ours, mode, model):
    chat = chat_with(LangChain(sqlite, mode), ours, clearing(), model=model)
    turn = chat.say("Who?", lookup("first", "Okonkwo"), lookup("second", "Achebe"), search("Okonkwo Achebe"))
    assert "Okonkwo" in quoted(turn.replies[0]) and "Achebe" not in quoted(turn.replies[0])


def test_later_middleware_that_swaps_the_model_and_asks_another(host, ours):
    class Judge(ScriptedModel):
        def next_step(self, messages, tools):
            return "fine"

    @wrap_model_call
    def judged(request, handler):
        Judge().invoke(request.messages)
        response = handler(request.override(messages=request.messages[-3:]))
        Judge().invoke(request.messages)
        return response

    chat = chat_with(host, ours, ModelFallbackMiddleware(ScriptedModel()), judged)
    chat.say("The password is walrus")
    chat.say("And the quokka?")
    turn = chat.say("Well?", ModelDown(), search("walrus quokka"))
    assert "walrus" in quoted(turn.replies[0]) and "quokka" not in quoted(turn.replies[0])


def test_cleared_results_are_still_known_after_an_interrupt(host, sqlite):
    def middleware():
        return HumanInTheLoopMiddleware({"deploy": True}), clearing(), HistorySearchMiddleware(sqlite)

    chat = chat_with(host, *middleware())
    last = [Call("deploy", {"key": "it"}), search("Okonkwo Achebe")]
    turn = chat.say("Who?", lookup("first", "Okonkwo"), lookup("second", "Achebe"), last)
    host.agent = host.agent_with(*middleware())
    chat.go_on(host.approve)
    assert "Okonkwo" in quoted(turn.replies[0]) and "Achebe" not in quoted(turn.replies[0])


@either_order
@pytest.mark.parametrize("durability", ["sync", "async", "exit"])
def test_input_summarised_before_the_first_model_call(host, ours, order, durability, tmp_path):
    saver = SqliteSaver(sqlite3.connect(tmp_path / "checkpoints.db", check_same_thread=False))
    chat = chat_with(host, *[host.compaction(), ours][::order], checkpointer=saver)
    host.agent = host.agent.bind(durability=durability)
    turn = send(chat, [*old_history("The password is walrus"), HumanMessage("What is it?")], search("walrus"))
    assert "walrus" not in turn.requests[0].text and "walrus" in quoted(turn.replies[0])
    saver.conn.close()


def test_with_no_checkpointer_the_app_passes_the_history_and_it_is_stored_once(host, ours, sqlite, caplog):
    chat = chat_with(host, host.compaction(), ours, checkpointer=None)
    history = [("user", "The password is walrus")]
    for n in range(7):
        turn = send(chat, history, *[search("walrus")][: n == 6])
        history += [("assistant", "ok"), ("user", f"More, part {n}")]
    assert "walrus" in quoted(turn.replies[0])
    assert stored(sqlite, chat.id).count("is walrus") == stored(sqlite, chat.id).count("part 3") == 1
    assert "fresh start" not in caplog.text


def test_the_agent_as_a_node_of_a_parent_graph(host, ours, sqlite):
    graph = StateGraph(MessagesState).add_node("agent", host.agent_with(host.compaction(), ours, checkpointer=None))
    host.agent = graph.add_edge(START, "agent").compile(host.checkpointer)
    chat = host.chat()
    chat.say("The password is walrus")
    talk(chat, 8)
    assert found(chat, "walrus") == {"walrus"}
    assert sqlite.chat_ids() == [chat.id]
    assert stored(sqlite, chat.id).count("is walrus") == 1
    assert stored(sqlite, chat.id).count("Let us talk") == 8


def test_a_message_replaced_under_its_id_is_found_only_as_it_now_is(host):
    chat = host.chat()
    send(chat, [HumanMessage("The password is walrus", id="first")])
    host.agent.update_state(host.config(chat), {"messages": [HumanMessage("The password is quokka", id="first")]})
    compact(chat, 2)
    assert found(chat, "walrus", "quokka") == {"quokka"}


def test_regenerating_by_replay_or_by_removing_the_answer(host):
    chat = host.chat()
    chat.say("The trunk is oak")
    compact(chat)
    chat.say("Which way?", answer="Past the lighthouse")
    chat.state = next(it for it in host.agent.get_state_history(host.config(chat)) if it.next == ("model",)).config
    chat.say(None, answer="Past the windmill")
    answer = host.agent.get_state(host.config(chat)).values["messages"][-1]
    send(chat, [RemoveMessage(answer.id), HumanMessage("Try the harbour")])
    compact(chat, 2)
    assert found(chat, "oak", "lighthouse", "windmill", "harbour") == {"oak", "harbour"}


def test_an_outer_retry_stores_nothing_twice(host, ours, sqlite):
    chat = chat_with(host, ModelRetryMiddleware(initial_delay=0, jitter=False), host.compaction(), ours)
    send(chat, [*old_history("The password is walrus"), HumanMessage("And the quokka?")], ModelDown(), ModelDown())
    assert stored(sqlite, chat.id).count("walrus") == stored(sqlite, chat.id).count("quokka") == 1


def test_a_providers_compaction_block(host, ours):
    chat = chat_with(host, ours)
    chat.say("The password is walrus")
    failed = AIMessage([{"type": "compaction", "content": None}, {"type": "text", "text": "ok"}])
    assert NOT_COMPACTED in send(chat, [failed, HumanMessage("So?")], search("walrus")).replies[0]
    compacted = AIMessage([{"type": "compaction", "content": "So far"}, {"type": "text", "text": "A quokka"}])
    send(chat, [compacted, HumanMessage("So?")])
    assert found(chat, "walrus", "quokka") == {"walrus"}


def test_files_are_found_and_reasoning_is_not(host):
    chat = host.chat()
    files = [
        {"type": "text-plain", "mime_type": "text/plain", "title": "fig.txt", "text": "the grape report"},
        {"type": "file", "mime_type": "text/csv", "base64": "aGF6ZWwsMQ==", "extras": {"filename": "nuts.csv"}},
        {"type": "image", "mime_type": "image/png", "base64": "iVBORw0KGgo="},
    ]
    send(chat, [HumanMessage(files), AIMessage([{"type": "reasoning", "reasoning": "secret"}]), HumanMessage("So?")])
    assert NOT_COMPACTED in chat.say("Well?", search("grape")).replies[0]
    compact(chat, 2)
    assert found(chat, "fig.txt", "grape", "nuts.csv", "hazel", "secret") == {"fig.txt", "grape", "nuts.csv", "hazel"}


def test_no_text_goes_into_the_state(host):
    chat = host.chat()
    chat.say("The password is walrus")
    compact(chat)
    values = dict(host.agent.get_state(host.config(chat)).values)
    del values["messages"]
    assert set(values) == {"history_search_head", "history_search_ends"} and "walrus" not in json.dumps(values)


def test_a_text_prompt_stays_text_and_a_replaced_prompt_is_reported(host, ours):
    assert chat_with(host, ours, system_prompt=APP_PROMPT).say("Hi").requests[0].raw[0].content == (
        f"{APP_PROMPT}\n\n{INSTRUCTIONS}"
    )
    with pytest.warns(UserWarning, match="list HistorySearchMiddleware after it"):
        chat_with(host, ours, dynamic_prompt(lambda request: "Be brief.")).say("Hi")


def test_chat_id_takes_the_runtime(host, sqlite):
    def chat_id(runtime):
        return make_chat_id(runtime.context["user"], runtime.execution_info.thread_id)

    chat = chat_with(host, host.compaction(), HistorySearchMiddleware(sqlite, chat_id=chat_id))
    agent = host.agent
    host.agent = RunnableLambda(lambda value, config: agent.invoke(value, config, context={"user": "ann"}))
    chat.id = 7731
    chat.say("The password is walrus")
    compact(chat)
    assert found(chat, "walrus") == {"walrus"}
    assert sqlite.chat_ids() == [make_chat_id("ann", 7731)]


def test_a_tool_of_the_same_name_is_an_error(host, ours):
    @tool(NAME)
    def other(query: str) -> str:
        """The app's own."""

    with pytest.raises(InvalidInput, match="remove or rename it"):
        chat_with(host, ours, tools=[other]).say("Hello")


@pytest.mark.parametrize("shares_keys", [False, True])
def test_a_parent_graphs_labelled_summary_with_no_tail(host, ours, shares_keys):
    class State(MessagesState, HistorySearchState):
        pass

    def summarise(state):
        summary = HumanMessage(host.summarise(), additional_kwargs={"lc_source": "summarization"})
        return {"messages": [RemoveMessage(REMOVE_ALL_MESSAGES), summary]}

    agent = host.agent_with(ours, checkpointer=None, state_schema=HistorySearchState if shares_keys else None)
    graph = StateGraph(State).add_sequence([("agent", agent), summarise]).add_edge(START, "agent")
    host.agent = graph.compile(host.checkpointer)
    chat = host.chat()
    chat.say("The trunk is oak")
    at_fork = chat.save()
    chat.say("Take the road north")
    assert found(chat, "oak", "north") == {"oak", "north"}
    if shares_keys:
        chat.say("Past the lighthouse")
        first_tab = chat.save()
        chat.restore(at_fork)
        chat.say("Take the road south")
        chat.restore(first_tab)
        assert found(chat, "oak", "lighthouse", "south") == {"oak", "lighthouse"}


def test_a_failed_run_that_had_trimmed_the_state_loses_nothing(sqlite):
    chat = LangChain(sqlite, hides="window").chat()
    words = [f"word{n}x" for n in range(12)]
    for word in words[::2]:
        chat.say(f"Remember {word}")
    for word in words[1::2]:
        with pytest.raises(ModelDown):
            chat.say(f"Remember {word}", ModelDown())
    talk(chat, 5)
    assert found(chat, *words) == set(words)


def test_the_history_is_read_once_for_each_model_call_and_once_at_the_end(host, ours, monkeypatch):
    lists, track = [], ours.search.track

    def counted(chat_id, messages, *, sent, **options):
        lists.extend(filter(None, [messages, sent]))
        return track(chat_id, messages, sent=sent, **options)

    monkeypatch.setattr(ours.search, "track", counted)
    turn = chat_with(host, ours).say("Hello", lookup("x"), [search("one"), search("two")])
    assert len(lists) == len(turn.requests) + 1
