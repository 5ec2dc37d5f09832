import sys

import pytest

from uncertainty_guard import SettingsError, UncertaintyGuard, Verdict
from uncertainty_guard.similarity.encoders import onnx
from uncertainty_guard.similarity.encoders.models import Embedder, PairScorer
from uncertainty_guard.similarity.encoders.onnx import exported
from uncertainty_guard.similarity.encoders.pinned import MINILM, NLI_SMALL
from uncertainty_guard.testing import ScriptedChatModel

pytestmark = pytest.mark.slow

TEXTS = ["Oslo", "It is Oslo.", "Bergen, on the west coast.", "The river floods each spring. " * 70]


@pytest.fixture(autouse=True, scope="module")
def _own_cache(tmp_path_factory):
    folder = tmp_path_factory.mktemp("assets")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(onnx, "cached_assets_path", lambda *names: folder)
        yield


def fresh():
    return Embedder(Embedder._open(MINILM, "cpu"))


def test_a_guard_scores_as_it_does_on_torch(capfd):
    def score(device):
        model, peer = ScriptedChatModel(TEXTS[1]), ScriptedChatModel(TEXTS)
        guard = UncertaintyGuard(
            model, peers=[peer], peer_samples=4, similarity="cosine", device=device
        )
        return Verdict.of(guard.invoke("Which city?")).score

    assert score("onnx") == pytest.approx(score("cpu"), abs=1e-4)
    assert capfd.readouterr() == ("", "")


def test_pairs_of_any_length_score_as_they_do_on_torch():
    pairs = list(zip(TEXTS[1:], TEXTS, strict=False))
    expected = PairScorer.shared(NLI_SMALL, "cpu").predict(pairs)
    assert PairScorer.shared(NLI_SMALL, "onnx").predict(pairs) == pytest.approx(expected, abs=1e-3)


def test_an_export_is_used_again_only_for_the_same_weights(monkeypatch):
    Embedder.shared(MINILM, "onnx")
    monkeypatch.setattr(onnx, "_export", lambda *_: 1 / 0)
    fresh()._on_onnx_runtime()
    tuned = fresh()
    next(tuned._model.parameters()).data[5, 0] += 1
    with pytest.raises(ZeroDivisionError):
        tuned._on_onnx_runtime()


def test_a_missing_extra_gives_the_install_command(monkeypatch):
    monkeypatch.delitem(sys.modules, exported.__module__)
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(SettingsError, match=r'pip install "\.\[onnx\]"'):
        fresh()._on_onnx_runtime()
