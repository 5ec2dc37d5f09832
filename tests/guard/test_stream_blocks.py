"""A checked stream, added up and sent back as history through each provider's real client."""

import operator
import threading
from functools import reduce

import pytest
from helpers import ABSTENTION
from langchain_core.messages import HumanMessage
from loopback import Reply
from shop import ASKED, CHANGED, MAIN, REFUNDS, shop_guard

from uncertainty_guard import Verdict

CITED = {"type": "char_location", "cited_text": "Returns", "document_index": 0}
CITED |= {"document_title": "Policy", "start_char_index": 0, "end_char_index": 7}
LINK = {"type": "url_citation", "url": "https://example.com", "title": "Policy"}
LINK |= {"start_index": 0, "end_index": 7}


def halves(text):
    return text[:-9], text[-9:]


def claude(server, second, pause=(), calls=False):
    def text(words):
        deltas = [{"type": "text_delta", "text": half} for half in halves(words)]
        return {"type": "text", "text": ""}, [
            {"type": "citations_delta", "citation": CITED},
            *deltas,
        ]

    thought = [{"type": "thinking_delta", "thinking": "Hm."}]
    thought += [{"type": "signature_delta", "signature": "signed"}]
    blocks = [({"type": "thinking", "thinking": "", "signature": ""}, thought)]
    blocks += [text(MAIN), text(f" {second}")]
    if calls:
        use = {"type": "tool_use", "id": "toolu_1", "name": "pay", "input": {}}
        blocks.append((use, [{"type": "input_json_delta", "partial_json": '{"euros": 1}'}]))
    usage = {"input_tokens": 5, "output_tokens": 3}
    message = {"id": "msg_1", "type": "message", "role": "assistant", "content": [], "usage": usage}
    events = [{"type": "message_start", "message": {**message, "model": "claude-haiku-4-5"}}]
    for index, (block, deltas) in enumerate(blocks):
        events.append({"type": "content_block_start", "index": index, "content_block": block})
        events += [{"type": "content_block_delta", "index": index, "delta": d} for d in deltas]
        events.append({"type": "content_block_stop", "index": index})
    ending = {"stop_reason": "tool_use" if calls else "end_turn"}
    events += [{"type": "message_delta", "delta": ending, "usage": usage}, {"type": "message_stop"}]
    events[-4:-4] = pause
    thinking = {"type": "enabled", "budget_tokens": 1024}
    return server.claude(Reply(events=events), thinking=thinking)


def responses(server, second, pause=()):
    text = f"{MAIN} {second}"
    thought = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "signed"}
    said = {"type": "message", "id": "msg_1", "role": "assistant", "content": []}
    part = {"type": "output_text", "text": text, "annotations": [LINK]}
    done = {**said, "status": "completed", "content": [part]}
    whole = {"id": "resp_1", "object": "response", "created_at": 1, "model": "main", "output": []}
    whole |= {"parallel_tool_calls": True, "tool_choice": "auto", "tools": []}
    at = {"item_id": "msg_1", "output_index": 1, "content_index": 0}
    steps = [
        ("created", {"response": whole}),
        ("output_item.added", {"output_index": 0, "item": thought}),
        ("output_item.done", {"output_index": 0, "item": thought}),
        ("output_item.added", {"output_index": 1, "item": {**said, "status": "in_progress"}}),
        *(("output_text.delta", {**at, "delta": half}) for half in halves(text)),
        ("output_text.annotation.added", {**at, "annotation_index": 0, "annotation": LINK}),
        ("output_text.done", {**at, "text": text}),
        ("output_item.done", {"output_index": 1, "item": done}),
        ("completed", {"response": {**whole, "status": "completed", "output": [thought, done]}}),
    ]
    events = [{"type": f"response.{name}", **data} for name, data in steps]
    events[5:5] = pause
    return server.model(Reply(events=events), use_responses_api=True)


def gemini(server, second, pause=()):
    def event(part, **more):
        candidate = {"content": {"role": "model", "parts": [part]}, **more}
        return {"candidates": [candidate], "modelVersion": "gemini-3-pro"}

    events = [event({"text": "Hm.", "thought": True})]
    events += [event({"text": half}) for half in halves(f"{MAIN} {second}")]
    events.append(event({"text": "", "thoughtSignature": "c2lnbmVk"}, finishReason="STOP"))
    events[2:2] = pause
    return server.gemini(Reply(events=events), name="gemini-3-pro")


def total(chunks):
    return reduce(operator.add, chunks)


def sent_back(server, model, reply):
    list(model.stream([HumanMessage("Hello"), reply, HumanMessage("Thanks")]))
    body = server.requests[-1]
    return (body.get("messages") or body.get("input") or body["contents"])[1:-1]


@pytest.mark.parametrize("provider", [claude, responses, gemini])
@pytest.mark.parametrize("version", [None, "v1"])
def test_an_accepted_stream_is_the_history_that_the_bare_model_gives(server, provider, version):
    model = provider(server, REFUNDS, [seen := threading.Event()])
    model = model.model_copy(update={"output_version": version}) if version else model
    chunks = []
    for chunk in shop_guard(model, stream_draft="checked").stream(ASKED):
        chunks.append(chunk)
        if chunk.text:
            seen.set()
    whole, bare = total(chunks), total(model.stream(ASKED))
    assert Verdict.of(whole).action == "accept"
    assert next(chunk.text for chunk in chunks if chunk.text) == MAIN
    assert whole.content == bare.content
    history = sent_back(server, model, whole)
    assert history == sent_back(server, model, bare)
    assert "signed" in str(history) or "c2lnbmVk" in str(history)
    assert provider is gemini or "Policy" in str(history)


def test_claudes_call_comes_last_and_after_its_thinking(server):
    model = claude(server, REFUNDS, calls=True)
    guard = shop_guard(model, stream_draft="checked", check_if=lambda _: False)
    *early, last = guard.stream(ASKED)
    assert total(early).text == f"{MAIN} {REFUNDS}"
    assert "tool_use" not in str(early)
    whole = total([*early, last])
    assert [call["args"] for call in whole.tool_calls] == [{"euros": 1}]
    kinds = [block["type"] for block in sent_back(server, model, whole)[0]["content"]]
    assert kinds == ["thinking", "text", "text", "tool_use"]


@pytest.mark.parametrize("provider", [claude, responses, gemini])
def test_a_routed_stream_keeps_what_was_shown_in_its_history(server, provider):
    model = provider(server, CHANGED)
    whole = total(shop_guard(model, stream_draft="checked").stream(ASKED))
    assert whole.text == f"{MAIN}\n\n{ABSTENTION}"
    assert CHANGED not in str(whole.content)
    history = sent_back(server, model, whole)
    assert MAIN in str(history)
    assert "confident enough" in str(history)
    if provider is claude:
        assert history[0]["content"][0]["signature"] == "signed"
    if provider is responses:
        assert [item["id"] for item in history] == ["rs_1", "msg_1"]
