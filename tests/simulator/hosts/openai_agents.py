import asyncio
import json
import os


class Host:
    hides = ("summary", "summary", "window", "clear")
    empty = ()

    limits = staticmethod(lambda config: {"same_call_id": False})

    def __init__(self, w):
        self.w = w
        self.restart()

    def restart(self):
        self.search = self.w.new_search()

    def turn(self, state, text):
        return asyncio.run(self.run(state, text))

    async def run(self, state, text):
        from types import SimpleNamespace as NS

        import agents as a
        from agents.extensions import ToolOutputTrimmer
        from openai.types import responses as r

        from history_search.integrations.openai_agents import with_history_search

        w, c = self.w, self.w.config

        class Model(a.Model):
            async def get_response(self, system_instructions, input, *_, **__):
                step = w.model(input, input[-1].get("output"))
                uid = os.urandom(6).hex()
                if isinstance(step, str):
                    content = [r.ResponseOutputText(type="output_text", text=step, annotations=[])]
                    item = r.ResponseOutputMessage(
                        id="msg_" + uid, type="message", role="assistant", status="completed", content=content
                    )
                else:
                    item = r.ResponseFunctionToolCall(
                        type="function_call", name=step[0], arguments=json.dumps(step[1]), call_id=step[2]
                    )
                return a.ModelResponse([item], a.Usage(requests=1), "resp_" + uid)

            def stream_response(self, *_, **__):
                raise NotImplementedError

        async def lookup(key: str) -> str:
            return w.tool_result()

        async def compact(input, **_):  # As the API does: the user's prompts (here the last few), then the item.
            prompts = [i for i in input if i.get("role") == "user"][-c["keep"] :]
            return NS(
                output=[*prompts, {"type": "compaction", "id": "cmp", "encrypted_content": os.urandom(8).hex()}],
                usage=None,
            )

        session = base = a.SQLiteSession("chat")
        await base.add_items(list(state))
        config = a.RunConfig(tracing_disabled=True)
        if c["hides"] == "summary":
            due = w.hide is not None and not w.probe
            session = a.OpenAIResponsesCompactionSession(
                "chat",
                base,
                client=NS(responses=NS(compact=compact)),
                compaction_mode="input",
                should_trigger_compaction=lambda _: due,
            )
        elif c["hides"] == "window":
            config.session_settings = a.SessionSettings(limit=c["keep"])
        else:
            config.call_model_input_filter = ToolOutputTrimmer(1, max_output_chars=60, preview_chars=5)
        agent, session = with_history_search(
            a.Agent("a", model=Model(), tools=[a.function_tool(lookup)]), session, self.search
        )
        await a.Runner.run(agent, text or [], session=session, run_config=config)
        items = await base.get_items()
        base.close()
        return tuple(items)

    def cut(self, state, n, keep_prompt=False):
        after = max((at for at, i in enumerate(state) if i.get("type") == "compaction"), default=-1)
        users = [at for at, i in enumerate(state) if i.get("role") == "user" and at > after]
        return state[: users[-n] + keep_prompt] if n <= len(users) else None

    def mask(self, state, marker):
        return None
