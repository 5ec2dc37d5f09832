"""Who reads a draft in each set-up, and how many calls that takes."""

import pytest
from helpers import ABSTENTION, codes, paying, payments, read_log, word_guard, word_middleware
from langchain.agents import create_agent
from langchain.agents.structured_output import ToolStrategy
from langchain_core.documents import Document
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.tools import tool
from pydantic import BaseModel
from rulings import doubting, judge, read_request, ruling

from uncertainty_guard import (
    AbstentionError,
    Escalate,
    Revise,
    Trim,
    UncertaintyGuard,
    UncertaintyLog,
    Verdict,
)
from uncertainty_guard.cli import main
from uncertainty_guard.evaluation.logs.recorded import parse_line
from uncertainty_guard.evaluation.logs.score_row import score_row
from uncertainty_guard.similarity.encoders.models import LocalModel
from uncertainty_guard.testing import ScriptedChatModel as Model
from uncertainty_guard.testing import tool_call

POLICY = "Refunds take 5 days. The customer pays for return shipping."
ASKED = [("system", POLICY), ("user", "How do returns work?")]
REWORDED = "Expect your money back within a working week. Postage is on you."
WRONG = "Expect your money back within a working week. Postage is free."
FREE = {"free": "contradicted 95 S1"}


@pytest.fixture(autouse=True)
def _no_local_model(monkeypatch):
    monkeypatch.setattr(LocalModel, "shared", lambda *_: pytest.fail("A local model was loaded."))


@pytest.mark.parametrize(("draft", "action"), [(REWORDED, "accept"), (WRONG, "abstain")])
@pytest.mark.parametrize("has_tools", [False, True])
def test_a_peer_rules_in_one_call_and_nobody_answers_again(ask, server, draft, action, has_tools):
    guard = UncertaintyGuard(server.model(draft), peers=[server.peer(ruling(**FREE))], context=True)
    verdict = Verdict.of(ask(guard.bind_tools([payments()[0]]) if has_tools else guard, ASKED))
    assert (verdict.action, verdict.status, verdict.method) == (action, "scored", "claim_tu")
    assert (verdict.cost["calls"], codes(verdict)) == (2, [])
    assert "tools" not in server.requests[-1]
    assert [claim.sources for claim in verdict.claims] == [["message 1"]] * 2


def test_without_peers_the_model_judges_in_a_fresh_conversation(server):
    def reply(body):
        return ruling(**FREE)(body) if "rule_on" in body["messages"][-1]["content"] else WRONG

    model = server.model(reply, seed=7, stop=["\n"]).bind_tools([payments()[0]])
    verdict = Verdict.of(UncertaintyGuard(model, context=True, explain=True).invoke(ASKED))
    draft, ruled = server.requests
    assert (verdict.action, ruled["temperature"], ruled["seed"]) == ("abstain", 0, 7)
    assert {"tools", "stop"} & draft.keys() - ruled.keys() == {"tools", "stop"}
    assert "The customer pays" in verdict.claims[1].evidence
    assert verdict.claims[1].reason == "The judge found that a source says otherwise."


@pytest.mark.parametrize("provider", ["claude", "gemini"])
def test_other_providers_judge(server, provider):
    peer = getattr(server, provider)("1 supported 1 S1\n2 contradicted 90 S1")
    verdict = Verdict.of(UncertaintyGuard(Model(WRONG), peers=[peer], context=True).invoke(ASKED))
    assert (verdict.status, [one.score for one in verdict.claims]) == ("scored", [0.01, 0.9])


@pytest.mark.parametrize(
    ("settings", "calls", "source"),
    [
        ({"samples": 0}, 1, "context"),
        ({"judge": None, "peers": [Model(POLICY)]}, 5, "context"),
        ({"judge": judge(), "peers": [Model(POLICY)]}, 2, "judge"),
        ({"judge": doubting()}, 1, "judge"),
        ({"peers": [judge()], "samples": 3}, 5, "judge"),
        ({"peers": [judge()], "peer_samples": 1}, 3, "judge"),
        ({"peers": [judge()], "adaptive": "waves"}, 1, "context"),
    ],
)
def test_each_set_up_makes_its_calls(settings, calls, source):
    verdict = Verdict.of(word_guard(Model(POLICY), context=True, **settings).invoke(ASKED))
    assert (verdict.action, verdict.cost["calls"]) == ("accept", calls)
    assert {claim.source for claim in verdict.claims} == {source}


def test_waves_ask_the_judge_when_the_local_reader_is_not_sure():
    guard = word_guard(Model(REWORDED), peers=[judge()], context=True, adaptive="waves")
    verdict = Verdict.of(guard.invoke(ASKED))
    assert (verdict.action, verdict.cost["calls"]) == ("accept", 2)


@pytest.mark.parametrize(
    ("doubters", "peers", "action", "score"),
    [(1, 3, "accept", 0.33), (2, 3, "abstain", 0.64), (1, 2, "abstain", 0.51)],
)
def test_several_peers_rule_apart(doubters, peers, action, score):
    panel = [judge(name=f"peer{n}", **(FREE if n < doubters else {})) for n in range(peers)]
    verdict = Verdict.of(word_guard(Model(WRONG), peers=panel, context=True).invoke(ASKED))
    assert (verdict.action, verdict.cost["calls"]) == (action, 1 + peers)
    assert verdict.score == pytest.approx(score)
    assert (len(verdict.claims[1].judges), verdict.claims[1].disagreement) == (peers, 0.93)


def test_a_function_may_be_async_and_sees_the_case(ask):
    async def my_judge(case, claims):
        seen.append((case.question, case.draft.text, claims))
        return [0.1, 0.8]

    seen = []
    verdict = Verdict.of(ask(UncertaintyGuard(Model(WRONG), judge=my_judge, context=True), ASKED))
    assert (verdict.action, verdict.score) == ("abstain", 0.8)
    assert seen == [("How do returns work?", WRONG, [WRONG[:45], "Postage is free."])]


@pytest.mark.parametrize(("draft", "action"), [(REWORDED, "accept"), (WRONG, "abstain")])
def test_the_reader_may_be_a_function(draft, action):
    guard = UncertaintyGuard(Model(draft), reader=doubting("free"), context=True, samples=0)
    verdict = Verdict.of(guard.invoke(ASKED))
    assert (verdict.action, verdict.status, verdict.claims[0].source) == (
        action,
        "scored",
        "context",
    )


@pytest.mark.parametrize(("theirs", "paid_out"), [(49, [49]), (94, [])])
def test_an_agent_compares_its_calls_and_has_its_text_judged(theirs, paid_out):
    pay, paid = payments()
    peer = paying(theirs, name="peer").model_copy(update={"rulings": [ruling("done 2 S2")]})
    agent = create_agent(
        paying(49), [pay], middleware=[word_middleware(peers=[peer], context=True)]
    )
    verdicts = agent.invoke({"messages": [("user", "Pay 49 euros.")]})["uncertainty_verdicts"]
    assert paid == paid_out
    assert [one["cost"]["calls"] for one in verdicts] == [5, 2][: 1 + len(paid)]


@pytest.mark.parametrize(("draft", "delivered"), [(REWORDED, REWORDED), (WRONG, ABSTENTION)])
def test_an_agent_with_a_retriever_tool(server, draft, delivered):
    @tool
    def search(query: str) -> str:
        """Search the handbook."""
        return POLICY

    def steps(messages):
        return draft if messages[-1].type == "tool" else tool_call("search", query="returns")

    def peer_reply(body):
        if "rule_on" in str(body["messages"][-1]["content"]):
            return ruling("supported 2 S2", free="contradicted 95 S2")(body)
        return call("search", query="returns")

    from loopback import call

    guard = word_guard(Model(steps), peers=[server.peer(peer_reply)], context=True)
    state = create_agent(guard, [search]).invoke({"messages": [ASKED[1]]})
    sources, _ = read_request(server.requests[-1]["messages"][-1]["content"])
    assert state["messages"][-1].text.startswith(delivered)
    assert sources[1] == {
        "source": "S2",
        "kind": "call",
        "call": 'search(query="returns")',
        "result": POLICY,
    }


class Terms(BaseModel):
    refund_days: int
    note: str | None = None


@pytest.mark.parametrize("settings", [{"samples": 0}, {"judge": doubting("9")}, {"judge": None}])
def test_an_object_is_held_to_the_context_field_by_field(settings):
    def extract(days):
        model = Model(tool_call("Terms", refund_days=days, note=None))
        return (
            word_guard(model, context=True, **settings).with_structured_output(Terms).invoke(ASKED)
        )

    assert extract(5) == Terms(refund_days=5)
    with pytest.raises(AbstentionError) as raised:
        extract(9)
    verdict = raised.value.verdict
    assert [one.field for one in verdict.claims if verdict.doubts(one)] == ["Terms.refund_days"]
    assert verdict.field_scores["Terms.refund_days"] > 0.5


def test_an_agents_final_object_is_judged():
    middleware = word_middleware(judge=doubting("9"), context=True, fallback="withheld")
    model = Model(tool_call("Terms", refund_days=9))
    agent = create_agent(
        model, [payments()[0]], response_format=ToolStrategy(Terms), middleware=[middleware]
    )
    state = agent.invoke({"messages": ASKED})
    assert (state["structured_response"], len(model.calls)) == ("withheld", 1)


def test_wrap_and_check_are_judged():
    guard = UncertaintyGuard(Model(WRONG), peers=[judge(**FREE)], context=True)
    chain = ChatPromptTemplate.from_messages(ASKED) | Model(WRONG) | StrOutputParser()
    assert guard.wrap(chain).invoke({}) == ABSTENTION
    peer = judge(**FREE)
    passages = [Document(POLICY, metadata={"source": "returns.pdf"})]
    verdict = UncertaintyGuard(peers=[peer]).check("How do returns work?", WRONG, passages)
    assert (verdict.action, verdict.claims[1].sources) == ("abstain", ["passage 1"])
    request = peer.calls[0].messages[-1].text
    assert (request.count("Refunds take"), read_request(request)[0][0]["label"]) == (
        1,
        "returns.pdf",
    )


@pytest.mark.parametrize("route", [Escalate, Revise])
@pytest.mark.parametrize(("second", "delivered"), [(REWORDED, REWORDED), (WRONG, ABSTENTION)])
def test_a_routes_reply_is_judged_too(route, second, delivered):
    ladder = route(Model(second, model_name="stronger"))
    guard = UncertaintyGuard(Model(WRONG), peers=[judge(**FREE)], context=True, on_uncertain=ladder)
    reply = guard.invoke(ASKED)
    assert (reply.text, Verdict.of(reply).cost["calls"]) == (delivered, 4)


@pytest.mark.parametrize(("line", "action"), [("", "trim"), (" needed", "abstain")])
def test_the_judge_says_whether_a_claim_may_be_cut(line, action):
    peer = judge(free=f"contradicted 95 S1{line}")
    guard = UncertaintyGuard(Model(WRONG), peers=[peer], context=True, on_uncertain=Trim(""))
    reply = guard.invoke(ASKED)
    assert (Verdict.of(reply).action, "free" in reply.text) == (action, False)


def test_a_log_keeps_the_rulings(tmp_path):
    peer, log = judge(**FREE), UncertaintyLog(tmp_path / "log.jsonl")
    guard = UncertaintyGuard(Model(WRONG), peers=[peer], context=True)
    first = Verdict.of(guard.invoke(ASKED, {"callbacks": [log]}))
    again = score_row(parse_line(log.path.read_text()), guard._engine.scorer).verdict
    assert (again.score, again.status, len(peer.calls)) == (first.score, "scored", 1)


def test_the_score_command_has_a_judge_read_recorded_rows(server, tmp_path, monkeypatch):
    import json

    peer = server.peer(ruling(**FREE), name="judge")
    monkeypatch.setenv("OPENAI_API_BASE", peer["api_base"])
    monkeypatch.setenv("OPENAI_API_KEY", peer["api_key"])
    messages = [{"role": role, "content": text} for role, text in ASKED]
    rows, log, again = (tmp_path / f"{name}.jsonl" for name in ("rows", "log", "again"))
    rows.write_text(
        "\n".join(json.dumps({"messages": messages, "answer": one}) for one in (REWORDED, WRONG))
    )
    assert main(["score", str(rows), "-o", str(log), "--judge", "openai/judge"]) == 0
    assert main(["score", str(log), "-o", str(again)]) == 0
    for path in (log, again):
        assert [one["verdict"]["action"] for one in read_log(path)] == ["accept", "abstain"]
    assert len(server.requests) == 2


BIOGRAPHY = "Ada Lovelace was a mathematician. Her father penned celebrated verse."


@pytest.mark.parametrize(
    ("line", "action"),
    [
        ("supported 5 S4", "accept"),
        ("supported 5 S2 S3", "accept"),
        ("supported 5 S2 S3 -S4", "abstain"),
        ("supported 5", "abstain"),
        ("unsupported 80", "abstain"),
    ],
)
def test_without_a_context_a_judge_looks_again_and_samples_never_outvote_a_peer(line, action):
    theirs = "Ada Lovelace was a mathematician. She is the daughter of the poet Byron."
    peer = Model(theirs, model_name="peer", rulings=[ruling("supported 2 S4", father=line)])
    guard = word_guard(Model(BIOGRAPHY, samples=[theirs]), peers=[peer], peer_samples=1)
    verdict = Verdict.of(guard.invoke("Who was Ada Lovelace?"))
    assert (verdict.action, verdict.cost["calls"]) == (action, 5)


@pytest.mark.parametrize("draft", ["Lima", "Cusco"])
def test_a_short_answer_without_a_context_costs_no_ruling(draft):
    guard = word_guard(Model(draft), peers=[Model("Lima", model_name="peer")])
    assert Verdict.of(guard.invoke("What is the capital of Peru?")).cost["calls"] == 5
