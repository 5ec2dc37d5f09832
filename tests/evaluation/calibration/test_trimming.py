import math
from dataclasses import replace

import pytest
from evaluation.builders import read_csv, scored, write_labels
from helpers import read_log
from shop import ASKED, CHANGED, INVENTED, LABEL, MAIN, PASSAGES, REFUNDS, shop_guard

from uncertainty_guard import Flag, InputError, SettingsError, Trim, Verdict
from uncertainty_guard.evaluation import calibrate, evaluate, label
from uncertainty_guard.scoring.fitted import FittedScore

DRAFTS = (f"{MAIN} {REFUNDS} {LABEL}", f"{MAIN} {INVENTED} {LABEL}", f"{MAIN} {LABEL} {CHANGED}")


def rows(count=90, marked=True):
    for number in range(count):
        draft = DRAFTS[number % 3]
        spans = [
            [draft.index(w), draft.index(w) + len(w)] for w in (INVENTED, CHANGED) if w in draft
        ]
        labels = {"wrong_spans": spans} if marked else {"correct": not spans}
        yield {
            "id": number,
            "question": f"Order {number}. {ASKED}",
            "context": PASSAGES,
            "answer": draft,
            **labels,
        }


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    return scored(tmp_path_factory.mktemp("trim"), rows())


@pytest.fixture(scope="module")
def policy(log):
    return calibrate(log, max_error=0.2, claims=True).policy


def test_trimming_delivers_what_a_threshold_alone_withholds(log):
    whole, trimmed = (calibrate(log, max_error=0.2, claims=claims) for claims in (False, True))
    assert (whole.coverage, whole.observed_error) == (pytest.approx(1 / 3), 0)
    assert (trimmed.coverage, trimmed.observed_error) == (1, 0)
    assert 0.7 < trimmed.text_kept < 0.9
    assert "of the text" in trimmed.summary()


def test_a_guard_and_score_deliver_what_was_certified(policy, tmp_path):
    policy.save(path := tmp_path / "policy.json")
    records = read_log(scored(tmp_path, rows(3), "--policy", str(path)))
    for draft, record in zip(DRAFTS, records, strict=True):
        reply = shop_guard(draft, policy=path, peer_samples=1).invoke(ASKED)
        assert Verdict.of(reply).action == record["verdict"]["action"]
        assert reply.text.startswith((record["reply"] or {"text": draft})["text"])
    assert [one["verdict"]["action"] for one in records] == ["accept", "trim", "trim"]


@pytest.mark.parametrize("ladder", [Flag(), Trim(mark=True), [Flag(), Trim()]])
def test_a_ladder_that_was_not_certified_is_refused(policy, ladder):
    with pytest.raises(SettingsError, match="first in on_uncertain"):
        shop_guard(MAIN, policy=policy, on_uncertain=ladder)


def test_a_checked_stream_shows_nothing_of_a_reply_that_is_then_withheld(policy):
    guard = shop_guard(
        f"{MAIN} {REFUNDS} Never send Zorblat boots by air.", policy=policy, stream_draft="checked"
    )
    assert MAIN not in "".join(chunk.text for chunk in guard.stream(ASKED))


def test_a_wrong_draft_with_no_marks_is_wrong_however_it_is_cut(tmp_path):
    result = calibrate(scored(tmp_path, rows(marked=False)), max_error=0.2, claims=True)
    assert not result.certified
    assert any("no claim marked" in warning for warning in result.warnings)


def test_the_sheet_marks_single_claims(log, policy, tmp_path):
    label(log, sheet := tmp_path / "sheet.csv", claims=True)
    lines = read_csv(sheet)
    for line in lines:
        is_claim = line["answer_of"].startswith("claim")
        is_wrong = INVENTED in line["answer"] or CHANGED in line["answer"]
        # As a person would: each draft, and of its claims only the wrong ones.
        line["correct"] = "no" if is_wrong else "" if is_claim else "yes"
    write_labels(sheet, [line.values() for line in lines], lines[0])
    result = calibrate(log, sheet, max_error=0.2, claims=True)
    assert (result.threshold, result.coverage) == (policy.threshold, 1)
    assert result.labels["duplicate"]["count"] == result.labels["conflicting"]["count"] == 0


@pytest.mark.parametrize(
    ("options", "spans", "cause"),
    [
        (("--method", "draft_tu"), [], "needs claim scores"),
        ((), [[900, 910]], "outside its answer"),
    ],
)
def test_what_cannot_be_trimmed_names_the_cause(tmp_path, options, spans, cause):
    row = {**next(rows(1)), "peers": {"peer": [MAIN]}, "wrong_spans": spans}
    with pytest.raises(InputError, match=cause):
        calibrate(scored(tmp_path, [row], *options), max_error=0.2, claims=True)


def test_a_wrong_claim_makes_its_draft_wrong_whatever_the_drafts_row_says(log, tmp_path):
    lines = [(number, "draft", "yes") for number in range(90)]
    lines += [(number, "claim: 0-10", "no") for number in range(0, 90, 3)]
    write_labels(sheet := tmp_path / "sheet.csv", lines, ("id", "answer_of", "correct"))
    result = calibrate(log, sheet, max_error=0.2, claims=True)
    assert (result.certified, result.labelled) == (False, 90)
    assert "count as wrong: 30" in result.warnings[0]


def test_evaluate_checks_what_trim_delivers(log, policy):
    found = evaluate(log, policy=policy)
    figures = found.to_dict()["trimming"]
    assert (figures["coverage"], figures["observed_error"]) == (1, 0)
    assert "With Trim, 100% of the labelled drafts are delivered" in found.summary()


def test_cutting_a_claim_does_not_clear_what_a_fitted_signal_doubts(tmp_path):
    given = [
        {**row, "signals": {"stale": 1}, "wrong_spans": [[0, len(MAIN)], *row["wrong_spans"]]}
        if row["id"] % 5 == 0
        else {**row, "signals": {"stale": 0}}
        for row in rows(600)
        if not row["wrong_spans"] or row["id"] < 150
    ]
    result = calibrate(scored(tmp_path, given), max_error=0.1, fit=True, claims=True)

    def action(stale):
        guard = shop_guard(
            DRAFTS[1], policy=result.policy, peer_samples=1, signals={"stale": lambda _: stale}
        )
        return Verdict.of(guard.invoke(ASKED)).action

    assert [action(stale) for stale in (0, 1, None)] == ["trim", "abstain", "abstain"]
    assert (result.coverage, result.observed_error) == (pytest.approx(0.8, abs=0.1), 0)
    result.policy.save(path := tmp_path / "policy.json")
    log = scored(tmp_path, given, "--policy", str(path), name="decided")
    delivered = [one["verdict"]["action"] != "abstain" for one in read_log(log)]
    predicted = evaluate(log, policy=path).to_dict()["trimming"]["coverage"]
    assert predicted == pytest.approx(sum(delivered) / len(delivered))


@pytest.mark.parametrize("mark", [False, True])
@pytest.mark.parametrize(
    ("signals", "delivers"),
    [((0, 0), True), ((1, 0), False), ((None, 0), False), ((1e308, 1e308), False)],
    ids=["good", "bad", "missing", "no number"],
)
def test_marking_and_cutting_both_heed_a_fitted_score(policy, mark, signals, delivers):
    weights, if_missing = {"signal:a": 20, "signal:b": -20}, {"signal:a": 1, "signal:b": 0}
    weights["built_in"], if_missing["built_in"] = 40, 1
    fitted = FittedScore(-10, weights, if_missing, 0, (0, 1), (0, 1))
    guard = shop_guard(
        DRAFTS[1],
        policy=replace(policy, fitted=fitted, trims=False, threshold=0.24),
        peer_samples=1,
        signals={"a": lambda _: signals[0], "b": lambda _: signals[1]},
        on_uncertain=Trim(mark=mark),
    )
    assert (MAIN in guard.invoke(ASKED).text) == delivers


def test_a_recorded_signal_that_is_no_number_is_missing(tmp_path):
    row = {**next(rows(1)), "signals": {"kept": 2, "blank": math.nan, "absent": None}}
    assert read_log(scored(tmp_path, [row]))[0]["verdict"]["signals"] == {"kept": 2}
