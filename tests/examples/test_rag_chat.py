import asyncio
import importlib
import json
import socket
import threading
from pathlib import Path

import pytest
from aiohttp import web
from langchain_core.messages import AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk
from loopback import KEY, error, in_turn
from playwright.sync_api import expect
from shop import CHANGED, MAIN, REFUNDS

from uncertainty_guard.testing import ScriptedChatModel

FOLDER = Path(__file__).parents[2] / "integrations/rag_chat"
HANDBOOK = (FOLDER / "handbook.md").read_text(encoding="utf-8").strip().split("\n\n")
RETURNS, _, _, WARRANTY, _ = HANDBOOK

expect.set_options(timeout=30_000)


@pytest.fixture
def app(monkeypatch):
    monkeypatch.syspath_prepend(FOLDER)
    return importlib.import_module("app")


@pytest.fixture
def chat_page(app, browser, caplog):
    """Serves a chat and opens it at a phone's size. Neither side may report an error."""
    loop, runners, trouble = asyncio.new_event_loop(), [], []
    page = browser.new_page(viewport={"width": 320, "height": 568})
    page.on("pageerror", lambda event: trouble.append(event))
    (thread := threading.Thread(target=loop.run_forever)).start()

    async def serve(chat):
        runners.append(runner := web.AppRunner(app.application(chat), handler_cancellation=True))
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        return f"http://127.0.0.1:{runner.addresses[0][1]}"

    def open_chat(model, passages=HANDBOOK, reader="words", **settings):
        chat = app.Chat(model, passages, reader=reader, **settings)
        chat.guard.warmup(english_only=True)
        page.goto(asyncio.run_coroutine_threadsafe(serve(chat), loop).result())
        return page

    yield open_chat
    page.close()
    for runner in runners:
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
    loop.close()
    assert trouble + [one for one in caplog.records if one.name.startswith("aiohttp")] == []


@pytest.fixture
def pausing():
    """A model that waits after its first sentence, and the event that lets it go on."""
    go_on = threading.Event()

    class Pausing(ScriptedChatModel):
        def _stream(self, *_, **__):
            yield ChatGenerationChunk(message=AIMessageChunk(content=f"{MAIN} Refunds"))
            go_on.wait(60)
            yield ChatGenerationChunk(message=AIMessageChunk(content=CHANGED[7:]))

    yield Pausing("unused"), go_on
    go_on.set()


def send(page, question):
    page.get_by_label("Your question").fill(question)
    page.keyboard.press("Enter")


def ask(page, question):
    """The finished turn."""
    send(page, question)
    expect(page.locator("#ask")).to_be_enabled()
    return page.locator("section").last


def test_the_page_streams_what_passed_and_quotes_each_source(chat_page, pausing):
    (model, go_on), asked = pausing, "Can I return <b>unworn</b> items?"
    page = chat_page(model, [f"<i>Returns</i>. {MAIN}", REFUNDS])
    send(page, asked)
    expect(page.locator(".reply")).to_have_text(MAIN)
    go_on.set()
    expect(page.locator(".doubtful mark").first).to_have_text(REFUNDS)
    expect(page.locator(".sound blockquote").first).to_have_text(f"<i>Returns</i>. {MAIN}")
    expect(page.locator(".reason")).not_to_be_empty()
    expect(page.locator(".reply")).to_have_text(MAIN)
    expect(page.locator(".question")).to_have_text(asked)


def test_a_follow_up_is_answered_with_the_earlier_turns_and_their_passages(chat_page):
    model = ScriptedChatModel(MAIN)
    page = chat_page(model)
    ask(page, "Can I return my boots?")
    page.reload()
    expect(page.locator(".sound mark").first).to_have_text(MAIN)
    ask(page, "How long do I have?")
    system, *turns = (one.text for one in model.calls[-1].messages)
    assert turns == ["Can I return my boots?", MAIN, "How long do I have?"]
    assert RETURNS in system
    assert set(page.locator("blockquote").all_text_contents()) <= set(HANDBOOK)
    page.get_by_text("New chat").click()
    ask(page, "When is the shop open?")
    assert len(model.calls[-1].messages) == 2
    assert page.locator("section").count() == 1


def test_the_judge_reads_the_conversation_and_its_citation_is_quoted(chat_page, server):
    def rule(body):
        lines = list(map(json.loads, body["messages"][-1]["content"].splitlines()))
        source = next(one["source"] for one in lines if one.get("text") == RETURNS)
        is_wrong = "two years" in lines[-2]["text"]
        return f"1 contradicted 95 {source} needed" if is_wrong else f"1 supported 2 {source}"

    model = ScriptedChatModel(["Yes, if they are unworn.", "You have two years."])
    page = chat_page(model, judge=server.model(rule, rule))
    first = ask(page, "Can I return my boots?")
    expect(first.locator(".sound")).to_contain_text("Passed by the judge: Yes, if they are unworn.")
    second = ask(page, "How long do I have?")
    expect(second.locator(".reply")).not_to_contain_text("two years")
    expect(second.locator(".doubtful blockquote")).to_have_text(RETURNS)
    assert "Can I return my boots?" in json.dumps(server.asked()[-1])


def test_a_judge_that_fails_is_named_on_the_page(chat_page, server):
    page = chat_page(ScriptedChatModel(MAIN), judge=server.model(error(401), error(401)))
    turn = ask(page, "Can I return unworn items?")
    expect(turn.locator(".sound")).to_contain_text("Passed by the local reader")
    expect(turn.locator(".note").first).to_contain_text("401")


def test_the_newest_turn_is_in_view_and_nothing_widens_the_page(chat_page):
    page = chat_page(ScriptedChatModel(MAIN))
    send(page, "   ")
    assert page.locator("section").count() == 0
    for _ in range(3):
        turn = ask(page, f"Can I return https://example.com/{'boots' * 40}?")
        expect(turn.locator("blockquote").last).to_be_in_viewport(ratio=0.9)
    expect(page.locator("#ask")).to_be_in_viewport(ratio=1)
    for name in ("html", "main"):
        assert page.eval_on_selector(name, "(one) => one.scrollWidth <= one.clientWidth")


def test_every_failure_is_shown_and_can_be_tried_again(chat_page, server):
    page = chat_page(server.model(in_turn(error(401, f"Bad key {KEY}"), MAIN)))
    alert, again = page.get_by_role("alert"), page.get_by_text("Try again")
    ask(page, asked := "Can I return unworn items?")
    expect(alert).to_contain_text("check the key")
    assert KEY not in page.content()
    for said, fault in {
        "at least 1 character": lambda route: route.continue_(post_data='{"question": " "}'),
        "cannot be reached": lambda route: route.abort(),
        "cut off": lambda route: route.fulfill(body='{"text": "Unworn"}\n'),
    }.items():
        page.route("**/ask", fault, times=1)
        again.click()
        expect(alert).to_contain_text(said)
        expect(page.locator(".waiting")).to_have_count(0)
    again.click()
    expect(page.locator(".reply")).to_have_text(MAIN)
    expect(page.locator(".question")).to_have_text(asked)
    expect(alert).to_have_count(0)


def test_a_reload_in_mid_reply_is_no_error(chat_page, pausing):
    model, go_on = pausing
    page = chat_page(model)
    send(page, "Can I return unworn items?")
    expect(page.locator(".reply")).to_have_text(MAIN)
    page.reload()
    go_on.set()
    expect(ask(page, "Can I return unworn items?").locator(".sound")).to_contain_text(MAIN)


@pytest.mark.parametrize(
    ("content", "said"), [(None, "No such file"), (b" \n", "no passage"), (b"\xff\xfe", "UTF-8")]
)
def test_bad_passages_are_named(app, tmp_path, capsys, content, said):
    path = tmp_path / "passages.md"
    if content:
        path.write_bytes(content)
    with pytest.raises(SystemExit):
        app.main(["--passages", str(path)])
    assert said in capsys.readouterr().err


def test_a_port_in_use_is_named_before_any_model_loads(app, capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(SystemExit):
        app.main(["--port", str(taken.getsockname()[1])])
    assert "cannot listen on port" in capsys.readouterr().err


@pytest.mark.slow
def test_the_default_reader_with_the_handbook(chat_page):
    turns = [
        ("Can I return my boots?", "You can return unworn items within 30 days of delivery.", True),
        ("Who pays for that?", "The shop pays for return shipping.", False),
        ("How long is the warranty?", "The warranty on boots lasts two years.", True),
        ("Does it cover soles?", "Yes, the warranty covers worn soles.", False),
    ]
    page = chat_page(ScriptedChatModel([reply for _, reply, _ in turns]), reader=None)
    for question, reply, is_right in turns:
        turn = ask(page, question)
        assert (turn.locator(".reply").inner_text() == reply) == is_right
        quoted = turn.locator(".sound blockquote" if is_right else ".doubtful blockquote")
        assert quoted.first.text_content() in (RETURNS, WARRANTY)
