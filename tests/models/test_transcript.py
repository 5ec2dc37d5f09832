"""Every provider's form of a document, a call and a result becomes the same plain data."""

import base64
import copy
import io
import json

import pypdf
import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage, convert_to_messages
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

from uncertainty_guard.models.messages import last_user_text
from uncertainty_guard.models.portable import portable_messages
from uncertainty_guard.models.transcript import tool_entries, transcript

FACT = "Refunds take 5 days."
ASKED = {"type": "text", "text": "How long?"}
TEXT = [{"type": "text", "text": FACT}]
URL = "https://shop.example/terms"


def b64(data):
    return base64.b64encode(data).decode()


def names(**fields):
    return DictionaryObject(
        {
            NameObject(f"/{key}"): NameObject(f"/{value}") if isinstance(value, str) else value
            for key, value in fields.items()
        }
    )


def pdf_of(*pages, password=None):
    """A page without text is a picture."""
    writer = pypdf.PdfWriter()
    for text in pages:
        page, stream = writer.add_blank_page(300, 300), DecodedStreamObject()
        picture = b"q\nBI\n/W 1 /H 1 /CS /G /BPC 8\nID x\nEI\nQ\n"
        stream.set_data(f"BT /F1 12 Tf 20 200 Td ({text}) Tj ET".encode() if text else picture)
        font = names(Type="Font", Subtype="Type1", BaseFont="Helvetica")
        page[NameObject("/Resources")] = names(Font=names(F1=font))
        page.replace_contents(stream)
    if password:
        writer.encrypt(password)
    writer.write(file := io.BytesIO())
    return file.getvalue()


def as_file(data, mime_type="application/pdf"):
    return {"type": "file", "base64": b64(data), "mime_type": mime_type}


def attachments(block):
    (entry,) = transcript([HumanMessage([ASKED, block])])
    assert entry["content"] == "How long?"
    return entry["attachments"]


PDF, PLAIN = pdf_of(FACT), FACT.encode()
PDF_URL = f"data:application/pdf;base64,{b64(PDF)}"
READABLE = [
    ("T", {"type": "document", "title": "T", "source": {"type": "text", "data": FACT}}),
    ("", {"type": "document", "source": {"type": "content", "content": TEXT}}),
    ("", {"type": "document", "source": {"type": "base64", "data": b64(PDF)}}),
    (f"T ({URL})", {"type": "search_result", "title": "T", "source": URL, "content": TEXT}),
    ("a.pdf", {"type": "file", "file": {"filename": "a.pdf", "file_data": PDF_URL}}),
    ("a.pdf", {"type": "input_file", "filename": "a.pdf", "file_data": PDF_URL}),
    ("T", {"document": {"format": "txt", "name": "T", "source": {"bytes": PLAIN}}}),
    ("T", {"document": {"format": "md", "name": "T", "source": {"text": FACT}}}),
    ("T", {"document": {"format": "txt", "name": "T", "source": {"content": [{"text": FACT}]}}}),
    ("", {"type": "document", "document": {"format": "pdf", "source": {"bytes": PDF}}}),
    ("T", {"searchResult": {"title": "T", "content": [{"text": FACT}]}}),
    ("", {"type": "media", "mime_type": "text/plain", "data": b64(PLAIN)}),
    ("", {"type": "media", "mime_type": "application/pdf", "data": PDF}),
    ("", {"inline_data": {"mime_type": "text/plain", "data": PLAIN}}),
    ("db://1", {"type": "resource", "resource": {"uri": "db://1", "text": FACT}}),
    ("db://1", {"type": "resource", "resource": {"uri": "db://1", "blob": b64(PLAIN)}}),
    ("T", {"type": "text-plain", "title": "T", "text": FACT, "mime_type": "text/plain"}),
    ("", {"type": "file", "source_type": "text", "text": FACT}),
    ("a.pdf", {**as_file(PDF), "extras": {"filename": "a.pdf"}}),
    ("", {"type": "non_standard", "value": as_file(PLAIN, "application/json")}),
]


@pytest.mark.parametrize(("label", "block"), READABLE)
def test_a_document_is_an_attachment_of_its_own_and_reaches_a_peer(label, block):
    before = copy.deepcopy(block)
    assert attachments(block) == [{"label": label, "text": FACT}]
    (result,) = transcript([ToolMessage([block, block], tool_call_id="1")])
    assert result["attachments"] == [{"label": label, "text": FACT}] * 2
    sent = json.dumps(portable_messages([HumanMessage([ASKED, block])])[0].content)
    assert FACT in sent or PDF_URL in sent
    assert block == before


@pytest.mark.parametrize(
    ("cause", "block"),
    [
        ("an image", {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}),
        ("an image", {"image": {"format": "png", "source": {"bytes": b"abc"}}}),
        ("a video", {"type": "media", "mime_type": "video/mp4", "file_uri": "gs://a/b"}),
        ("audio", {"type": "input_audio", "input_audio": {"data": "AAAA", "format": "wav"}}),
        ("only points", {"type": "document", "source": {"type": "url", "url": URL}}),
        ("only points", {"type": "file", "file": {"file_id": "file-1"}}),
        ("UTF-8", as_file("Łódź".encode("cp1250"), "text/plain")),
        ("UTF-8", as_file(b"PK\3\4\0\0", "application/zip")),
        ("base64", {"type": "file", "base64": "%%%", "mime_type": "text/plain"}),
        ("encrypted", as_file(pdf_of(FACT, password="secret"))),
        ("scanned", as_file(pdf_of(None))),
        ("damaged", as_file(PDF[:100])),
        ("unknown", {"type": "hologram", "of": "my secret"}),
    ],
)
def test_what_cannot_be_read_gives_a_cause(cause, block):
    (found,) = attachments(block)
    assert set(found) == {"label", "unread", "digest"}
    assert cause in found["unread"]
    assert "AAAA" not in found["label"]


def test_a_pdf_that_is_read_in_part_says_so(monkeypatch):
    read, unread = attachments(as_file(pdf_of(FACT, None)))
    assert (read["text"], unread["unread"]) == (FACT, "it is a PDF with scanned pages")
    monkeypatch.setattr("uncertainty_guard.models.attachments.MAX_PDF_PAGES", 2)
    read, unread = attachments(as_file(pdf_of("One", "Two", "Three")))
    assert read["text"] == "One\n\nTwo"
    assert "too long" in unread["unread"]


def test_media_of_bedrock_and_gemini_reach_a_peer():
    bedrock = {"image": {"format": "png", "source": {"bytes": b"abc"}}}
    gemini = {"type": "media", "mime_type": "image/png", "data": b"abc"}
    (sent,) = portable_messages([HumanMessage([bedrock, gemini])])
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,YWJj"}}
    assert sent.content == [image, image]


def test_results_are_paired_by_id_and_keep_their_status():
    calls = [{"id": name[0], "name": name, "args": {"n": 1}} for name in ("pay", "look")]
    messages = [
        *convert_to_messages([{"role": "developer", "content": "Be brief."}]),
        AIMessage("On it.", tool_calls=calls),
        ToolMessage(["5 days", {"text": "30 stores"}, {"json": {"a": 1}}], tool_call_id="l"),
        ToolMessage("Card expired", tool_call_id="p", status="error"),
    ]
    assert transcript(messages) == (
        {"role": "developer", "content": "Be brief."},
        {"role": "assistant", "content": "On it.", "calls": calls},
        {
            "role": "tool",
            "content": '5 days\n\n30 stores\n\n{"a": 1}',
            "call_id": "l",
            "name": "look",
        },
        {"role": "tool", "content": "Card expired", "call_id": "p", "name": "pay", "failed": True},
    )


@pytest.mark.parametrize(
    ("call", "result"),
    [
        (
            {"type": "tool_use", "id": "1", "name": "pay", "input": {"n": 1}},
            {"type": "tool_result", "tool_use_id": "1", "content": "No", "is_error": True},
        ),
        (
            {"toolUse": {"toolUseId": "1", "name": "pay", "input": {"n": 1}}},
            {"toolResult": {"toolUseId": "1", "content": [{"text": "No"}], "status": "error"}},
        ),
        (
            {"type": "function_call", "call_id": "1", "name": "pay", "arguments": '{"n": 1}'},
            {"type": "function_call_output", "call_id": "1", "output": "No", "isError": True},
        ),
    ],
)
def test_a_result_in_the_users_role_is_not_the_users(call, result):
    messages = [HumanMessage("Pay it."), AIMessage([call]), HumanMessage([result])]
    assert transcript(messages)[1:] == (
        {
            "role": "assistant",
            "content": "",
            "calls": [{"id": "1", "name": "pay", "args": {"n": 1}}],
        },
        {"role": "tool", "content": "No", "call_id": "1", "name": "pay", "failed": True},
    )
    assert last_user_text(messages) == "Pay it."
    assert last_user_text([*messages[:2], HumanMessage([result, ASKED])]) == "How long?"
    _, asked, answered = portable_messages(messages)
    assert (answered.tool_call_id, answered.content) == (asked.tool_calls[0]["id"], "No")


def test_a_whole_mcp_result_keeps_its_flag():
    said = [json.dumps({"content": [], "isError": flag}) for flag in (True, False)]
    entries = transcript([ToolMessage(text, tool_call_id="1") for text in said])
    assert [entry.get("failed") for entry in entries] == [True, None]


def test_arguments_that_no_log_could_hold_become_plain():
    message = AIMessage(
        "",
        tool_calls=[{"id": "1", "name": "f", "args": {"x": float("nan"), "y": b"a"}}],
        invalid_tool_calls=[{"id": "2", "name": "g", "args": "{oops"}],
    )
    (entry,) = json.loads(json.dumps(transcript([message]), allow_nan=False))
    assert [call["args"] for call in entry["calls"]] == [
        {"x": "NaN", "y": "b'a'"},
        {"unparsed": "{oops"},
    ]


def server_use(name):
    return {"type": "server_tool_use", "id": "1", "name": name, "input": {"query": "refunds"}}


def server_result(name, content, **more):
    return {"type": f"{name}_tool_result", "tool_use_id": "1", "content": content, **more}


PAGE = {"type": "web_search_result", "url": URL, "title": "T", "encrypted_content": "xyz"}
FOUND = {"file_id": "f1", "filename": "a.md", "score": 0.9, "text": FACT}
FETCHED = {"type": "web_fetch_result", "url": URL, "content": READABLE[0][1]}
QUOTE = {"type": "web_search_result_location", "url": URL, "cited_text": FACT}
CITING = {"type": "text", "text": "", "citations": [QUOTE]}
FROM_THE_WEB = {"attachments": [{"label": f"T ({URL})", "text": FACT}]}
MCP = {"type": "mcp_call", "id": "1", "name": "pay", "arguments": "{}"}


@pytest.mark.parametrize("as_standard", [False, True])
@pytest.mark.parametrize(
    ("provider", "blocks", "expected"),
    [
        (
            "openai",
            [{"type": "file_search_call", "id": "1", "queries": ["q"], "results": [FOUND]}],
            {"name": "file_search", "attachments": [{"label": "a.md (f1)", "text": FACT}]},
        ),
        ("openai", [{**MCP, "output": FACT}], {"name": "pay", "content": FACT}),
        ("openai", [{**MCP, "error": "No"}], {"name": "pay", "content": "No", "failed": True}),
        (
            "anthropic",
            [server_use("web_search"), server_result("web_search", [PAGE]), CITING],
            {"name": "web_search", **FROM_THE_WEB},
        ),
        (
            "anthropic",
            [server_use("web_fetch"), server_result("web_fetch", FETCHED)],
            {"name": "web_fetch", **FROM_THE_WEB},
        ),
        (
            "anthropic",
            [
                {**server_use("pay"), "type": "mcp_tool_use"},
                server_result("mcp", TEXT, is_error=True),
            ],
            {"name": "pay", "content": FACT, "failed": True},
        ),
    ],
)
def test_the_providers_own_tools_are_calls_and_results(provider, blocks, expected, as_standard):
    said = {"type": "text", "text": "Five days."}
    reply = AIMessage([*blocks, said], response_metadata={"model_provider": provider})
    if as_standard:
        reply = AIMessage(reply.content_blocks)
    asked, result = tool_entries(reply)
    assert (asked["content"], [call["name"] for call in asked["calls"]]) == ("", [expected["name"]])
    assert result == {"role": "tool", "content": "", "call_id": "1", **expected}
    assert transcript([reply]) == (asked, result, {"role": "assistant", "content": "Five days."})


def test_a_page_that_the_reply_does_not_quote_is_unread():
    _, result = tool_entries(AIMessage([server_use("s"), server_result("web_search", [PAGE])]))
    assert result["attachments"][0]["unread"] == "the provider encrypted it"


def test_a_call_that_the_caller_must_run_is_no_source():
    call = {"type": "tool_use", "id": "1", "name": "pay", "input": {}}
    assert tool_entries(AIMessage([ASKED, call])) == ()
