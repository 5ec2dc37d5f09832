from dataclasses import replace

import numpy as np
import pytest
from evaluation.builders import SETTINGS, record, scored, traffic
from helpers import codes, read_log, word_guard
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate

from uncertainty_guard import InputError, Policy, UncertaintyLog, Verdict
from uncertainty_guard.evaluation import calibrate, evaluate
from uncertainty_guard.evaluation.calibration.risk_control import Trial, certify
from uncertainty_guard.testing import ScriptedChatModel

WORDS = replace(SETTINGS, similarity_id=None, method="draft_tu")


@pytest.fixture
def desks(log):
    def of(desk):
        return {"metadata": {"desk": desk}, "settings": WORDS}

    easy = [record(n, n / 300, True, **of("easy")) for n in range(300)]
    hopeless = [record(n, n % 100 / 100, n % 2 == 0, **of("hopeless")) for n in range(300, 600)]
    small = [record(n, 0.1, True, **of("small")) for n in range(600, 610)]
    return log([*easy, *hopeless, *small, *traffic(600, first=1000, **of("usual"))])


def test_the_log_keeps_tags_and_only_the_metadata_that_is_named(tmp_path):
    log = UncertaintyLog(tmp_path / "log.jsonl", metadata_keys=["desk"], group_key="chat")
    chain = (
        ChatPromptTemplate([("user", "{q}")])
        | word_guard(ScriptedChatModel("Oslo"))
        | StrOutputParser()
    )
    metadata = {"desk": "billing", "chat": 7, "email": "ann@example.com"}
    chain.invoke({"q": "Where?"}, {"callbacks": [log], "tags": ["beta"], "metadata": metadata})
    [kept] = read_log(log.path)
    assert (kept["tags"], kept["metadata"], kept["group"]) == (["beta"], {"desk": "billing"}, "7")
    assert "ann@" not in log.path.read_text()
    assert evaluate(log.path, by="tags").to_dict()["segments"][0]["segment"] == "beta"


def test_evaluate_splits_the_results(desks):
    table = evaluate(desks, by="desk").to_frame("segments").set_index("segment")
    assert table["drafts"].to_dict() == {"usual": 600, "easy": 300, "hopeless": 300, "small": 10}
    assert table["error_unguarded"][["easy", "hopeless"]].tolist() == [0, 0.5]
    with pytest.raises(InputError, match="It has: desk"):
        evaluate(desks, by="Desk")


def test_each_segment_has_its_own_threshold_and_the_rest_fall_back(desks, tmp_path):
    result = calibrate(desks, max_error=0.1, by="desk")
    statuses = {one["segment"]: one["status"] for one in result.segments}
    assert statuses == {
        "easy": "certified",
        "usual": "certified",
        "hopeless": "failed",
        None: "fallback",
    }
    result.policy.save(path := tmp_path / "policy.json")
    tested = Policy.load(path).segments.tested
    assert tested["usual"].threshold < tested["easy"].threshold
    assert tested["usual"].p_value <= 0.1 / 3
    peers = [ScriptedChatModel("Oslo", model_name=name) for name in "ab"]
    guard = word_guard(ScriptedChatModel("Oslo", model_name="small"), peers=peers, policy=path)

    def under(**config):
        verdict = Verdict.of(guard.invoke("Where?", config))
        return verdict.threshold, verdict.action, codes(verdict)

    assert under(metadata={"desk": "easy"}) == (tested["easy"].threshold, "accept", [])
    assert under(tags=["desk:usual"]) == (tested["usual"].threshold, "accept", [])
    assert under(metadata={"desk": "hopeless"})[1:] == ("abstain", ["segment_not_certified"])
    for desk in (None, "small", "Hopeless", ["hopeless"]):
        assert under(metadata={"desk": desk})[1:] == ("abstain", ["segment_fallback"])
    assert "none is accepted, as it may belong to a failed one" in result.summary()
    passed = {name: tested[name] for name in ("easy", "usual")}
    none_failed = replace(result.policy, segments=replace(result.policy.segments, tested=passed))
    assert none_failed.threshold_for("new") == tested["usual"].threshold
    by_desk = evaluate(desks, policy=path, by="desk").to_frame("segments").set_index("segment")
    assert by_desk["coverage"][["easy", "hopeless"]].tolist() == [pytest.approx(1, abs=0.01), 0]


def test_copies_within_a_group_are_not_more_evidence(log):
    def copies(group):
        return [record(n, 0.1, True, group=group(n)) for n in range(100)]

    assert calibrate(log(copies(str)), max_error=0.1).certified
    assert not calibrate(log(copies(lambda n: str(n // 10))), max_error=0.1).certified


@pytest.mark.parametrize("shared", [0.0, 1.0])
def test_the_group_test_keeps_its_confidence(shared):
    """Every threshold is just too loose, so any certificate is a failure."""
    random, groups = np.random.default_rng(0), np.repeat(np.arange(80), 5)

    def certified(risk):
        luck = np.where(random.random(400) < shared, random.random(80)[groups], random.random(400))
        return certify(
            Trial.of(random.random(400), luck < risk, groups), random.random(50), 0.2, 0.9
        )

    assert np.mean([certified(0.201) is not None for _ in range(300)]) <= 0.1
    assert np.mean([certified(0.03) is not None for _ in range(30)]) > 0.8


def test_a_few_large_groups_cannot_hide_behind_many_small_ones(log):
    single = [record(n, 0.1, True, group=str(n)) for n in range(300)]

    def with_large(correct):
        large = [record(n, 0.1, correct, group=f"large {n % 4}") for n in range(300, 580)]
        return calibrate(log([*single, *large]), max_error=0.05)

    assert not with_large(False).certified
    assert any("weighs the same" in one for one in with_large(True).policy.certificate.warnings)


def test_models_that_answered_the_same_questions_are_each_tested(tmp_path):
    said = {"answer": "Oslo", "samples": ["Oslo"] * 2}
    rows = (
        {"model": name, "question": f"City {n}?", "correct": name == "good" or n % 2 == 0, **said}
        for n in range(80)
        for name in ("good", "bad")
    )
    policy = calibrate(scored(tmp_path, rows), max_error=0.1, by="model").policy
    good, bad = (
        word_guard(ScriptedChatModel("Oslo", model_name=name), samples=2, policy=policy).invoke("?")
        for name in ("good", "bad")
    )
    assert (Verdict.of(good).action, codes(Verdict.of(good))) == ("accept", [])
    assert codes(Verdict.of(bad)) == ["segment_not_certified"]
