import json

import pytest
from langchain.agents.middleware import (
    ClearToolUsesEdit,
    ContextEditingMiddleware,
    HumanInTheLoopMiddleware,
    ModelFallbackMiddleware,
    ModelRetryMiddleware,
    before_model,
    dynamic_prompt,
    wrap_model_call,
)
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import tool
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.graph.message import REMOVE_ALL_MESSAGES

from history_search import INSTRUCTIONS, HistorySearch, InvalidInput, make_chat_id
from history_search.integrations.langchain import HistorySearchMiddleware, HistorySearchState

from .checks import NOT_COMPACTED, QUESTION, chat_about_a_port, chat_with, compact, found, quoted, stored, talk
from .hosts.langchain import CACHED_PROMPT, LangChain, ScriptedModel, old_history, send
from .hosts.langgraph import LangGraph
from .script import APP_PROMPT, NAME, Call, ModelDown, Turn, lookup, search

either_order = pytest.mark.parametrize("order", [1, -1], ids=["last", "first"])


@pytest.fixture
def host(sqlite):
    return LangChain(sqlite, limit=5)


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


def test_regenerating_by_replay_or_by_removing_the_answer(host):
    chat = host.chat()
    chat.say("The trunk is oak")
    compact(chat)
    chat.say("Which way?", answer="Past the lighthouse")
    chat.state = next(it for it in host.agent.get_state_history(host.config(chat)) if it.next == ("model",)).config
    chat.turn = Turn([], "Past the windmill")
    chat.go_on(host.invoke, None)
    answer = host.agent.get_state(host.config(chat)).values["messages"][-1]
    send(chat, [RemoveMessage(answer.id), HumanMessage("Try the harbour")])
    compact(chat, 2)
    assert found(chat, "oak", "lighthouse", "windmill", "harbour") == {"oak", "harbour"}


def test_an_outer_retry_stores_nothing_twice(host, ours, sqlite):
    chat = chat_with(host, ModelRetryMiddleware(initial_delay=0, jitter=False), host.compaction(), ours)
    chat.say("The password is walrus")
    send(chat, [HumanMessage("And the quokka?")], ModelDown(), ModelDown())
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


@pytest.mark.parametrize("kind", [LangChain, LangGraph])
@pytest.mark.parametrize("vouches", [False, True])
def test_input_summarised_before_the_first_model_call_needs_vouching(sqlite, kind, vouches):
    chat = kind(HistorySearch(sqlite, search_unsent=vouches)).chat()
    turn = send(chat, [*old_history("The password is walrus"), HumanMessage("What is it?")], search("walrus"))
    assert "walrus" not in turn.requests[0].text
    assert ("walrus" in quoted(turn.replies[0])) == vouches
    assert ("record" in turn.replies[0]) != vouches


def test_a_summary_that_takes_a_call_and_its_result_before_any_request(host, ours):
    @before_model
    def summarise(state, runtime):
        if state["messages"][-1].name != "lookup":
            return None
        summary = HumanMessage("So far", additional_kwargs={"lc_source": "summarization"})
        return {"messages": [RemoveMessage(REMOVE_ALL_MESSAGES), summary]}

    turn = chat_with(host, summarise, ours).say(
        "Who?", lookup("INV7731", "Okonkwo"), search("INV7731"), search("Okonkwo")
    )
    assert "INV7731" in quoted(turn.replies[0])
    assert not quoted(turn.replies[1]) and "record" in turn.replies[1]


@wrap_model_call
def assigns_the_prompt(request, handler):
    with pytest.deprecated_call():
        request.system_prompt = APP_PROMPT
    return handler(request)


@pytest.mark.parametrize(
    "later",
    [
        dynamic_prompt(lambda request: APP_PROMPT),
        assigns_the_prompt,
        wrap_model_call(lambda request, handler: handler(request.override(tool_choice=None))),
    ],
    ids=["replaces", "assigns", "keeps"],
)
def test_the_instructions_are_there_once_whatever_later_middleware_does(host, ours, later):
    [request] = chat_with(host, ours, later, system_prompt=APP_PROMPT).say("Hi").requests
    assert request.raw[0].content == f"{APP_PROMPT}\n\n{INSTRUCTIONS}"


class Claude(ScriptedModel):
    """Reports that its server has cleared the oldest result of a tool that is not excluded."""

    def bind_tools(self, tools, **options):
        return super().bind_tools(tools).bind(context_management=options["context_management"])

    def _generate(self, messages, stop=None, run_manager=None, tools=(), context_management=None):
        result = super()._generate(messages, tools=tools)
        if sum(message.type == "tool" for message in messages) > 2:
            applied = [{"type": "clear_tool_uses_20250919", "cleared_tool_uses": 1}]
            result.generations[0].message.response_metadata["context_management"] = {"applied_edits": applied}
        return result


@pytest.mark.parametrize(("inputs", "expected"), [(False, {"Achebe"}), (True, {"Achebe", "INV7731"})])
def test_anthropics_context_editing(host, ours, inputs, expected):
    edit = {"type": "clear_tool_uses_20250919", "exclude_tools": ["deploy"], "clear_tool_inputs": inputs}

    @wrap_model_call
    def configure(request, handler):
        return handler(request.override(model_settings={"context_management": {"edits": [edit]}}))

    chat = chat_with(host, ours, configure, model=Claude())
    steps = Call("deploy", {"key": "it"}, "Okonkwo"), lookup("INV7731", "Achebe"), lookup("last", "Soyinka")
    chat.say("Who?", *steps)
    assert found(chat, "Okonkwo", "INV7731", "Achebe", "Soyinka") == expected


@pytest.mark.parametrize("durability", ["sync", "async", "exit"])
def test_time_travel_to_the_start_erases_nothing_but_delete_thread_does(host, ours, sqlite, durability, tmp_path):
    with SqliteSaver.from_conn_string(str(tmp_path / "checkpoints.db")) as saver:
        chat = chat_with(host, host.compaction(), ours, checkpointer=saver)
        chat.say("The password is walrus")
        host.agent = host.agent.bind(durability=durability)
        first_tab = chat.save()
        *_, start = host.agent.get_state_history(host.config(chat))
        for text in ("Take the road north", None):
            chat.restore(start.config)
            chat.turn = Turn([], "ok")
            chat.go_on(host.invoke, text and {"messages": text})
        chat.restore(first_tab)
        chat.hide()
        assert found(chat, "walrus", "north") == {"walrus"}
        saver.delete_thread(chat.id)
        chat.say("The code is quokka")
        assert "quokka" in stored(sqlite, chat.id) and "walrus" not in stored(sqlite, chat.id)


def test_a_new_thread_does_not_erase_another_that_has_the_same_chat_id(host, sqlite):
    first = chat_with(host, host.compaction(), HistorySearchMiddleware(sqlite, chat_id=lambda runtime: "ann"))
    first.say("The password is walrus")
    host.chat().say("The code is quokka")
    first.hide()
    assert found(first, "walrus", "quokka") == {"walrus"}


@pytest.mark.parametrize("mode", ["sync", "async"])
@pytest.mark.parametrize("kind", [LangChain, LangGraph])
def test_recall_keeps_a_prompts_blocks_and_leaves_the_states_copy_alone(sqlite, kind, mode):
    chat = chat_about_a_port(kind(sqlite, mode, recall=True))
    blocks = [
        {"type": "text", "text": QUESTION, "cache_control": {"type": "ephemeral"}},
        {"type": "image", "mime_type": "image/png", "base64": "iVBORw0KGgo="},
    ]
    *same, added = send(chat, [HumanMessage(blocks)]).requests[0].raw[-1].content
    assert same == blocks and "5433" in added["text"]
    assert chat.host.history(chat)[-2].content == blocks


def test_recall_under_later_middleware_that_retries_and_sends_the_states_own_messages(host, sqlite):
    window = wrap_model_call(
        lambda request, handler: handler(request.override(messages=request.state["messages"][-3:]))
    )
    retry = ModelRetryMiddleware(initial_delay=0, jitter=False)
    host.agent = host.agent_with(HistorySearchMiddleware(sqlite, recall=True), retry, window)
    chat = chat_about_a_port(host)
    failed, retried = chat.say(QUESTION, ModelDown()).requests
    assert failed.items == retried.items and retried.items[-1].text.count("5433") == 1
    assert host.history(chat)[-2].content == QUESTION


@pytest.mark.parametrize("kind", ["parent graph", "no checkpointer"])
def test_recalled_text_stays_when_our_keys_do_not(host, sqlite, kind):
    window = wrap_model_call(lambda request, handler: handler(request.override(messages=request.messages[-5:])))
    agent = host.agent_with(window, HistorySearchMiddleware(sqlite, recall=True), checkpointer=None)
    graph = StateGraph(MessagesState).add_node("agent", agent).add_edge(START, "agent").compile(host.checkpointer)
    history = []

    def run(value, config):
        history[:] = agent.invoke({"messages": [*history, *value["messages"]]}, config)["messages"]

    host.agent = graph if kind == "parent graph" else RunnableLambda(run)
    chat = chat_about_a_port(host)
    recalled = chat.say(QUESTION).requests[0].items[-1]
    assert "5433" in recalled.text and recalled in chat.say("Thanks").requests[0].items


class Plain(ScriptedModel):
    def bind_tools(self, tools, **options):
        return RunnableLambda(lambda messages: self._generate(messages).generations[0].message)


@pytest.mark.parametrize("mode", ["sync", "async"])
@pytest.mark.parametrize(
    "model", [Plain(), ScriptedModel().with_fallbacks([ScriptedModel()])], ids=["plain", "fallbacks"]
)
def test_a_model_that_binds_tools_as_a_runnable(sqlite, mode, model):
    host = LangChain(sqlite, mode)
    host.agent = host.agent_with(host.compaction(), HistorySearchMiddleware(sqlite, recall=True), model=model)
    chat = chat_about_a_port(host)
    assert chat.say(QUESTION, answer="Filed under zephyr").requests[0].items[-1].text.count("5433") == 1
    assert "zephyr" in stored(sqlite, chat.id)


def test_a_result_that_a_hook_masks_in_place_after_the_model_got_it(host, ours, sqlite):
    @before_model
    def mask(state, runtime):
        for message in state["messages"][:-1]:
            message.content = message.text.replace("hunter2", "[REDACTED]")

    chat = chat_with(host, mask, ours)
    chat.say("Who?", lookup("first", "The walrus says hunter2"), lookup("second"))
    assert "walrus" in stored(sqlite, chat.id) and "hunter2" not in stored(sqlite, chat.id)


@pytest.mark.parametrize("kind", [LangChain, LangGraph])
def test_the_apps_system_block_keeps_its_cache_marker(sqlite, kind):
    [request] = kind(sqlite).chat().say("Hi").requests
    assert request.raw[0].content == [CACHED_PROMPT, {"type": "text", "text": INSTRUCTIONS}]
