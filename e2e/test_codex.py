"""The real Codex CLI with `history-search mcp`. Only the model is scripted."""

import json
import re
from pathlib import Path

import pytest

from e2e.scripted_model import call, run_script, say, then_compact
from history_search import INSTRUCTIONS

TOOL, NAMESPACE = "search_earlier_conversation", "mcp__history_search"
DOCS = Path(__file__).parent.parent / "docs/coding-agents.md"


class Direct:
    """A model that Codex doesn't know is offered each tool as a function."""

    options = ("--model", "scripted")

    def shell(self, command):
        return call("exec_command", {"cmd": command})

    def search(self, query):
        return call(TOOL, {"query": query}, NAMESPACE)


class CodeMode:
    """The default model calls tools from JavaScript."""

    options = ()

    def shell(self, command):
        return run_script(f"text(await tools.exec_command({json.dumps({'cmd': command})}))")

    def search(self, query):
        return run_script(f"text(await tools.{NAMESPACE}__{TOOL}({json.dumps({'query': query})}))")


@pytest.fixture(params=[Direct, CodeMode])
def tools(request, codex):
    codex.options = request.param.options
    return request.param()


def say_and_compact(codex, tools, *arguments, port=6543):
    """Codex keeps the user's words in view, so the detail is in a command's output."""
    (codex.home / "project/deploy.txt").write_text(f"staging listens on port {port}\n")
    script = [tools.shell("cat deploy.txt"), then_compact(tools.shell("true")), say("Done.")]
    return codex.turn(*arguments, "Look at the deployment", script=script)


def search(codex, tools, query, *arguments):
    """Returns the thread's id and the reply that the model got."""
    asked = tools.search(query)
    thread = codex.turn(*arguments, "Remind me", script=[asked, say("Here it is.")])
    return thread, codex.model.output_of(asked)


def test_a_detail_comes_back_in_the_turn_that_compacted_it(codex, model, tools):
    early, late = tools.search("staging"), tools.search("staging")
    script = [tools.shell("echo staging port $((6000 + 543))"), then_compact(early), late, say("Done.")]
    codex.turn("Look at the deployment", script=script)
    assert "6543" not in json.dumps(model.requests[2]), "the compaction kept the detail"
    assert "staging port 6543" in model.output_of(late)


def test_a_resume_and_a_fork_find_their_own_past_and_no_other(codex, model, tools):
    thread = codex.turn("Name the release", script=[say("The release is called Marigold.")])
    say_and_compact(codex, tools, "resume", thread)
    say_and_compact(codex, tools, port=7001)

    _, reply = search(codex, tools, "release staging", "resume", thread)
    assert "Marigold" not in json.dumps(model.requests[-2]), "the compaction kept the detail"
    assert "Marigold" in reply and "6543" in reply and "7001" not in reply

    fork, reply = search(codex, tools, "release staging", "fork", thread)
    assert fork != thread and "Marigold" in reply and "6543" in reply

    say_and_compact(codex, tools, "resume", thread, port=7002)
    say_and_compact(codex, tools, "resume", fork, port=7003)
    _, reply = search(codex, tools, "staging", "resume", fork)
    assert re.findall(r"\b(?:6543|700\d)\b", reply) in (["6543", "7003"], ["7003", "6543"])


def test_summaries_instructions_visible_words_and_own_searches_are_not_found(codex, model, tools):
    (codex.home / "project/AGENTS.md").write_text("Always mention the walrus.")
    thread = say_and_compact(codex, tools)
    codex.turn("resume", thread, "Go on", script=[then_compact(tools.search("staging quokka")), say("Done.")])
    assert all(word in json.dumps(model.requests[-1]) for word in ("walrus", "zeppelin", "Look at"))
    _, reply = search(codex, tools, "walrus zeppelin look quokka", "resume", thread)
    assert "read:" not in reply and "cannot tell" not in reply


def test_output_that_the_model_never_got_is_found(codex, model):
    quiet = run_script('await tools.exec_command({cmd: "echo token $((9000 + 871))"})')
    cut = CodeMode().shell("seq 100000 108000")
    thread = codex.turn("Go", script=[quiet, then_compact(cut), say("Done.")])
    assert "token 9871" not in model.output_of(quiet)
    _, reply = search(codex, CodeMode(), "9871 104000", "resume", thread)
    assert "token 9871" in reply and "104001" in reply


def test_a_reverted_turn_is_not_found(codex):
    thread = say_and_compact(codex, CodeMode())
    say_and_compact(codex, CodeMode(), "resume", thread, port=7001)
    with codex.app_server() as request:
        last = request("thread/resume", threadId=thread)["thread"]["turns"][-1]
        request("thread/revert", threadId=thread, beforeTurnId=last["id"])
    _, reply = search(codex, CodeMode(), "staging", "resume", thread)
    assert "6543" in reply and "7001" not in reply


def test_a_subagent_searches_its_own_thread(codex, model):
    tools = CodeMode()
    asked = tools.search("staging")
    model.subagent_script += [then_compact(tools.shell("echo staging $((7000 + 1))")), asked, say("Done.")]
    spawn = call("spawn_agent", {"task_name": "scout", "message": "Look around"}, "collaboration")
    wait = call("wait_agent", {"timeout_ms": 60_000}, "collaboration")
    thread = codex.turn("Delegate", script=[spawn, then_compact(wait), say("Done.")])
    assert "staging 7001" in model.output_of(asked)
    assert "7001" not in search(codex, tools, "staging", "resume", thread)[1]


def test_the_first_line_and_the_documented_hook_reach_the_model(codex, model):
    hooks = re.search(r"```json\n(.*?)```", DOCS.read_text(), re.DOTALL)[1]
    (codex.home / ".codex/hooks.json").write_text(hooks)
    with codex.app_server() as request:
        [hook] = request("hooks/list")["data"][0]["hooks"]
    codex.configure(f'\n[hooks.state."{hook["key"]}"]\ntrusted_hash = "{hook["currentHash"]}"\n')
    say_and_compact(codex, CodeMode())
    before, after = json.dumps(model.requests[0]), json.dumps(model.requests[-1])
    assert INSTRUCTIONS.partition("\n")[0] in before
    assert "was just compacted" not in before and "was just compacted" in after


def test_another_codex_home_needs_the_setting_that_the_reply_names(codex):
    codex.config = codex.config.parent.rename(codex.home / "elsewhere") / "config.toml"
    codex.place["env"]["CODEX_HOME"] = str(codex.config.parent)
    thread = say_and_compact(codex, CodeMode())
    cure = 'env_vars = ["CODEX_HOME"]'
    assert json.dumps(cure)[1:-1] in search(codex, CodeMode(), "staging", "resume", thread)[1]
    codex.config.write_text(codex.config.read_text().replace("required = true", f"required = true\n{cure}"))
    assert "6543" in search(codex, CodeMode(), "staging", "resume", thread)[1]
