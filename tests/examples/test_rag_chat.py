import asyncio
import runpy
import threading
from pathlib import Path

import pytest
from aiohttp import web
from langchain_core.messages import AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk
from playwright.sync_api import expect
from shop import CHANGED, MAIN, REFUNDS

from uncertainty_guard.testing import ScriptedChatModel

pytestmark = pytest.mark.slow

APP = Path(__file__).parents[2] / "integrations/rag_chat/app.py"


@pytest.fixture
def served():
    """The page's address, and an event that lets the model finish its reply."""
    go_on, app, loop = threading.Event(), runpy.run_path(str(APP)), asyncio.new_event_loop()

    class Pausing(ScriptedChatModel):
        def _stream(self, *_, **__):
            yield ChatGenerationChunk(message=AIMessageChunk(content=f"{MAIN} Refunds"))
            go_on.wait(60)
            yield ChatGenerationChunk(message=AIMessageChunk(content=CHANGED[7:]))

    async def start():
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()

    runner = web.AppRunner(app["application"](app["Chat"](Pausing("unused"), [MAIN, REFUNDS])))
    (thread := threading.Thread(target=loop.run_forever)).start()
    asyncio.run_coroutine_threadsafe(start(), loop).result()
    yield f"http://127.0.0.1:{runner.addresses[0][1]}", go_on
    go_on.set()
    asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
    loop.close()


def test_the_page_streams_what_passed_and_shows_each_source(browser, served):
    (url, go_on), page = served, browser.new_page()
    page.goto(url)
    page.get_by_label("Your question").fill(asked := "Can I return <b>unworn</b> items?")
    page.keyboard.press("Enter")
    expect(page.locator(".reply")).to_have_text(MAIN, timeout=30_000)
    go_on.set()
    expect(page.locator(".doubtful .source")).to_contain_text(REFUNDS, timeout=30_000)
    expect(page.locator(".sound .source")).to_contain_text(MAIN)
    expect(page.locator(".reason")).to_contain_text("another number")
    expect(page.locator(".reply")).not_to_contain_text("19")
    expect(page.locator("h2")).to_have_text(asked)
    page.close()
