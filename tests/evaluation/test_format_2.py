"""Files of format 2, as a release wrote them. Every later one must open them."""

import json
from itertools import product
from pathlib import Path

import pytest
from evaluation.builders import scored
from helpers import codes, read_log, word_guard
from shop import ASKED, INVENTED, LABEL, MAIN, shop_guard

from uncertainty_guard import Policy, Verdict
from uncertainty_guard.testing import ScriptedChatModel

FOLDER = Path(__file__).parents[1] / "fixtures" / "format_2"


pytestmark = pytest.mark.filterwarnings("ignore:This policy is stale")


@pytest.mark.parametrize("name", ["fitted", "trims", "segments"])
def test_nothing_is_lost_on_loading(name, tmp_path):
    policy = Policy.load(FOLDER / f"{name}.json")
    policy.save(tmp_path / "again.json")
    stored, again = (
        json.loads(path.read_bytes()) for path in (FOLDER / f"{name}.json", tmp_path / "again.json")
    )
    assert (stored["policy_format"], again["policy_format"]) == (2, 3)
    if name == "fitted":
        stored["fitted"]["ranges"] = {}
    assert stored[name] == again[name]
    assert stored["certificate"] == again["certificate"]
    assert Policy.load(tmp_path / "again.json") == policy


@pytest.mark.parametrize(
    ("old", "new"), [(-1, -1), (0, 0), (0.12, 0.25), (0.24, 0.5), (0.62, 0.75)]
)
def test_numbers_on_the_old_claim_scale_are_converted(old, new, tmp_path):
    stored = json.loads((FOLDER / "trims.json").read_bytes())
    stored |= {"threshold": old, "segments": {"key": "desk", "tested": {"a": {"threshold": old}}}}
    stored["error_curve"] = stored["score_spread"] = {"scores": [old], "shares": [0.1], "rows": 1}
    (path := tmp_path / "policy.json").write_text(json.dumps(stored))
    policy = Policy.load(path)
    assert policy.threshold == policy.threshold_for("a") == new
    assert policy.error_curve.scores == policy.score_spread.scores == (new,)


@pytest.mark.parametrize("method", ["auto", "fitted"])
def test_an_old_fitted_score_gives_way_and_accepts_no_more_than_the_default(method, tmp_path):
    names, path = ("sharp", "noisy", "erratic"), FOLDER / "fitted.json"
    cases = [dict(zip(names, said, strict=True)) for said in product(("Oslo", "Bergen"), repeat=3)]
    rows = [{"question": "Which city?", "answer": "Oslo", "peers": said} for said in cases]
    records = read_log(scored(tmp_path, rows, "--policy", str(path)))

    def verdict(said, **settings):
        peers = [ScriptedChatModel(text, model_name=name) for name, text in said.items()]
        settings |= {"peers": peers, "samples": 0, "peer_samples": 1}
        return Verdict.of(word_guard(ScriptedChatModel("Oslo"), **settings).invoke("Which city?"))

    for said, record in zip(cases, records, strict=True):
        usual = verdict(said)
        for stale in (
            verdict(said, policy=path, method=method),
            Verdict.from_dict(record["verdict"]),
        ):
            assert (stale.method, stale.score, stale.action) == (
                "claim_tu",
                usual.score,
                usual.action,
            )
            assert (stale.error_probability, codes(stale)) == (None, ["stale_policy"])
            assert "--fit" in stale.reasons[0].message


def test_a_log_keeps_its_rulings_and_scores_again_with_no_call(tmp_path):
    logged = read_log(FOLDER / "log.jsonl")
    again = read_log(scored(tmp_path, logged))
    assert {one["format"] for one in logged} == {2}
    assert [one["evidence"] for one in again] == [one["evidence"] for one in logged]
    assert [one["verdict"]["action"] for one in again] == ["accept", "abstain", "abstain"]


def test_the_trimming_policy_trims():
    guard = shop_guard(f"{MAIN} {INVENTED} {LABEL}", policy=FOLDER / "trims.json", peer_samples=1)
    assert guard.invoke(ASKED).text.startswith(f"{MAIN} {LABEL}")


def test_each_segment_keeps_its_decision():
    peers = [ScriptedChatModel("Oslo", model_name=name) for name in "ab"]
    model = ScriptedChatModel("Oslo", model_name="small")
    guard = word_guard(model, peers=peers, policy=FOLDER / "segments.json")
    easy, hopeless, new = (
        Verdict.of(guard.invoke("Where?", {"metadata": {"desk": desk}}))
        for desk in ("easy", "hopeless", "new")
    )
    assert (easy.action, hopeless.action, new.action) == ("accept", "abstain", "abstain")
    assert "segment_fallback" in codes(new)
