import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
os.environ["LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS"] = "True"

ROUTING = {"check", "guard", "models", "routes", "tracing"}

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def running_server():
    from loopback import Server

    server = Server()
    yield server
    server.close()


@pytest.fixture
def server(running_server):
    running_server.reset()
    return running_server


@pytest.fixture(params=["sync", "async"])
def ask(request):
    """`ask(runnable, value)` runs a test once through `invoke` and once through `ainvoke`."""
    import asyncio

    def run(runnable, value="What is the capital of Peru?", config=None, **kwargs):
        if request.param == "sync":
            return runnable.invoke(value, config, **kwargs)
        return asyncio.run(runnable.ainvoke(value, config, **kwargs))

    return run


@pytest.fixture(autouse=True)
def _routing_tests_load_no_model(request, monkeypatch):
    from uncertainty_guard.similarity.encoders.models import LocalModel

    def refuse(*_):
        pytest.fail("This test loads a neural model. Use word_guard, or mark it as slow.")

    folder = request.path.relative_to(Path(__file__).parent).parts[0]
    if folder in ROUTING and not request.node.get_closest_marker("slow"):
        monkeypatch.setattr(LocalModel, "shared", refuse)


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    if not (program := shutil.which("chromium")):
        # CI must never pass without these tests.
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)
