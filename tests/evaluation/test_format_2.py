"""Policies of format 2, as a release wrote them. Every later one must open them unchanged."""

import json
from pathlib import Path

import pytest
from helpers import codes, word_guard
from shop import ASKED, INVENTED, LABEL, MAIN, shop_guard

from uncertainty_guard import Policy, Verdict
from uncertainty_guard.testing import ScriptedChatModel

FOLDER = Path(__file__).parents[1] / "fixtures" / "format_2"


@pytest.mark.parametrize("name", ["fitted", "trims", "segments"])
def test_nothing_is_lost_on_loading(name, tmp_path):
    Policy.load(FOLDER / f"{name}.json").save(tmp_path / "again.json")
    stored, again = (
        json.loads(path.read_bytes()) for path in (FOLDER / f"{name}.json", tmp_path / "again.json")
    )
    assert stored["policy_format"] == 2
    assert stored[name] == again[name]
    assert stored["certificate"] == again["certificate"]


def test_the_fitted_score_trusts_one_peer():
    def action(**said):
        peers = [ScriptedChatModel(text, model_name=name) for name, text in said.items()]
        settings = {"samples": 0, "peer_samples": 1, "policy": FOLDER / "fitted.json"}
        reply = word_guard(ScriptedChatModel("Oslo"), peers=peers, **settings).invoke("Which city?")
        return Verdict.of(reply).action

    assert action(sharp="Oslo", noisy="Bergen", erratic="Bergen") == "accept"
    assert action(sharp="Bergen", noisy="Oslo", erratic="Oslo") == "abstain"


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
    assert (easy.action, hopeless.action, new.action) == ("accept", "abstain", "accept")
    assert "segment_fallback" in codes(new)
