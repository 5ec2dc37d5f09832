"""Canaries for the private names of other libraries. Run them before raising a cap."""

import json
from importlib import import_module
from pathlib import Path

import litellm
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain.chat_models import init_chat_model
from langchain_core.runnables import RunnableLambda
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph

from uncertainty_guard.guard.clearance import EDITS_KEY, SCRATCHPAD_KEY
from uncertainty_guard.models.litellm.loop import CLIENT_CACHE, HIDDEN_PARAMS, INTERNAL_CONTEXT
from uncertainty_guard.models.prices import PRICE_FILE
from uncertainty_guard.models.quirks import SDK_HTTP_CLIENT
from uncertainty_guard.models.wrappers import CHOOSE_MODEL, CONFIGURABLE_MODEL
from uncertainty_guard.routes.checkpoint import CHECKPOINTER_KEY
from uncertainty_guard.tracing.callbacks import STREAM_HANDLER_MARK


def test_litellm():
    assert isinstance(getattr(litellm.ModelResponse(), HIDDEN_PARAMS), dict)
    assert import_module(INTERNAL_CONTEXT).is_internal_call.get() is False
    clients = getattr(litellm, CLIENT_CACHE)
    assert isinstance(clients.cache_dict, dict)
    assert clients.update_cache_key_with_event_loop("key").startswith("key")
    assert "gpt-4o" in json.loads(Path(litellm.__file__).with_name(PRICE_FILE).read_bytes())


def test_the_sdks_http_clients(server):
    claude = getattr(server.claude("Lima"), SDK_HTTP_CLIENT)
    for sdk in (server.model("Lima").root_client, claude):
        assert callable(getattr(sdk, SDK_HTTP_CLIENT).send)


def test_a_configurable_model():
    model = init_chat_model("openai:gpt-4o", api_key="-", configurable_fields=["model"])
    assert type(model).__name__ == CONFIGURABLE_MODEL
    assert getattr(model, CHOOSE_MODEL)({"configurable": {"model": "openai:o3"}}).model_name == "o3"


async def test_every_kind_of_stream_has_its_mark_and_a_graph_its_keys():
    seen = []

    def note(_, config):
        seen.append(config)
        return {"messages": []}

    graph = StateGraph(MessagesState).add_node("note", note).add_edge(START, "note")
    thread = {"configurable": {"thread_id": "1"}}
    list(graph.compile(InMemorySaver()).stream({"messages": []}, thread, stream_mode="messages"))
    _ = [event async for event in RunnableLambda(note).astream_events("")]
    for config in seen:
        assert any(hasattr(one, STREAM_HANDLER_MARK) for one in config["callbacks"].handlers)
    assert seen[0]["configurable"][CHECKPOINTER_KEY]
    assert seen[0]["configurable"][SCRATCHPAD_KEY].resume == []


def test_where_a_reviewers_edits_are_kept():
    assert EDITS_KEY in HumanInTheLoopMiddleware.state_schema.__annotations__
