"""Files of format 1, as releases wrote them. Every later one must open them."""

import json
from itertools import product
from pathlib import Path

import helpers
import pytest
from helpers import codes, word_guard

from uncertainty_guard import Policy, SettingsError, UncertaintyGuard, Verdict
from uncertainty_guard.cli import main
from uncertainty_guard.evaluation import calibrate, evaluate, read_log
from uncertainty_guard.evaluation.logs.recorded import parse_line
from uncertainty_guard.testing import ScriptedChatModel

FOLDER = Path(__file__).parents[1] / "fixtures" / "format_1"
LOG, LABELS, POLICY = (FOLDER / name for name in ("log.jsonl", "labels.csv", "policy.json"))
AGENT = FOLDER / "agent.jsonl"

pytestmark = pytest.mark.filterwarnings("ignore:This policy is stale")


def guard(**changes):
    peers = [ScriptedChatModel("Lima", model_name=f"openai/{name}") for name in ("north", "south")]
    setup = {"peers": peers, "peer_samples": 1, "similarity": "jaccard", **changes}
    return UncertaintyGuard(
        model=ScriptedChatModel("Lima", model_name="small"), policy=POLICY, **setup
    )


def test_the_log_evaluates_and_calibrates():
    result = evaluate(LOG, LABELS, policy=POLICY).to_dict()
    assert (result["labelled"], result["cost"]["calls"]) == (8, 43)
    assert ["is stale" in one for one in result["warnings"]] == [True]
    assert result["traffic"]["actions"] == {"accept": 5, "abstain": 2, "escalate": 1}
    again = calibrate(LOG, LABELS, max_error=0.7)
    assert again.policy.settings == Policy.load(POLICY).settings
    assert any("treat its policy as stale" in one for one in again.warnings)


def test_the_log_is_scored_again(tmp_path):
    assert main(["score", str(LOG), "-o", str(tmp_path / "new"), "--similarity", "jaccard"]) == 0
    assert read_log(tmp_path / "new", LABELS)["correct"].sum() == 5


def test_a_guard_loads_the_policy_and_another_set_up_refuses_it():
    verdict = Verdict.of(guard().invoke("What is the capital of Peru?"))
    assert (verdict.action, verdict.method, verdict.threshold) == ("accept", "claim_tu", 0.5)
    assert (verdict.conditions, verdict.error_probability) == ({"draft_tu": 0.24}, None)
    assert codes(verdict) == ["stale_policy"]
    with pytest.raises(SettingsError, match="samples is 3, not 2"):
        guard(samples=3)


def test_a_guard_that_names_the_policys_method_keeps_it():
    verdict = Verdict.of(guard(method="draft_tu").invoke("What is the capital of Peru?"))
    assert (verdict.method, verdict.threshold) == ("draft_tu", 0.24)


def test_calls_contexts_and_rulings_are_migrated():
    refund, capital, voucher = map(parse_line, AGENT.read_text().splitlines())
    _, asking, looked_up, declined = refund.evidence.prompt
    assert asking["content"] == "One moment."
    assert [(call["name"], call["args"]) for call in asking["calls"]] == [
        ("lookup", {"order": "A-17", "full": True}),
        ("refund", {"order": "A-17", "note": "it's late\nsorry"}),
    ]
    assert [looked_up["call_id"], declined["call_id"]] == [one["id"] for one in asking["calls"]]
    assert (refund.format, capital.evidence.context) == (2, False)
    assert {(one.status, one.judge) for one in voucher.evidence.rulings} == {("supported", "")}
    assert parse_line(refund.to_line().decode()) == refund


def test_a_migrated_log_is_scored_again_and_its_rulings_decide_nothing(tmp_path):
    assert main(["score", str(AGENT), "-o", str(tmp_path / "new"), "--similarity", "jaccard"]) == 0
    refund, capital, voucher = records = helpers.read_log(tmp_path / "new")
    assert [one["verdict"]["action"] for one in records] == ["abstain", "accept", "abstain"]
    assert "failed call" in refund["verdict"]["claims"][0]["reason"]
    assert (capital["format"], voucher["settings"]["judge"]) == (2, None)
    assert voucher["evidence"]["rulings"]


def test_a_call_that_a_redactor_broke_is_still_a_call():
    data = json.loads(AGENT.read_text().splitlines()[0])
    data["evidence"]["prompt"][1]["content"] = "[refund {'to': [mail]}]"
    [call] = parse_line(json.dumps(data)).evidence.prompt[1]["calls"]
    assert (call["name"], call["args"]) == ("refund", {"unparsed": "{'to': [mail]}"})


def test_two_scales_are_evaluated_as_one_with_a_warning(tmp_path):
    main(["score", str(AGENT), "-o", str(new := tmp_path / "new"), "--similarity", "jaccard"])
    mixed = evaluate([AGENT, new]).to_dict()
    assert mixed["threshold"] == 0.5
    assert any("converted from an earlier release's scale: 3" in w for w in mixed["warnings"])
    assert evaluate(AGENT).to_dict()["threshold"] == 0.24
    assert "another scale" in read_log([AGENT, new]).attrs["warnings"][0]


@pytest.mark.parametrize("judge", ["auto", ScriptedChatModel("?", rulings=["1 contradicted 99"])])
def test_a_policy_with_the_old_judge_loads_and_a_judge_still_rules(judge):
    said = "Refunds take 5 days in the shop."
    peer = ScriptedChatModel(said, model_name="north", rulings=["1 contradicted 99"])
    with pytest.warns(UserWarning, match="To renew it.*judge and reader are not compared"):
        judged = word_guard(
            ScriptedChatModel(said, model_name="small"),
            peers=[peer],
            context=lambda _: ["Refunds take 5 days."],
            adaptive="waves",
            judge=judge,
            policy=FOLDER / "judged.json",
        )
    verdict = Verdict.of(judged.invoke("How long do refunds take?"))
    assert (verdict.action, verdict.claims[0].source) == ("abstain", "judge")


@pytest.mark.parametrize("adaptive", [None, "waves"])
@pytest.mark.parametrize("threshold", [0.05, 1.0])
@pytest.mark.parametrize(
    ("method", "named", "has_peers"),
    [
        ("draft_tu", "auto", True),
        ("claim_tu", "auto", True),
        ("draft_tu", "draft_tu", True),
        ("cocoa_smoothed", "auto", False),
        ("draft_au", "auto", False),
        ("claim_cocoa", "auto", False),
    ],
)
def test_a_stale_policy_never_accepts_more(tmp_path, method, named, has_peers, threshold, adaptive):
    stored, names = json.loads(POLICY.read_bytes()), ["north", "south"] if has_peers else []
    stored["settings"] |= {"method": method, "peers": names, "adaptive": adaptive}
    (path := tmp_path / "policy.json").write_text(json.dumps(stored | {"threshold": threshold}))

    def accepts(own, *said, **settings):
        peers = [ScriptedChatModel(s, model_name=n) for n, s in zip(names, said, strict=False)]
        model = ScriptedChatModel("Lima", samples=[own], model_name="small")
        settings |= {"samples": 2, "peer_samples": 1, "method": named, "adaptive": adaptive}
        return Verdict.of(word_guard(model, peers=peers, **settings).invoke("Which?")).confident

    cases = list(product(("Lima", "Cusco"), repeat=1 + len(names)))
    stale = {case for case in cases if accepts(*case, policy=path)}
    assert cases[0] in stale
    assert stale <= {case for case in cases if accepts(*case)} - {cases[-1]}
