class Host:
    """With a checkpointer, a state is a checkpoint's config. Without one, it is the list."""

    hides = ("summary", "summary", "window", "clear")
    empty = ()

    def __init__(self, w):
        from langgraph.checkpoint.memory import InMemorySaver

        self.w, self.saver = w, InMemorySaver() if w.c["checkpointer"] else None
        self.restart()

    def restart(self):
        from langchain.agents import create_agent, middleware as mw
        from langchain_core import messages as m
        from langchain_core.language_models import BaseChatModel
        from langchain_core.outputs import ChatGeneration, ChatResult
        from langchain_core.tools import tool

        from history_search.integrations.langchain import HistorySearchMiddleware

        w, c, self.m = self.w, self.w.config, m

        class Model(BaseChatModel):
            summarises: bool = False
            _llm_type = property(lambda self: "scripted")

            def bind_tools(self, tools, **_):
                return self

            def _generate(self, messages, *_, **__):
                sent = [x.text for x in messages if x.type != "system"]
                step = w.summary() if self.summarises else w.model(sent, sent[-1])
                reply = (
                    m.AIMessage(step)
                    if isinstance(step, str)
                    else m.AIMessage("", tool_calls=[dict(zip(("name", "args", "id"), step))])
                )
                return ChatResult(generations=[ChatGeneration(message=reply)])

        @tool
        def lookup(key: str) -> str:
            """Look it up."""
            return w.tool_result()

        class Summaries(mw.SummarizationMiddleware):
            def before_model(self, state, runtime):
                return super().before_model(state, runtime) if w.must_hide() else None

        @mw.before_model
        def window(state, runtime):
            held = state["messages"]
            start = max(len(held) - c["keep"], 0) if w.must_hide() else 0
            while start and held[start].type == "tool":
                start -= 1
            return (
                {"messages": [m.RemoveMessage(x.id) for x in held[int(c["pin"]) : start]]} if start > c["pin"] else None
            )

        hider = {
            "summary": lambda: Summaries(Model(summarises=True), trigger=("messages", 1), keep=("messages", c["keep"])),
            "window": lambda: window,
            "clear": lambda: mw.ContextEditingMiddleware(edits=[mw.ClearToolUsesEdit(trigger=1, keep=1)]),
        }[c["hides"]]()
        ours = HistorySearchMiddleware(w.new_search())
        self.agent = create_agent(Model(), [lookup], middleware=[hider, ours], checkpointer=self.saver)

    def turn(self, state, text):
        latest, new = {"configurable": {"thread_id": "chat"}}, [("user", text)] * bool(text)
        if not self.saver:
            return tuple(self.agent.invoke({"messages": [*(x.model_copy() for x in state), *new]}, latest)["messages"])
        config, removed = state or (latest, [])
        self.agent.invoke({"messages": [*map(self.m.RemoveMessage, removed), *new]}, config, durability="sync")
        return self.agent.get_state(latest).config, []

    def cut(self, state, n, keep_prompt=False):
        held = state
        if self.saver and state:
            held = [x for x in self.agent.get_state(state[0]).values["messages"] if x.id not in state[1]]
        users = [at for at, x in enumerate(held) if x.type == "human" and not x.additional_kwargs.get("lc_source")]
        if n > len(users) - self.w.config["pin"]:
            return None
        stop = users[-n] + keep_prompt
        return (state[0], [*state[1], *(x.id for x in held[stop:])]) if self.saver else held[:stop]

    def mask(self, state, marker):
        return None
