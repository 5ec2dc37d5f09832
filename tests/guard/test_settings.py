import pytest

from uncertainty_guard import Abstain, Retrieve, SettingsError, UncertaintyGuard, Verdict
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
        ({"threshold": 0.2}, r'method="draft_au".*threshold=\{"cocoa_smoothed": ..., "draft_au"'),
        ({"threshold": float("nan"), "peers": PEERS}, "finite number"),
        ({"threshold": {"tu": 0.2}, "peers": PEERS}, "method that decides: draft_tu"),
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
    guard = UncertaintyGuard(MODEL, peers=PEERS)
    with pytest.raises(SettingsError, match="model_copy"):
        guard.threshold = 0.9
    changed = guard.model_copy(update={"threshold": 0.9})
    assert Verdict.of(changed.invoke("?")).threshold == 0.9
    assert Verdict.of(guard.invoke("?")).threshold != 0.9
