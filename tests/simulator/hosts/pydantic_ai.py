class Host:
    hides = ("summary", "summary", "window", "clear")
    empty = ()

    def __init__(self, w):
        self.w = w
        self.restart()

    def restart(self):
        from pydantic_ai import Agent, messages as m
        from pydantic_ai.capabilities import AbstractCapability
        from pydantic_ai.models.function import FunctionModel
        from pydantic_ai_harness.compaction import ClearToolResults, SlidingWindowCompaction, SummarizingCompaction

        from history_search.integrations.pydantic_ai import HistorySearchCapability

        w, c, self.m = self.w, self.w.config, m

        async def respond(messages, info):
            parts = [part for message in messages for part in message.parts]
            sent = [str(getattr(part, "content", "") or getattr(part, "tool_call_id", "")) for part in parts]
            step = w.model(sent, sent[-1])
            return m.ModelResponse([m.TextPart(step) if isinstance(step, str) else m.ToolCallPart(*step)])

        async def summarise(messages, info):
            return m.ModelResponse([m.TextPart(w.summary())])

        async def lookup(key: str) -> str:
            return w.tool_result()

        class Trigger(AbstractCapability):
            async def prepare_model_request(self, ctx, request_context):
                if w.must_hide():
                    ctx.request_compaction()
                return request_context

        options = {"keep_messages": c["keep"], "preserve_first_user_message": c["pin"]}
        strategy = {
            "summary": lambda: SummarizingCompaction(FunctionModel(summarise), keep_messages=c["keep"]),
            "window": lambda: SlidingWindowCompaction(**options),
            "clear": lambda: ClearToolResults(keep_pairs=1),
        }[c["hides"]]()
        ours = HistorySearchCapability(w.new_search())
        self.agent = Agent(FunctionModel(respond), tools=[lookup], capabilities=[Trigger(), strategy, ours])

    def turn(self, state, text):
        adapter = self.m.ModelMessagesTypeAdapter
        history = adapter.validate_json(adapter.dump_json(list(state)))
        return tuple(self.agent.run_sync(text, message_history=history, conversation_id="chat").all_messages())

    def cut(self, state, n, keep_prompt=False):
        def prompts(message):
            return [p for p in message.parts if isinstance(p, self.m.UserPromptPart)]

        users = [at for at, message in enumerate(state) if prompts(message)]
        if n > len(users) or not users[-n] or len(state[users[-n]].parts) > 1:
            return None
        return state[: users[-n] + keep_prompt] if isinstance(state[users[-n] - 1], self.m.ModelResponse) else None

    def mask(self, state, marker):
        return None
