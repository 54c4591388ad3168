import copy
import json

import agent_framework as af

from history_search.integrations.agent_framework import HistorySearchProvider, SessionHistory
from history_search.testing import NAME, Item, Request, respond

from ..script import APP_PROMPT
from ..wire import spelled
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


def items_of(message):
    is_summary = af.SUMMARY_OF_MESSAGE_IDS_KEY in message.additional_properties.get(af.GROUP_ANNOTATION_KEY, {})
    texts = [content.text for content in message.contents if content.type == "text"]
    items = [Item("summary" if is_summary else message.role, "\n".join(texts))] if texts else []
    for content in message.contents:
        if content.type == "function_call":
            items.append(Item("call", str(content.arguments), content.call_id, content.name))
        elif content.type == "function_result":
            items.append(Item("result", str(content.result), content.call_id))
    return items


def follow_the_script(messages, options):
    ours = [json.dumps(tool.to_json_schema_spec()) for tool in options.get("tools") or [] if tool.name == NAME]
    items = [item for message in messages for item in items_of(message)]
    step = respond(Request(items, options.get("instructions"), "".join(ours), messages))
    return step if isinstance(step, str) else [(call.name, spelled(call), call.id) for call in step]


class OnRequest(af.ChatMiddleware):
    def __init__(self, change):
        self.change = change

    async def process(self, context, call_next):
        held, context.messages = context.messages, self.change(context.messages)
        await call_next()
        context.messages = held  # An agent that saves its history after each call saves these.


class WithMiddleware(af.ContextProvider):
    def __init__(self, middleware):
        super().__init__("the_apps_own")
        self.middleware = middleware

    async def before_run(self, *, context, **rest):
        context.extend_middleware(self.source_id, self.middleware)


async def lookup(key: str) -> str:
    return await run_tool(key)


class AgentFramework(StateAsText, InPlaceHost):
    """Compacts before each model call, and again in the saved history. A chat's state is its session, as JSON."""

    source = SessionHistory

    hook_places = ("agent", "client", "run", "provider")
    has_ids = has_token = False  # Most messages have no id, and nothing is recorded.
    cannot = ("omit_chat_id",)  # The session names the chat.

    def build(self):
        self.agent = self.agent_with()

    def hooks(self, place):
        return [OnRequest(self.hook)] if self.hook_at == place else []

    def strategy(self, summarise):
        summarizer = Scripted(lambda messages, options: summarise())
        threshold = self.limit - self.keep - 1
        return {
            "summary": af.SummarizationStrategy(client=summarizer, target_count=self.keep + 1, threshold=threshold),
            "window": af.SlidingWindowStrategy(keep_last_groups=self.keep + 1),  # One is for what a hook adds.
            "clear": af.SelectiveToolCallCompactionStrategy(keep_last_tool_call_groups=1),
        }.get(self.hides)

    def compaction(self):
        providers = [af.InMemoryHistoryProvider(), af.CompactionProvider(after_strategy=self.strategy(self.summarise))]
        # A request's own summary is not saved, so it does not count as one of the host's compactions.
        return {"context_providers": providers, "compaction_strategy": self.strategy(lambda: "Small talk so far.")}

    def agent_with(self, tools=(), **settings):
        settings = self.compaction() | {"middleware": self.hooks("agent")} | settings
        ours = [HistorySearchProvider(self.search, **self.options)] if self.search else []
        later = [WithMiddleware(hook) for hook in self.hooks("provider")]
        settings["context_providers"] = [*settings["context_providers"], *ours, *later]
        deploy = af.tool(lookup, name="deploy", approval_mode="always_require")
        client = Scripted(follow_the_script, middleware=self.hooks("client"))
        return af.Agent(client, APP_PROMPT, tools=[lookup, deploy, *tools], **settings)

    def session(self, chat):
        return af.AgentSession.from_dict(json.loads(chat.state)) if chat.state else af.AgentSession(session_id=chat.id)

    async def run_async(self, chat, text):
        session = self.session(chat)
        run = self.agent.run(text, session=session, stream=self.mode == "stream", middleware=self.hooks("run"))
        chat.response = await (run.get_final_response() if self.mode == "stream" else run)
        chat.state = json.dumps(session.to_dict())

    def read(self, message):
        return items_of(message)

    def new_message(self, role, *texts):
        return af.Message(role, list(texts))

    def replace(self, message, old, new):
        changed = copy.copy(message)
        changed.contents = super().replace(message.contents, old, new)
        changed.additional_properties = copy.deepcopy(message.additional_properties)
        return changed

    def history(self, chat):
        return self.session(chat).state.get("in_memory", {}).get("messages", [])

    def set_history(self, chat, messages):
        session = self.session(chat)
        session.state.setdefault("in_memory", {})["messages"] = messages
        chat.state = json.dumps(session.to_dict())

    def approve(self, chat):
        approvals = [request.to_function_approval_response(True) for request in chat.response.user_input_requests]
        self.run(chat, af.Message("user", approvals))


class AgentFrameworkSavingEachCall(AgentFramework):
    """As the framework's own harness agent is set up: the history is saved after each model call."""

    hook_places = ("provider",)  # All other middleware runs before the history is loaded anew for the call.

    def compaction(self):
        return super().compaction() | {"require_per_service_call_history_persistence": True}


HOSTS = [AgentFramework]
VARIANTS = [AgentFrameworkSavingEachCall]
