import os

import pytest
from hypothesis import settings

os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
os.environ["LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS"] = "True"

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
