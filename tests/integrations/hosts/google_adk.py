import json

from google.adk.agents import LlmAgent, RunConfig
from google.adk.agents.run_config import StreamingMode
from google.adk.apps.app import App, EventsCompactionConfig
from google.adk.apps.llm_event_summarizer import LlmEventSummarizer
from google.adk.models import BaseLlm, LlmResponse
from google.adk.plugins.context_filter_plugin import ContextFilterPlugin
from google.adk.runners import Runner
from google.adk.sessions import InMemorySessionService
from google.adk.tools import FunctionTool
from google.genai import types

from history_search.integrations.google_adk import SessionHistory, with_history_search

from ..script import APP_PROMPT, NAME, TURN, Request
from ..wire import COMPACT_ABOVE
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


def text_of(part):
    """What the model reads in a part, unless that is the search tool's own call or reply."""
    call, result = part.function_call, part.function_response
    if call or result:
        return "" if (call or result).name == NAME else str(call.args if call else result.response)
    return part.text or ""


def follow_the_script(request):
    parts = parts_of(request.contents)
    declared = [each for tool in request.config.tools or [] for each in tool.function_declarations]
    definition = json.dumps([each.to_json_dict() for each in declared if each.name == NAME])
    responses = [part.function_response for part in parts if part.function_response]
    results = {response.id: response.response.get("result") for response in responses}
    text = "\n".join(map(text_of, parts))
    step = TURN.get().respond(Request(text, request.config.system_instruction, definition, results, request))
    return step if isinstance(step, str) else [(call.name, call.arguments, call.id) for call in step]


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

    def build(self):
        self.agent = self.agent_with()
        self.plugins = {
            "window": [ContextFilterPlugin(num_invocations_to_keep=2)],
            "clear": [ContextFilterPlugin(custom_filter=clear_old_results)],
        }.get(self.hides, [])
        summarizer = LlmEventSummarizer(Scripted(decide=lambda request: self.summarise()))
        self.compaction = self.compaction_by(summarizer) if self.hides == "summary" else None

    def compaction_by(self, summarizer):
        threshold = TOKENS_EACH * (COMPACT_ABOVE - 1)
        return EventsCompactionConfig(summarizer=summarizer, token_threshold=threshold, event_retention_size=3)

    def plain_agent(self, name="assistant", tools=(), **settings):
        tools = [lookup, FunctionTool(deploy, require_confirmation=True), *tools]
        model = Scripted(decide=follow_the_script)
        return LlmAgent(name=name, model=model, instruction=APP_PROMPT, tools=tools, **settings)

    def agent_with(self, **settings):
        options = dict(self.options)
        if self.has_own_source:
            options["chat_id"] = lambda context: context.session.id
        return with_history_search(self.plain_agent(**settings), self.search, **options)

    def runner(self, chat):
        chat.state = chat.state or InMemorySessionService()
        app = App(name="app", root_agent=self.agent, plugins=self.plugins, events_compaction_config=self.compaction)
        return Runner(app=app, session_service=chat.state, auto_create_session=True)

    async def run_async(self, chat, text, **settings):
        message = types.UserContent(text) if isinstance(text, str) else text
        config = RunConfig(streaming_mode=StreamingMode.SSE if self.mode == "stream" else StreamingMode.NONE)
        config = config.model_copy(update=settings)
        runner = self.runner(chat)
        async for _ in runner.run_async(user_id=USER, session_id=chat.id, new_message=message, run_config=config):
            pass

    def session(self, chat):
        return wait_for(chat.state.get_session(app_name="app", user_id=USER, session_id=chat.id))

    def pieces(self, request):
        """Each part of the request, with its role."""
        contents = request.raw.contents
        return [f"{content.role} {part.to_json_dict()}" for content in contents for part in content.parts]

    def saved_text(self, chat):
        return self.session(chat).model_dump_json()

    def save(self, chat):
        return self.session(chat).events

    def restore(self, chat, saved):
        wait_for(self._restore(chat, saved, self.save(chat)))

    async def _restore(self, chat, saved, events):
        if events[: len(saved)] == saved:
            first_undone = events[len(saved)].invocation_id
            runner = self.runner(chat)
            await runner.rewind_async(user_id=USER, session_id=chat.id, rewind_before_invocation_id=first_undone)
        else:  # ADK cannot take a rewind back.
            chat.state = await service_with(saved, chat.id)

    def approve(self, chat):
        calls = [call for event in self.save(chat) for call in event.get_function_calls()]
        asked = [call for call in calls if call.name == "adk_request_confirmation"][-1]
        response = types.FunctionResponse(id=asked.id, name=asked.name, response={"confirmed": True})
        self.run(chat, types.Content(role="user", parts=[types.Part(function_response=response)]))


class GoogleADKByInterval(GoogleADK):
    """Summarises between runs, a few invocations at a time, so the model gets a stack of summaries."""

    modes = ("async",)

    def compaction_by(self, summarizer):
        return EventsCompactionConfig(summarizer=summarizer, compaction_interval=3, overlap_size=1)


async def service_with(events, session_id):
    service = InMemorySessionService()
    session = await service.create_session(app_name="app", user_id=USER, session_id=session_id)
    for event in events:
        await service.append_event(session, event)
    return service
