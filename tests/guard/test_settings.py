import inspect
import pydoc

import pytest
from helpers import word_guard

from uncertainty_guard import (
    Abstain,
    Retrieve,
    SettingsError,
    UncertaintyGuard,
    UncertaintyMiddleware,
    Verdict,
)
from uncertainty_guard.guard.settings import GuardSettings
from uncertainty_guard.testing import ScriptedChatModel

MODEL = ScriptedChatModel("Lima")
PEERS = [ScriptedChatModel("Lima")]


@pytest.mark.parametrize(
    ("settings", "fix"),
    [
        ({"method": "cocoa"}, "Choose from auto, claim_tu"),
        ({"treshold": 0.2}, "Did you mean threshold"),
        ({"top_p": 0.5}, "go on the model"),
        ({"method": "tu"}, "Add peers"),
        ({"also_score": ["eu"]}, "Add peers"),
        ({"samples": -1}, "samples should be greater than or equal to 0"),
        ({"samples": 2.5}, "samples should be a valid integer"),
        ({"samples": True}, "samples should be a valid integer"),
        ({"samples": 0}, "Raise samples by 1"),
        ({"samples": 1, "method": "deg_mat", "threshold": 1}, "Raise samples by 1"),
        ({"peers": PEERS, "peer_samples": 0}, "peer_samples should be greater"),
        ({"peers": PEERS, "min_peers": 2}, "Lower it to 1"),
        ({"sample_temperature": 0}, "sample_temperature should be greater than 0"),
        ({"timeout": 0}, "timeout should be greater than 0"),
        ({"max_concurrency": 0}, "max_concurrency should be greater"),
        ({"threshold": float("nan"), "peers": PEERS}, "finite number"),
        ({"threshold": {"tu": 0.2}}, "tu needs peers"),
        ({"reader": 3}, "reader is"),
        ({"threshold": {"draft_ua": 0.2}}, "Unknown method 'draft_ua'"),
        ({"method": "deg_mat"}, "Give threshold="),
        ({"similarity": "cosin"}, "Choose from default"),
        ({"device": "gpu"}, "Use cpu, cuda"),
        ({"on_uncertain": Abstain}, r"Write Abstain\(...\)"),
        ({"on_uncertain": [MODEL]}, r"Escalate\(model\)"),
        ({"on_unscored": "accept"}, r"Flag\(\)"),
        ({"peers": ["no-such-provider"]}, "provider/model"),
        ({"peers": ["anthropic/claude-haiku-4-5"]}, "Set ANTHROPIC_API_KEY"),
        ({"peers": [{"model": "openai/x", "api_key": "os.environ/UNSET_KEY"}]}, "UNSET_KEY"),
        ({"peers": [{"api_base": "http://127.0.0.1"}]}, "need a model name"),
        ({"peers": [42]}, "not a chat model"),
        ({"peers": [UncertaintyGuard(MODEL)]}, r"Escalate\(guard\)"),
        ({"policy": "missing.json"}, "cannot be read"),
        ({"policy": "p.json", "peers": PEERS, "threshold": 0.1}, "not both"),
        ({"cache": True}, "cache should be False"),
    ],
)
def test_a_wrong_setting_fails_at_construction_and_names_the_fix(settings, fix, monkeypatch):
    for name in ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    with pytest.raises(SettingsError, match=fix):
        UncertaintyGuard(MODEL, **settings)


def test_a_chain_as_the_model_is_pointed_to_wrap():
    with pytest.raises(SettingsError, match=r"guard.wrap\(chain\)"):
        UncertaintyGuard(MODEL | str)


def test_a_vector_store_is_pointed_to_its_retriever():
    with pytest.raises(SettingsError, match="as_retriever"):
        Retrieve(object())


def test_a_setting_cannot_change_unnoticed():
    guard = word_guard(MODEL, peers=PEERS)
    with pytest.raises(SettingsError, match="model_copy"):
        guard.threshold = 0.9
    changed = guard.model_copy(update={"threshold": 0.9})
    assert Verdict.of(changed.invoke("?")).threshold == 0.9
    assert Verdict.of(guard.invoke("?")).threshold != 0.9


@pytest.mark.parametrize("kind", [UncertaintyGuard, UncertaintyMiddleware])
def test_help_shows_every_setting_with_its_type(kind):
    shown = pydoc.render_doc(kind.__init__, renderer=pydoc.plaintext)
    assert [
        name for name in GuardSettings.model_fields if f"{name}: " not in shown and name != "model"
    ] == []
    assert inspect.signature(kind).parameters["timeout"].annotation == "float"


def test_too_many_answers_are_refused_with_the_limit():
    with pytest.raises(SettingsError, match="at most 500"):
        UncertaintyGuard(ScriptedChatModel("Lima"), samples=2000)
