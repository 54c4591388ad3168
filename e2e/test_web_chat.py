"""examples/web_chat.py in headless Chromium. WEB_CHAT_SCREENSHOTS=docs/images also redraws the pictures there."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

EXAMPLE = [sys.executable, "-u", Path(__file__).parents[1] / "examples/web_chat.py"]
LABELS = {"en": "Search earlier conversation", "ru": "Поиск по старой переписке"}
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    home = str(tmp_path_factory.mktemp("home"))
    return {"HOME": home, "GRADIO_TEMP_DIR": home, "PATH": os.environ["PATH"], "LANG": "C.UTF-8"}


@contextmanager
def serving(environment, *arguments):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command, url = [*EXAMPLE, "--port", str(port), *arguments], f"http://127.0.0.1:{port}"
    with subprocess.Popen(command, env=environment, cwd=environment["HOME"], stdout=subprocess.PIPE, text=True) as app:
        deadline = threading.Timer(120, app.kill)
        deadline.start()
        try:
            assert any(url in line for line in app.stdout), "the example did not start on loopback"
            deadline.cancel()
            yield url
        finally:
            deadline.cancel()
            app.kill()


@pytest.fixture(scope="module")
def urls(environment):
    with serving(environment) as english, serving(environment, "--lang", "ru") as russian:
        yield {"en": english, "ru": russian}


@pytest.fixture(scope="module")
def browser(environment):
    chromium = shutil.which("chromium") or pytest.fail("these tests need chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET, env=environment)


class Tab:
    def __init__(self, context, url):
        self.url, self.requests = url, []
        self.page = context.new_page()
        self.page.route("**/*", self._keep_local)
        self.page.goto(url)
        self.box = self.page.get_by_role("textbox")
        self.log = self.page.get_by_role("log")
        self.answer = self.log.get_by_test_id("bot").last
        expect(self.log).to_contain_text("10.0.0.5")

    def _keep_local(self, route):
        self.requests.append(route.request.url)
        route.continue_() if route.request.url.startswith(f"{self.url}/") else route.abort()

    def say(self, *texts):
        for text in texts:
            self.box.fill(text)
            self.send()

    def submit(self):
        prompts = self.log.get_by_test_id("user")
        count = prompts.count()
        self.box.press("Enter")
        expect(prompts).to_have_count(count + 1)
        expect(self.box).to_have_value("")

    def send(self):
        self.submit()
        expect(self.answer).not_to_have_text("…")

    def open_search(self, language="en"):
        step = self.log.locator(".thought-group", has=self.page.get_by_text(LABELS[language], exact=True)).last
        step.get_by_text(LABELS[language], exact=True).click()
        expect(step).to_contain_text("</earlier_conversation>")
        return step


@pytest.fixture
def open_tab(browser):
    tabs = []
    with browser.new_context(viewport={"width": 880, "height": 1100}, device_scale_factor=1.5) as context:
        yield lambda url: tabs.append(Tab(context, url)) or tabs[-1]
    assert [url for tab in tabs for url in tab.requests if not url.startswith(f"{tab.url}/")] == []


@pytest.mark.parametrize(
    ("language", "detail", "picture"),
    [
        ("en", "The staging server's address is 10.0.0.5, port 5432.", "web-chat.png"),
        ("ru", "Адрес тестового сервера — 10.0.0.5, порт 5432.", "web-chat-ru.png"),
    ],
    ids=["en", "ru"],
)
def test_the_search_shows_under_its_label_and_finds_the_detail(open_tab, urls, language, detail, picture):
    tab = open_tab(urls[language])
    tab.send()

    expect(tab.open_search(language)).to_contain_text(f"> {detail}")
    expect(tab.answer).to_contain_text(f": {detail}")
    expect(tab.log).not_to_contain_text("search_earlier_conversation")
    expect(tab.log.locator(".thought-group")).to_have_count(2)  # The summary, then the search.
    if folder := os.environ.get("WEB_CHAT_SCREENSHOTS"):
        tab.page.mouse.move(0, 0)
        tab.page.wait_for_timeout(1000)  # The step slides open.
        clip, last = tab.log.bounding_box(), tab.answer.bounding_box()
        clip["height"] = last["y"] + last["height"] + 20 - clip["y"]
        tab.page.screenshot(path=Path(folder, picture), clip=clip, style=".icon-button-wrapper { opacity: 0 }")


def test_two_sessions_do_not_cross(open_tab, urls):
    first, second = open_tab(urls["en"]), open_tab(urls["en"])
    first.say("The locker code is 4417.")
    second.say("The locker code is 9082.")
    first.say("My parrot is called Gosha.", "Thanks.")
    second.say("Thanks.")

    for tab, own, other in (first, "4417", "9082"), (second, "9082", "4417"):
        tab.say("What is the locker code?")
        expect(tab.open_search()).to_contain_text(f"> The locker code is {own}.")
        expect(tab.answer).to_contain_text(own)
        expect(tab.log).not_to_contain_text(other)

    second.say("What is my parrot called?")
    expect(second.open_search()).to_contain_text("Nothing found")
    expect(second.answer).to_contain_text("no answer")


def test_a_detail_outlasts_many_summaries_but_not_clearing(open_tab, urls):
    tab = open_tab(urls["en"])
    tab.say("The locker code is 4417.", "Thanks.")
    for _ in range(4):
        tab.say("What is the locker code?")
        expect(tab.answer).to_contain_text("4417")
    expect(tab.log.get_by_test_id("user")).to_have_count(2 + 6)

    with tab.page.expect_event("load"):
        tab.page.get_by_role("button", name="Clear").click()
    tab.say("Hello.", "Thanks.", "What is the locker code?")
    expect(tab.open_search()).to_contain_text("Nothing found")


@pytest.mark.parametrize(
    "markup",
    [
        "<script>window.ran = 1</script><img src='/planted.png' onerror='window.ran = 1'>",
        "<a href='/planted'>a</a> <b>b</b> <style>@import '/planted.css';</style> <iframe src='/planted'></iframe>",
        "![a](/planted.png) [b](/planted) [c](javascript:window.ran=1) **d** `e` $$f^2$$ &lt;g&gt; &amp;",
    ],
    ids=["script", "html", "markdown"],
)
def test_chat_text_stays_text(open_tab, urls, markup):
    tab, text = open_tab(urls["en"]), f"The banner is {markup}"
    tab.say(text, "Thanks.", "What is the banner?")

    expect(tab.log.get_by_test_id("user").nth(2)).to_have_text(text)
    expect(tab.open_search()).to_contain_text(f"> {text}")
    expect(tab.answer).to_contain_text(text)
    expect(tab.log.locator(".md *")).to_have_count(0)
    assert tab.page.evaluate("window.ran") is None
    assert [url for url in tab.requests if "planted" in url] == []


@pytest.mark.parametrize(
    ("language", "said", "question", "shown", "not_shown"),
    [
        ("en", [], "What is my email address?", "earlier conversation: email", "10.0.0.5"),
        ("ru", [], "Какой у меня адрес почты?", "не встречается: почты", "10.0.0.5"),
        ("en", [], "Where is the stagign server?", "stagign → staging", "10.0.0.5"),
        ("ru", [], "Какой адрес у срвера?", "срвера → сервера", "10.0.0.5"),
        ("en", ["The gate code is 4417.", "No, the wifi is down.", "Thanks.", "Fine."], "Gate code?", "4417", "wifi"),
        ("en", ["The gate code is 4417.", "The game code is 9082.", "Thanks.", "Fine."], "Gate code?", "4417", "9082"),
        ("ru", ["Мой телефон — 555-0100.", "Спасибо."], "Какой у меня телефон?", "555-0100", "нет"),
        ("en", ["The locker code is 4417."], "What is the locker code?", "until they are summarised", "4417"),
    ],
    ids=["never said", "never said, ru", "typo", "typo, ru", "unrelated", "similar", "said, ru", "in view"],
)
def test_the_answer_relays_the_reply(open_tab, urls, language, said, question, shown, not_shown):
    tab = open_tab(urls[language])
    tab.say(*said, question)
    expect(tab.answer).to_contain_text(shown)
    expect(tab.answer).not_to_contain_text(not_shown)


def test_what_is_typed_right_after_enter_is_kept(open_tab, urls):
    tab = open_tab(urls["en"])
    tab.box.fill("")
    tab.page.keyboard.type("First.\nAnd a sec")
    expect(tab.log.get_by_text("Noted.", exact=True)).to_have_count(1 + 1)
    expect(tab.log.get_by_test_id("user").last).to_have_text("First.")
    expect(tab.box).to_have_value("And a sec")


def test_a_double_click_sends_once(open_tab, urls):
    tab = open_tab(urls["en"])
    tab.page.get_by_role("button", name="Send").dblclick()
    expect(tab.answer).to_contain_text("10.0.0.5")
    tab.say("Thanks.")  # Turns keep their order, so a second copy would be here by now.
    expect(tab.log.get_by_test_id("user")).to_have_count(2 + 2)


class Provider(BaseHTTPRequestHandler):
    """An OpenAI server. It holds its answer to "Slowly." until it is released, and refuses "Fail."."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.requests.append(request)
        last, status = request["messages"][-1], 200
        if "tools" not in request:
            message = {"content": "Servers and releases."}
        elif last["role"] == "tool":
            message = {"content": "It is " + re.search(r"\d+(\.\d+){3}", last["content"])[0]}
        elif last["content"].endswith("?"):
            function = {"name": "search_earlier_conversation", "arguments": '{"query": "staging"}'}
            message = {"tool_calls": [{"id": "call-1", "type": "function", "function": function}]}
        else:
            if last["content"] == "Slowly.":
                self.server.release.wait(120)
            message, status = {"content": f"Heard: {last['content']}"}, 400 if last["content"] == "Fail." else 200
        choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", **message}}
        reply = {"id": "1", "object": "chat.completion", "created": 1, "model": "named", "choices": [choice]}
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())


@pytest.fixture(scope="module")
def provider(environment):
    with ThreadingHTTPServer(("127.0.0.1", 0), Provider) as server:
        server.requests, server.release = [], threading.Event()
        threading.Thread(target=server.serve_forever, daemon=True).start()
        account = {"OPENAI_API_KEY": "unused", "OPENAI_BASE_URL": f"http://127.0.0.1:{server.server_port}"}
        with serving(environment | account, "openai-chat:named") as server.app_url:
            yield server
        server.release.set()
        server.shutdown()


def test_a_named_model_sees_the_detail_only_through_the_search(open_tab, provider):
    provider.requests.clear()
    tab = open_tab(provider.app_url)
    tab.send()
    expect(tab.answer).to_have_text("It is 10.0.0.5")

    assert {request["model"] for request in provider.requests} == {"named"}
    before_search, after_search = (json.dumps(request) for request in provider.requests if "tools" in request)
    assert "10.0.0.5" not in before_search
    assert "10.0.0.5" in after_search


def test_a_slow_reply_queues_its_own_tabs_messages_and_holds_up_no_other_tab(open_tab, provider):
    slow, other = open_tab(provider.app_url), open_tab(provider.app_url)
    for text in ("Slowly.", "Second.", "Third."):
        slow.box.fill(text)
        slow.submit()
    other.say("Hello.")
    expect(other.answer).to_have_text("Heard: Hello.")
    expect(slow.log).not_to_contain_text("Heard")

    provider.release.set()
    expect(slow.log).to_contain_text(re.compile("Heard: Slowly.*Heard: Second.*Heard: Third", re.DOTALL))
    expect(slow.log.get_by_test_id("user")).to_have_count(2 + 3)


def test_a_models_failure_is_told_in_the_chat_which_goes_on(open_tab, provider):
    tab = open_tab(provider.app_url)
    tab.say("Fail.")
    expect(tab.answer).to_contain_text("The model did not answer")
    expect(tab.page.get_by_text("Error", exact=True)).to_have_count(0)
    tab.say("Hello.")
    expect(tab.answer).to_have_text("Heard: Hello.")


def test_a_missing_key_is_named(environment):
    done = subprocess.run([*EXAMPLE, "openai-chat:named"], env=environment, capture_output=True, text=True, timeout=120)
    assert done.returncode == 2
    assert "OPENAI_API_KEY" in done.stderr
    assert "Traceback" not in done.stderr
