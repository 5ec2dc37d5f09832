import json
import random

import pytest
from evaluation.builders import scored, write_log
from helpers import read_log, word_guard
from shop import ASKED, CHANGED, MAIN, PASSAGES, REFUNDS, shop_guard

from uncertainty_guard import InputError, Policy, SettingsError, UncertaintyLog, Verdict
from uncertainty_guard.cli import main
from uncertainty_guard.evaluation import calibrate, evaluate
from uncertainty_guard.scoring.fitted import FittedScore
from uncertainty_guard.testing import ScriptedChatModel

PEERS = ("sharp", "noisy", "erratic")


def rows(count, seed=0, trusted=("sharp",)):
    """Each trusted peer disputes just the wrong answers, and the others dispute at random."""
    dice = random.Random(seed)
    for number in range(count):
        is_right = dice.random() < 0.7
        agrees = {p: is_right if p in trusted else dice.random() < 0.5 for p in PEERS}
        yield {
            "id": f"{seed}-{number}",
            "question": f"Which city is number {seed}-{number}?",
            "answer": "Oslo",
            "peers": {peer: ["Oslo" if same else "Bergen"] for peer, same in agrees.items()},
            "correct": is_right,
        }


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fit")
    log, path = scored(folder, rows(400)), folder / "policy.json"
    assert main(["calibrate", str(log), "--fit", "--max-error", "0.05", "-o", str(path)]) == 0
    return log, path


def guard_with(policy, *said, **settings):
    peers = [ScriptedChatModel(text, model_name=n) for n, text in zip(PEERS, said, strict=True)]
    model = ScriptedChatModel("Oslo")
    return word_guard(model, peers=peers, samples=0, peer_samples=1, policy=policy, **settings)


def test_it_learns_which_peer_to_trust(fitted, ask):
    stored = json.loads(fitted[1].read_text())
    weights = stored["fitted"]["weights"]
    assert stored["policy_format"] == 3
    assert weights["peer:sharp"] > 3 * weights.get("peer:noisy", 0)
    outvoted = Verdict.of(ask(guard_with(fitted[1], "Oslo", "Bergen", "Bergen"), "Which city?"))
    disputed = Verdict.of(ask(guard_with(fitted[1], "Bergen", "Oslo", "Oslo"), "Which city?"))
    assert (outvoted.method, outvoted.action, disputed.action) == ("fitted", "accept", "abstain")
    assert outvoted.scores["claim_tu"] > disputed.scores["claim_tu"]


def test_score_and_evaluate_apply_it_as_a_guard_does(fitted, tmp_path):
    given = list(rows(40, seed=1))
    log = scored(tmp_path, given, "--policy", str(fitted[1]))
    for row, record in list(zip(given, read_log(log), strict=True))[:6]:
        guard = guard_with(fitted[1], *(row["peers"][name][0] for name in PEERS), method="fitted")
        live = Verdict.of(guard.invoke(row["question"]))
        assert (record["verdict"]["method"], record["verdict"]["score"]) == ("fitted", live.score)
        assert record["verdict"]["reasons"] == []
    plain = evaluate(scored(tmp_path, given, name="plain"), policy=fitted[1]).to_dict()
    assert plain["coverage"] == evaluate(log).to_dict()["coverage"] > 0.5
    assert calibrate(log, max_error=0.5).method == "claim_tu"


def test_rows_of_another_set_up_are_named(fitted, tmp_path, capsys):
    row = next(rows(1))
    scored(tmp_path, [{**row, "peers": {"other": ["Oslo"]}}], "--policy", str(fitted[1]))
    assert "does not cover some rows" in capsys.readouterr().err


def test_more_disagreement_or_a_missing_input_never_lowers_the_score(fitted):
    score, dice = Policy.load(fitted[1]).fitted, random.Random(0)
    names = ["built_in", *(f"peer:{name}" for name in PEERS)]
    for _ in range(200):
        inputs, name = {one: dice.random() for one in names}, dice.choice(names[1:])
        assert score.of({**inputs, name: dice.uniform(inputs[name], 1)}) >= score.of(inputs)
        assert score.of({k: v for k, v in inputs.items() if k != name}) >= score.of(inputs)


def test_a_trusted_peer_that_is_silent_does_not_agree(fitted):
    agreeing, silent, disputing = (
        Verdict.of(guard_with(fitted[1], said, "Oslo", "Oslo").invoke("Which city?"))
        for said in ("Oslo", "", "Bergen")
    )
    assert silent.scores["claim_tu"] == agreeing.scores["claim_tu"]
    assert silent.score > 0.9 * disputing.score > 5 * agreeing.score


def test_a_negative_weight_on_disagreement_is_refused(fitted, tmp_path):
    stored = json.loads(fitted[1].read_text())
    stored["fitted"]["weights"]["peer:sharp"] = -1.0
    (path := tmp_path / "edited.json").write_text(json.dumps(stored))
    with pytest.raises(InputError, match="cannot be negative"):
        Policy.load(path)


def test_the_built_in_score_is_kept_without_a_gain(tmp_path):
    result = calibrate(scored(tmp_path, rows(160, trusted=PEERS)), max_error=0.2, fit=True)
    assert (result.method, result.fit["used"], result.policy.fitted) == ("claim_tu", False, None)


def test_fitting_and_certifying_share_no_group_or_prompt(tmp_path, monkeypatch):
    from uncertainty_guard.evaluation.calibration import certifier, fit

    given = [
        {**row, "group": number // 4, "question": f"Which city is number {number % 150}?"}
        for number, row in enumerate(rows(200))
    ]
    used, fit_on, certify = [], fit.fit, certifier.Certifier.certify
    monkeypatch.setattr(fit, "fit", lambda x, seen: used.append(seen) or fit_on(x, seen))
    monkeypatch.setattr(
        certifier.Certifier, "certify", lambda own, e: used.append(own.labelled) or certify(own, e)
    )
    calibrate(scored(tmp_path, given), max_error=0.5, fit=True)
    for column in ("group", "prompt_hash"):
        assert set(used[0][column]).isdisjoint(used[1][column])
    assert min(map(len, used)) > 60


def test_a_signal_is_an_input_in_either_direction(tmp_path):
    def cites(case):
        return None if "?!" in case.question else "good" in case.question

    log = UncertaintyLog(tmp_path / "log.jsonl")
    guard = guard_with(None, "Oslo", "Oslo", "Oslo", signals={"cites": cites})
    labels = [
        {
            "id": Verdict.of(guard.invoke(f"Which {kind} city is {n}?", {"callbacks": [log]})).id,
            "correct": kind == "good",
        }
        for n, kind in enumerate(["good", "good", "poor"] * 30)
    ]
    policy = calibrate(
        log.path, write_log(tmp_path / "labels.jsonl", labels), max_error=0.25, fit=True
    ).policy
    guard = guard_with(policy, "Oslo", "Oslo", "Oslo", signals={"cites": cites})
    asked = ("Which good city?", "Which poor city?", "Which good city?!")
    assert [Verdict.of(guard.invoke(one)).action for one in asked] == [
        "accept",
        "abstain",
        "abstain",
    ]
    with pytest.raises(SettingsError, match="signals that the guard lacks: cites"):
        guard_with(policy, "Oslo", "Oslo", "Oslo")


def test_an_input_counts_only_within_the_range_that_was_seen(fitted):
    assert Policy.load(fitted[1]).fitted.ranges["peer:sharp"] == (0, 1)
    weights = {"signal:a": -9, "length": 9, "samples": 1}
    ranges = dict.fromkeys(weights, (0.2, 0.4))
    score = FittedScore(0, weights, dict.fromkeys(weights, 0.4), 0, (0, 1), (0, 1), ranges)
    seen = {"signal:a": 0.4, "length": 0.2, "samples": 0.2}
    assert score.of({"signal:a": 3, "length": 0, "samples": 0}) == score.of(seen)
    assert score.of({**seen, "samples": 1}) > score.of({**seen, "samples": 0.4})


@pytest.mark.parametrize("claims", [False, True])
def test_no_labels_teach_it_to_accept_a_refuted_claim(tmp_path, claims):
    """The labels follow a signal alone, and so call contradicted drafts right."""
    drafts = [f"{MAIN} {REFUNDS}", f"{MAIN} {CHANGED}", f"{MAIN} Refunds take 2 + 2 = 5 days."]
    given = [
        {
            "question": f"Order {n}. {ASKED}",
            "context": PASSAGES,
            "answer": drafts[n % 3],
            "signals": {"good": float(n % 4 > 0)},
            "correct": n % 4 > 0,
        }
        for n in range(240)
    ]
    log = scored(tmp_path, given)
    result = calibrate(log, max_error=0.2, fit=True, claims=claims)
    result.policy.save(path := tmp_path / "policy.json")
    signals = {"good": lambda _: 3.0}
    live = [shop_guard(one, policy=path, signals=signals).invoke(ASKED) for one in drafts]
    assert [Verdict.of(one).confident for one in live] == [True, False, False]
    assert not any("19" in one.text or "2 + 2" in one.text for one in live)
    decided = read_log(scored(tmp_path, given, "--policy", str(path), name="decided"))
    delivered = sum(one["verdict"]["action"] != "abstain" for one in decided) / len(given)
    figures = evaluate(log, policy=path).to_dict()
    assert (figures["trimming"] or figures)["coverage"] == pytest.approx(delivered)
    assert result.coverage == pytest.approx(delivered, abs=0.1 if claims else 1e-9)


def test_a_refusal_points_to_fitting_where_that_would_help(tmp_path):
    flat = [
        {**row, "peers": {"p": ["Oslo"]}, "signals": {"good": float(row["correct"])}}
        for row in rows(80)
    ]
    summary = calibrate(scored(tmp_path, flat), max_error=0.05).summary()
    assert "from 0.50 to 1.00, so --fit" in summary
    assert "unlikely to help" not in summary


def test_the_method_needs_its_policy():
    with pytest.raises(SettingsError, match="calibrate --fit"):
        guard_with(None, "a", "b", "c", method="fitted")


def test_evaluate_shows_the_gain_and_the_cheapest_witnesses(fitted):
    results = evaluate(fitted[0]).to_dict()
    assert results["fitting"]["gain"] > 0.1
    assert [(len(one["witnesses"]), one["calls"]) for one in results["witnesses"]] == [
        (3, 3),
        (2, 2),
        (1, 1),
    ]
    assert results["witnesses"][-1]["witnesses"] == ["sharp"]


def test_a_peer_that_is_usually_silent_still_counts_when_it_is():
    score = FittedScore(0, {"furthest_peer": 4}, {"furthest_peer": 1}, 1, (0, 1), (0, 1))

    def with_flaky(said):
        peers = [ScriptedChatModel(t, model_name=n) for n, t in (("sure", "Oslo"), ("flaky", said))]
        guard = word_guard(ScriptedChatModel("Oslo"), peers=peers)
        return score.applied(Verdict.of(guard.invoke("Which city?"))).score

    assert with_flaky("Oslo") < with_flaky(ValueError("down")) == with_flaky("Bergen")
