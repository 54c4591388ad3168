import json

import agent_framework as af

from history_search.integrations.agent_framework import HistorySearchProvider, SessionHistory

from ..script import APP_PROMPT, NAME, TURN, Request
from ..wire import COMPACT_ABOVE, spelled
from .base import InPlaceHost, StateAsText, run_tool


class Scripted(af.FunctionInvocationLayer, af.ChatMiddlewareLayer, af.BaseChatClient):
    """`decide` takes the messages and options, and gives the answer or a list of calls as (name, arguments, id)."""

    def __init__(self, decide, **settings):
        super().__init__(**settings)
        self.decide = decide

    def _inner_get_response(self, *, messages, stream, options, **kwargs):
        def contents():
            step = self.decide(list(messages), options)
            if isinstance(step, str):
                return [af.Content.from_text(step)]
            return [af.Content.from_function_call(id, name, arguments=arguments) for name, arguments, id in step]

        async def respond():
            return af.ChatResponse(messages=[af.Message("assistant", contents())])

        async def updates():
            yield af.ChatResponseUpdate(role="assistant", contents=contents())

        return self._build_response_stream(updates()) if stream else respond()


def texts_of(messages):
    """What the model reads, less the search tool's own calls and replies."""
    contents = [content for message in messages for content in message.contents if content.name != NAME]
    texts = [str(content.text or content.arguments or content.result or "") for content in contents]
    return [text for text in texts if "<earlier_conversation>" not in text]


def follow_the_script(messages, options):
    ours = [tool.to_json_schema_spec() for tool in options.get("tools") or [] if tool.name == NAME]
    contents = [content for message in messages for content in message.contents]
    results = {content.call_id: content.result for content in contents if content.type == "function_result"}
    text = "\n".join(texts_of(messages))
    step = TURN.get().respond(Request(text, options.get("instructions"), json.dumps(ours), results, messages))
    return step if isinstance(step, str) else [(call.name, spelled(call), call.id) for call in step]


async def lookup(key: str) -> str:
    return await run_tool(key)


class AgentFramework(StateAsText, InPlaceHost):
    """Compacts before each model call, and again in the saved history. A chat's state is its session, as JSON."""

    source = SessionHistory

    def build(self):
        self.agent = self.agent_with()

    def strategy(self, summarise):
        summarizer = Scripted(lambda messages, options: summarise())
        return {
            "summary": af.SummarizationStrategy(client=summarizer, target_count=3, threshold=COMPACT_ABOVE - 3),
            "window": af.SlidingWindowStrategy(keep_last_groups=3),
            "clear": af.SelectiveToolCallCompactionStrategy(keep_last_tool_call_groups=1),
        }[self.hides]

    def compaction(self):
        providers = [af.InMemoryHistoryProvider(), af.CompactionProvider(after_strategy=self.strategy(self.summarise))]
        # A request's own summary is not saved, so it does not count as one of the host's compactions.
        return {"context_providers": providers, "compaction_strategy": self.strategy(lambda: "Small talk so far.")}

    def agent_with(self, tools=(), **settings):
        settings = self.compaction() | settings
        providers = [*settings.pop("context_providers"), HistorySearchProvider(self.search, **self.options)]
        settings["context_providers"] = providers
        deploy = af.tool(lookup, name="deploy", approval_mode="always_require")
        return af.Agent(Scripted(follow_the_script), APP_PROMPT, tools=[lookup, deploy, *tools], **settings)

    async def run_async(self, chat, text):
        session = af.AgentSession.from_dict(json.loads(chat.state)) if chat.state else None
        session = session or af.AgentSession(session_id=chat.id)
        if self.mode == "stream":
            chat.response = await self.agent.run(text, session=session, stream=True).get_final_response()
        else:
            chat.response = await self.agent.run(text, session=session)
        chat.state = json.dumps(session.to_dict())

    def pieces(self, request):
        """Each content of the request, with its role."""
        return [f"{message.role} {content.to_dict()}" for message in request.raw for content in message.contents]

    def approve(self, chat):
        approvals = [request.to_function_approval_response(True) for request in chat.response.user_input_requests]
        self.run(chat, af.Message("user", approvals))


class AgentFrameworkSavingEachCall(AgentFramework):
    """As the framework's own harness agent is set up: the history is saved after each model call."""

    def compaction(self):
        providers = [
            af.InMemoryHistoryProvider(skip_excluded=True),
            af.CompactionProvider(after_strategy=self.strategy(self.summarise)),
        ]
        saving = {"require_per_service_call_history_persistence": True}
        return super().compaction() | saving | {"context_providers": providers}
