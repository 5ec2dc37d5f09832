"""What a litellm model's provider gets of the user's own messages."""

import pytest
from helpers import QUESTION
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage

from uncertainty_guard.models.litellm.model import LiteLLMModel

ASKED = {"type": "text", "text": QUESTION}
CITED = {"enabled": True}
MARK = {"type": "ephemeral"}
SOURCE = {"type": "text", "media_type": "text/plain", "data": "The sign says Lima."}
DOCUMENT = {"type": "document", "source": SOURCE, "title": "Atlas", "citations": CITED}
LOOKUP = {"name": "lookup", "args": {}, "id": "c1"}


def sent(server, messages, name="claude-haiku-4-5", provider="anthropic"):
    LiteLLMModel.from_params(server.peer("Lima", name=name, provider=provider)).invoke(messages)
    return server.requests[-1]["messages"]


@pytest.mark.parametrize(
    "block",
    [
        DOCUMENT,
        {"type": "text-plain", "text": SOURCE["data"], "title": "Atlas", "citations": CITED},
        {
            "type": "text-plain",
            "text": SOURCE["data"],
            "title": "Atlas",
            "extras": {"citations": CITED},
        },
    ],
)
def test_claude_is_asked_to_cite_a_document(server, block):
    prompt = [HumanMessage([{**block, "cache_control": MARK}, ASKED])]
    assert sent(server, prompt)[0]["content"] == [{**DOCUMENT, "cache_control": MARK}, ASKED]


def test_another_provider_gets_that_document_as_text(server):
    (message,) = sent(server, [HumanMessage([DOCUMENT, ASKED])], "gpt-5", "openai")
    assert message["content"][0] == {"type": "text", "text": "Atlas\nThe sign says Lima."}


def conversation(**marks):
    marked = [{"type": "text", "text": "Words.", **marks}]
    before = [HumanMessage(marked), AIMessage(marked), HumanMessage("Look.")]
    return [*before, AIMessage("", tool_calls=[LOOKUP]), ToolMessage(marked, tool_call_id="c1")]


@pytest.mark.parametrize("in_extras", [False, True])
def test_openais_marks_stay(server, in_extras):
    marks = {"prompt_cache_breakpoint": {"mode": "explicit"}}
    prompt = conversation(**{"extras": marks} if in_extras else marks)
    found = sent(server, [SystemMessage(prompt[0].content), *prompt], "gpt-5.6", "openai")
    assert [n for n, one in enumerate(found) if "breakpoint" in str(one)] == [0, 1, 2, 5]


def test_claudes_marks_stay(server):
    found = sent(server, conversation(cache_control=MARK))
    assert [n for n, one in enumerate(found) if "cache_control" in str(one)] == [0, 1, 4]


def test_marks_stay_on_blocks_in_claudes_and_bedrocks_own_forms(server):
    use = {"type": "tool_use", "id": "c1", "name": "lookup", "input": {}, "cache_control": MARK}
    result = {"type": "tool_result", "tool_use_id": "c1", "content": "Open.", "cache_control": MARK}
    point = {"cachePoint": {"type": "default"}}
    found = sent(server, [HumanMessage([ASKED, point]), AIMessage([use]), HumanMessage([result])])
    assert [one["content"][-1].get("cache_control") for one in found] == [MARK] * 3
