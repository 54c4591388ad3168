import json

from google.adk.agents import LlmAgent, RunConfig
from google.adk.agents.run_config import StreamingMode
from google.adk.apps.app import App, EventsCompactionConfig
from google.adk.apps.llm_event_summarizer import LlmEventSummarizer
from google.adk.artifacts import InMemoryArtifactService
from google.adk.events import Event, get_active_events
from google.adk.models import BaseLlm, LlmResponse
from google.adk.plugins import BasePlugin
from google.adk.plugins.context_filter_plugin import ContextFilterPlugin
from google.adk.runners import Runner
from google.adk.sessions import InMemorySessionService
from google.adk.tools import FunctionTool
from google.genai import types

from history_search.integrations.google_adk import SessionHistory, with_history_search
from history_search.testing import NAME, Item, Request, respond

from ..script import APP_PROMPT
from .base import InPlaceHost, run_tool, wait_for

USER = "ann"
TOKENS_EACH = 1000
"""What the scripted model charges for a message, so that a token threshold counts messages."""


class Scripted(BaseLlm):
    """`decide` takes the request, and gives the answer or a list of calls as (name, arguments, id)."""

    model: str = "scripted"
    decide: object

    async def generate_content_async(self, llm_request, stream=False):
        step = self.decide(llm_request)
        if isinstance(step, str):
            parts = [types.Part(text=step)]
            if stream:
                yield LlmResponse(content=types.ModelContent(step[:1]), partial=True)
        else:
            calls = [types.FunctionCall(name=name, args=arguments, id=id) for name, arguments, id in step]
            parts = [types.Part(function_call=call) for call in calls]
        tokens = TOKENS_EACH * len(llm_request.contents)
        usage = types.GenerateContentResponseUsageMetadata(prompt_token_count=tokens)
        yield LlmResponse(content=types.Content(role="model", parts=parts), usage_metadata=usage)


def parts_of(contents):
    return [part for content in contents for part in content.parts]


def items_of(content):
    items = []
    if texts := [part.text for part in content.parts if part.text]:
        items.append(Item("user" if content.role == "user" else "assistant", "\n".join(texts)))
    for part in content.parts:
        if call := part.function_call:
            items.append(Item("call", json.dumps(call.args, ensure_ascii=False), call.id, call.name))
        elif result := part.function_response:
            items.append(Item("result", str(result.response.get("result", result.response)), result.id))
    return items


def follow_the_script(request):
    declared = [each for tool in request.config.tools or [] for each in tool.function_declarations]
    definition = "".join(json.dumps(each.to_json_dict()) for each in declared if each.name == NAME)
    items = [item for content in request.contents for item in items_of(content)]
    step = respond(Request(items, request.config.system_instruction, definition, request))
    return step if isinstance(step, str) else [(call.name, call.arguments, call.id) for call in step]


def content_of(message):
    return message.content if isinstance(message, Event) else message


class AsPlugin(BasePlugin):
    def __init__(self, callback):
        super().__init__("the_apps_own")
        self.callback = callback

    async def before_model_callback(self, *, callback_context, llm_request):
        self.callback(callback_context, llm_request)


def clear_old_results(contents, keep=1):
    results = [part for part in parts_of(contents) if part.function_response]
    for part in results[:-keep]:
        part.function_response = part.function_response.model_copy(update={"response": {"result": "[cleared]"}})
    return contents


async def lookup(key: str) -> str:
    return await run_tool(key)


async def deploy(key: str) -> str:
    return await lookup(key)


class GoogleADK(InPlaceHost):
    """A chat's state is the session service that holds it."""

    source = SessionHistory

    hook_places = ("before", "after", "plugin", "filter")
    has_ids = has_token = False  # A request's contents have no ids, and nothing is recorded.
    # A run needs a new message. The session names the chat. A call's arguments are always a dict.
    cannot = ("regenerate", "omit_chat_id", "bare_arguments", "json_values")

    def build(self):
        self.agent = self.agent_with(before_model_callback=self.callback if self.hook_at == "before" else None)
        if self.hook_at == "after":
            self.agent.before_model_callback = [*self.agent.canonical_before_model_callbacks, self.callback]
        self.plugins = {
            "window": [ContextFilterPlugin(num_invocations_to_keep=(self.keep + 2) // 2)],
            "clear": [ContextFilterPlugin(custom_filter=clear_old_results)],
        }.get(self.hides, [])
        if self.hook_at == "plugin":
            self.plugins.append(AsPlugin(self.callback))
        if self.hook_at == "filter":
            self.plugins.append(ContextFilterPlugin(custom_filter=self.hooked, name="the_apps_filter"))
        summarizer = LlmEventSummarizer(Scripted(decide=lambda request: self.summarise()))
        self.compaction = self.compaction_by(summarizer) if self.hides == "summary" else None

    def hooked(self, contents):
        return [content_of(message) for message in self.hook(contents)]

    def callback(self, callback_context, llm_request):
        llm_request.contents = self.hooked(llm_request.contents)

    def compaction_by(self, summarizer):
        threshold = TOKENS_EACH * (self.limit - 1)
        return EventsCompactionConfig(summarizer=summarizer, token_threshold=threshold, event_retention_size=self.keep)

    def plain_agent(self, name="assistant", tools=(), **settings):
        tools = [lookup, FunctionTool(deploy, require_confirmation=True), *tools]
        model = Scripted(decide=follow_the_script)
        return LlmAgent(name=name, model=model, instruction=APP_PROMPT, tools=tools, **settings)

    def agent_with(self, **settings):
        if self.search is None:
            return self.plain_agent(**settings)
        options = dict(self.options)
        if self.has_own_source:
            options["chat_id"] = lambda context: context.session.id
        return with_history_search(self.plain_agent(**settings), self.search, **options)

    def runner(self, chat):
        chat.state = chat.state or InMemorySessionService()
        app = App(name="app", root_agent=self.agent, plugins=self.plugins, events_compaction_config=self.compaction)
        artifacts = InMemoryArtifactService()  # Some versions need one to execute code.
        return Runner(app=app, session_service=chat.state, artifact_service=artifacts, auto_create_session=True)

    async def run_async(self, chat, text, **settings):
        message = types.UserContent(text) if isinstance(text, str) else text
        config = RunConfig(streaming_mode=StreamingMode.SSE if self.mode == "stream" else StreamingMode.NONE)
        config = config.model_copy(update=settings)
        runner = self.runner(chat)
        async for _ in runner.run_async(user_id=USER, session_id=chat.id, new_message=message, run_config=config):
            pass

    def session(self, chat):
        return wait_for(chat.state.get_session(app_name="app", user_id=USER, session_id=chat.id))

    def read(self, message):
        content = content_of(message)
        return items_of(content) if content else []

    def new_message(self, role, *texts):
        content = types.Content(role="user" if role == "user" else "model", parts=[{"text": it} for it in texts])
        return Event(author=role, invocation_id=Event.new_id(), content=content)

    def replace(self, message, old, new):
        changed = super().replace(content_of(message), old, new)
        return message.model_copy(update={"content": changed}) if isinstance(message, Event) else changed

    def history(self, chat):
        return [event for event in get_active_events(self.save(chat)) if event.content]

    def set_history(self, chat, messages):
        """A cut between two invocations is a rewind. For any other change an app has to copy the session."""
        history = self.history(chat)
        undone = history[len(messages) :]
        is_cut = messages and undone and history[: len(messages)] == messages
        if is_cut and undone[0].invocation_id != messages[-1].invocation_id:
            before = {"rewind_before_invocation_id": undone[0].invocation_id}
            wait_for(self.runner(chat).rewind_async(user_id=USER, session_id=chat.id, **before))
            return
        # A summary names what it stands for by time, and is kept if the last of that is.
        latest = max((event.timestamp for event in messages if any(event.id == it.id for it in history)), default=0)
        summaries = [event for event in get_active_events(self.save(chat)) if event.actions.compaction]
        summaries = [event for event in summaries if event.actions.compaction.end_timestamp <= latest]
        self.restore(chat, sorted([*messages, *summaries], key=lambda event: event.timestamp))

    def saved_text(self, chat):
        return self.session(chat).model_dump_json()

    def save(self, chat):
        session = chat.state and self.session(chat)
        return session.events if session else []

    def restore(self, chat, saved):
        chat.state = wait_for(service_with(saved, chat.id))

    def retry(self, chat, text):
        """The failed invocation has left its prompt in the session."""
        history = self.history(chat)
        self.set_history(chat, [event for event in history if event.invocation_id != history[-1].invocation_id])
        self.run(chat, text)

    def approve(self, chat):
        calls = [call for event in self.save(chat) for call in event.get_function_calls()]
        asked = [call for call in calls if call.name == "adk_request_confirmation"][-1]
        response = types.FunctionResponse(id=asked.id, name=asked.name, response={"confirmed": True})
        self.run(chat, types.Content(role="user", parts=[types.Part(function_response=response)]))


class GoogleADKByInterval(GoogleADK):
    """Summarises between runs, a few invocations at a time, so the model gets a stack of summaries."""

    modes = ("async",)
    cannot = (*GoogleADK.cannot, "compact_in_run")

    def compaction_by(self, summarizer):
        return EventsCompactionConfig(summarizer=summarizer, compaction_interval=3, overlap_size=1)


async def service_with(events, session_id):
    service = InMemorySessionService()
    session = await service.create_session(app_name="app", user_id=USER, session_id=session_id)
    for event in events:
        await service.append_event(session, event)
    return service


HOSTS = [GoogleADK]
VARIANTS = [GoogleADKByInterval]
