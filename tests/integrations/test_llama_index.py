"""What is particular to LlamaIndex: its ways to pass a history, memory blocks, ReAct and handoffs."""

import json
import warnings

import pytest
from llama_index.core.agent.workflow import AgentWorkflow, FunctionAgent, ReActAgent
from llama_index.core.llms import ChatMessage, ChatResponse
from llama_index.core.memory import (
    BaseMemoryBlock,
    ChatMemoryBuffer,
    ChatSummaryMemoryBuffer,
    Memory,
    SimpleComposableMemory,
    StaticMemoryBlock,
)
from llama_index.core.storage.chat_store import SimpleChatStore
from llama_index.core.tools import FunctionTool
from llama_index.core.workflow import Context
from pydantic import Field

from history_search import INSTRUCTIONS, HistorySearch, InvalidInput, open_store
from history_search.integrations.llama_index import SessionHistory, with_history_search
from history_search.testing import NAME, REPLY_TAG, TURN, Call, Request, lookup, quoted, respond, search

from .checks import NOT_COMPACTED, QUESTION, UNRECORDED, stored
from .hosts import llama_index as hosts
from .hosts.base import wait_for
from .hosts.llama_index import TOOLS, Model, Summariser, items_of, one_token

both = pytest.mark.parametrize("kind", [hosts.LlamaIndex, hosts.LlamaIndexRecorded])

DETAILS = {"10.0.0.5", "INV7731", "Okonkwo", "zephyr"}


class SmallModel(Model):
    """The buffer that an agent makes by default is sized by its model's window."""

    @property
    def metadata(self):
        return super().metadata.model_copy(update={"context_window": 60})


class ReActModel(Model):
    async def achat(self, messages):
        items = [item for message in messages[1:] for item in items_of(message)]
        if calls := TURN.get().calls:
            result = items[-1].text.removeprefix("Observation: ")
            items[-1] = items[-1]._replace(kind="result", text=result, call_id=calls[0].id)
        step = respond(Request(items, messages[0].content))
        if isinstance(step, str):
            text = f"Thought: I ponder.\nAnswer: {step}"
        else:
            text = f"Thought: I ponder.\nAction: {step[0].name}\nAction Input: {json.dumps(step[0].arguments)}"
        return ChatResponse(message=ChatMessage(role="assistant", content=text))


@pytest.fixture
def store():
    with open_store("memory:") as store:
        yield store


def chat_on(kind, store, agent, run=None, *, memory=None, settings=None, **options):
    """A chat on this agent, in which `run(text)` is one turn."""

    class App(kind):
        def build(self):
            with_history_search(agent, self.search, **options)

        async def run_async(self, chat, text):
            await (run(text) if run else agent.run(text, memory=memory))

    return App(store, settings=settings).chat()


def function_agent(model=Model, **options):
    return FunctionAgent(llm=model(), **{"tools": TOOLS, **options})


def flushing(**options):
    return Memory.from_defaults(token_limit=6, token_flush_size=2, tokenizer_fn=one_token, **options)


def summarising(*history, limit=4):
    llm = Summariser()
    llm.write = lambda: "Small talk."
    return ChatSummaryMemoryBuffer.from_defaults(list(history), llm, token_limit=limit, tokenizer_fn=one_token)


def tell_and_hide(chat):
    chat.say("The staging server is 10.0.0.5", lookup("INV7731", "Paid by Okonkwo"), answer="Filed under zephyr")
    chat.hide()


def reply_to(chat, query):
    return chat.say("Please look it up", search(query)).replies[0]


def all_stored(store):
    return "".join(stored(store, chat_id) for chat_id in store.chat_ids())


# Ways to pass the history


class PlainStore(SimpleChatStore):
    store: dict[str, list[ChatMessage]] = Field(default_factory=dict)


class PortableBuffer(ChatMemoryBuffer):
    """A context goes through JSON between runs. Under Pydantic 2.14, LlamaIndex's own buffer does not survive that."""

    chat_store: PlainStore = Field(default_factory=PlainStore)

    @classmethod
    def from_dict(cls, data):
        return cls(**data)


@both
def test_each_context_is_a_chat_of_its_own(kind, store):
    agent, contexts = function_agent(), {}

    async def run(text):
        memory = None if user in contexts else PortableBuffer(token_limit=45)
        await agent.run(text, ctx=contexts.setdefault(user, Context(agent)), memory=memory)

    chat, user = chat_on(kind, store, agent, run), "ann"
    tell_and_hide(chat)
    user = "bob"
    chat.say("The password is quokka")
    chat.hide()
    assert chat.found("quokka", *DETAILS) == {"quokka"}
    user = "ann"
    assert chat.found("quokka", *DETAILS) == DETAILS


@both
def test_a_context_may_be_passed_beside_the_memory(kind, store):
    agent, memory = function_agent(), flushing()
    ctx = Context(agent)
    chat = chat_on(kind, store, agent, lambda text: agent.run(text, ctx=ctx, memory=memory))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Skipping serialization")
        tell_and_hide(chat)
        assert chat.found(*DETAILS) == DETAILS


def chat_by_list(kind, store, window=0, **options):
    agent, history = function_agent(SmallModel), []

    async def run(text):
        answer = await agent.run(text, chat_history=history[-window:])
        history.extend([ChatMessage(text), answer.response])

    return chat_on(kind, store, agent, run, **options)


def test_a_whole_chat_history_is_read_in_place(store):
    chat = chat_by_list(hosts.LlamaIndex, store)
    tell_and_hide(chat)
    assert chat.found("10.0.0.5", "zephyr") == {"10.0.0.5", "zephyr"}


def test_a_chat_history_that_the_app_trims_is_recorded_under_its_chat_id(store):
    async def chat_id(ctx):
        return "chat-1"

    chat = chat_by_list(hosts.LlamaIndexRecorded, store, window=4, chat_id=chat_id)
    tell_and_hide(chat)
    assert chat.found("10.0.0.5", "zephyr") == {"10.0.0.5", "zephyr"}
    assert store.chat_ids() == ["chat-1"]


def test_recording_a_chat_history_with_no_id_names_the_cure(store):
    chat = chat_by_list(hosts.LlamaIndexRecorded, store)
    chat.say("Good morning")
    with pytest.warns(UserWarning, match="chat_id="):
        chat.say("Go on")


def test_the_reply_admits_that_setting_a_memory_deleted_its_archive(store):
    memory = flushing()
    chat = chat_on(hosts.LlamaIndex, store, function_agent(), memory=memory)
    tell_and_hide(chat)
    wait_for(memory.aset(wait_for(memory.aget())))
    assert UNRECORDED in reply_to(chat, "Okonkwo")


def test_recalled_text_does_not_follow_its_prompt_to_another_branch(store):
    chat = hosts.LlamaIndex(store, hides="window", limit=3, recall=True).chat()
    chat.say("The staging database uses port 5433")
    chat.hide()
    assert "5433" in chat.say(QUESTION).requests[0].items[-1].text
    chat.edit(lambda messages: chat.replacing("5433", "6000")(messages[:-1]))
    assert "5433" not in chat.say(None).requests[0].items[-1].text


# Memories


class Notes(BaseMemoryBlock):
    async def _aget(self, messages=None, **options):
        return [ChatMessage("The mascot is a quokka")]

    async def _aput(self, messages):
        pass


@both
@pytest.mark.parametrize("where", ["system", "user", "messages"])
def test_what_a_memory_block_inserts_is_not_part_of_the_chat(kind, store, where):
    static = StaticMemoryBlock(static_content="The mascot is a quokka")
    block = Notes(name="notes") if where == "messages" else static
    memory = flushing(memory_blocks=[block], insert_method="user" if where == "user" else "system")
    chat = chat_on(kind, store, function_agent(), memory=memory)
    tell_and_hide(chat)
    assert "quokka" in chat.turn.requests[0].text + chat.turn.requests[0].instructions
    assert chat.found(*DETAILS) == DETAILS
    assert UNRECORDED not in "".join(chat.turn.replies)
    assert "mascot" not in quoted(reply_to(chat, "mascot")) + all_stored(store)


@pytest.mark.parametrize("search", [None, HistorySearch(SessionHistory())], ids=["default", "named"])
def test_a_summary_buffer_with_no_store_is_refused_with_the_cure(search):
    agent = with_history_search(function_agent(), search)

    async def run():
        await agent.run("Good morning", memory=summarising())

    with pytest.raises(InvalidInput, match=r"chats\.db"):
        wait_for(run())


@pytest.mark.parametrize("composed", [False, True])
def test_a_summary_that_takes_a_whole_turn_at_once_loses_nothing(store, composed):
    memory = summarising(limit=2)
    memory = SimpleComposableMemory.from_defaults(memory) if composed else memory
    chat = chat_on(hosts.LlamaIndexRecorded, store, function_agent(), memory=memory)
    tell_and_hide(chat)
    assert chat.found(*DETAILS) == DETAILS
    assert UNRECORDED not in "".join(chat.turn.replies)


def test_answering_the_first_prompt_again_erases_no_other_branch(store):
    chat = hosts.LlamaIndexRecorded(store, hides="window", limit=3).chat()
    chat.say("Take the road north", answer="Past the lighthouse")
    first = chat.save()
    chat.edit(lambda messages: messages[:1])
    chat.say(None, answer="Past the windmill")
    assert "lighthouse" in all_stored(store)
    chat.restore(first)
    chat.hide()
    assert chat.found("lighthouse", "windmill") == {"lighthouse"}


def test_a_summary_on_the_first_run_of_an_older_chat_is_not_the_apps_system_message(store):
    older = [ChatMessage(role=role, content=f"Some words of the {role}") for role in ("user", "assistant") * 2]
    memory = summarising(*older, limit=1)
    chat = chat_on(hosts.LlamaIndexRecorded, store, function_agent(), memory=memory)
    chat.say("Take the road north", answer="Past the lighthouse")
    assert "opening" not in str(memory.chat_store.store)


def test_the_apps_own_system_message_is_not_a_summary(store):
    memory = summarising(ChatMessage(role="system", content="Be brief."), limit=50)
    chat = chat_on(hosts.LlamaIndexRecorded, store, function_agent(), memory=memory)
    chat.say("Good morning")
    assert NOT_COMPACTED in reply_to(chat, "morning")


@both
def test_the_state_that_is_added_to_a_prompt_does_not_hide_it(kind, store):
    chat = chat_on(kind, store, function_agent(initial_state={"plan": "gold"}), memory=flushing())
    assert NOT_COMPACTED in chat.say("The trunk is oak", search("oak")).replies[0]
    chat.hide()
    assert chat.found("oak") == {"oak"}


def test_calls_in_the_providers_own_format_are_read(store):
    call = {"id": "1", "type": "function", "function": {"name": "lookup", "arguments": '{"key": "INV7731"}'}}
    history = [
        ChatMessage("Check it"),
        ChatMessage(role="assistant", additional_kwargs={"tool_calls": [call]}),
        ChatMessage(role="tool", content="Paid by Okonkwo", additional_kwargs={"tool_call_id": "1"}),
    ]
    memory = ChatMemoryBuffer.from_defaults(history, token_limit=40, tokenizer_fn=list)
    chat = chat_on(hosts.LlamaIndex, store, function_agent(), memory=memory)
    chat.hide()
    assert "INV7731" in quoted(reply_to(chat, "from:lookup INV7731"))


# Agents


@pytest.mark.parametrize(("kind", "streaming"), [(hosts.LlamaIndex, False), (hosts.LlamaIndexRecorded, True)])
def test_a_react_turn_is_searched_as_calls_results_and_an_answer(kind, store, streaming):
    agent = ReActAgent(llm=ReActModel(), tools=TOOLS, streaming=streaming)
    chat = chat_on(kind, store, agent, memory=flushing(), recall=True)
    assert NOT_COMPACTED in chat.say("Good morning", lookup("a", "It rains"), search("rains")).replies[0]
    chat.say("The staging database uses port 5433")
    tell_and_hide(chat)
    *replies, by_tool, thought = chat.say("Well?", *map(search, [*DETAILS, "from:lookup Okonkwo", "ponder"])).replies
    assert [quoted(reply).count(detail) for reply, detail in zip(replies, DETAILS, strict=True)] == [1] * 4
    assert "Okonkwo" in quoted(by_tool)
    assert not quoted(thought) and UNRECORDED not in thought
    [request] = chat.say(QUESTION).requests
    assert "port 5433" in request.items[-1].text
    assert request.instructions.count(INSTRUCTIONS) == 1
    assert REPLY_TAG not in all_stored(store)


@both
@pytest.mark.parametrize(("agent_type", "model"), [(FunctionAgent, Model), (ReActAgent, ReActModel)])
def test_a_skipped_tools_result_is_not_found_as_the_answer_that_repeats_it(kind, store, agent_type, model):
    agent = agent_type(llm=model(), tools=[FunctionTool.from_defaults(hosts.lookup, return_direct=True)])
    chat = chat_on(kind, store, agent, memory=flushing(), settings={"skip_tools": ["lookup"]})
    chat.say("Check the trunk", lookup("pay", "Paid by Okonkwo"))
    chat.hide()
    assert "trunk" in quoted(reply_to(chat, "trunk"))
    assert "Okonkwo" not in quoted(reply_to(chat, "Okonkwo")) + all_stored(store)


@both
def test_the_agents_of_a_workflow_share_one_chat(kind, store):
    agents = [function_agent(name=name, description=name) for name in ("front", "billing")]
    chat = chat_on(kind, store, AgentWorkflow(agents, root_agent="front"), memory=flushing())
    tell_and_hide(chat)
    handoff = Call("handoff", {"to_agent": "billing", "reason": "An invoice"})
    turn = chat.say("Who paid?", handoff, search("Okonkwo"))
    assert "Okonkwo" in quoted(turn.replies[0]) and UNRECORDED not in turn.replies[0]
    assert [request.definition.count(f'"{NAME}"') for request in turn.requests] == [1, 1, 1]


def test_what_cannot_take_the_tool_is_refused():
    with pytest.raises(InvalidInput, match="another tool"):
        with_history_search(with_history_search(function_agent()))
    with pytest.raises(InvalidInput, match="FunctionAgent"):
        with_history_search(Model())


@pytest.mark.parametrize("language", ["en", "ru"])
def test_the_definition_is_ours_and_fits_the_length_that_llama_index_allows(store, language):
    search = HistorySearch(store, language=language)
    definition = with_history_search(function_agent(), search).tools[-1].metadata.to_openai_tool()["function"]
    assert definition["description"] == search.description
    assert definition["parameters"]["required"] == ["query"]
