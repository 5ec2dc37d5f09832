import multiprocessing
import os
import subprocess
import sys

import pytest

from uncertainty_guard import UncertaintyGuard, Verdict
from uncertainty_guard.similarity.encoders import exports, models, traced
from uncertainty_guard.similarity.encoders.models import Embedder, PairScorer
from uncertainty_guard.similarity.encoders.on_torch import OnTorch
from uncertainty_guard.similarity.encoders.onnx import OnOnnx
from uncertainty_guard.similarity.encoders.pinned import MINILM, NLI_SMALL, REVISIONS
from uncertainty_guard.testing import ScriptedChatModel

pytestmark = pytest.mark.slow

TEXTS = ["Oslo", "It is Oslo.", "Bergen, on the west coast.", "The river floods each spring. " * 70]


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(exports, "cached_assets_path", lambda *names: tmp_path)
    monkeypatch.setattr(models, "_shared", {})
    return tmp_path


def test_a_guard_scores_as_it_does_on_torch(capfd):
    def score(device):
        model, peer = ScriptedChatModel(TEXTS[1]), ScriptedChatModel(TEXTS)
        guard = UncertaintyGuard(
            model, peers=[peer], peer_samples=4, similarity="cosine", device=device
        )
        return Verdict.of(guard.invoke("Which city?")).score

    assert score("onnx") == score(None) == pytest.approx(score("cpu"), abs=1e-4)
    assert capfd.readouterr() == ("", "")


def test_pairs_of_any_length_score_as_they_do_on_torch():
    pairs = list(zip(TEXTS[1:], TEXTS, strict=False))
    expected = PairScorer.shared(NLI_SMALL, "cpu").predict(pairs)
    assert PairScorer.shared(NLI_SMALL, "onnx").predict(pairs) == pytest.approx(expected, abs=1e-3)


def test_processes_share_one_export_and_then_need_no_original(tmp_path):
    script = (
        "import sys; from uncertainty_guard.similarity.encoders.models import Embedder;"
        f"print(type(Embedder.shared({MINILM!r}).runner).__name__, 'sentence_transformers' in "
        f"sys.modules)"
    )
    options = {
        "env": {**os.environ, "HF_ASSETS_CACHE": str(tmp_path), "CUDA_VISIBLE_DEVICES": ""},
        "stdout": subprocess.PIPE,
        "text": True,
    }
    both = [subprocess.Popen([sys.executable, "-c", script], **options) for _ in range(2)]
    assert sorted(one.communicate()[0] for one in both) == ["OnOnnx False\n", "OnOnnx True\n"]
    [graph] = tmp_path.rglob("model.onnx")
    assert graph.parent.name.startswith(REVISIONS[MINILM])


def test_a_failed_export_leaves_nothing_and_torch_stands_in(cache, monkeypatch):
    def disk_full(runner, folder):
        (folder / "model.onnx").write_bytes(b"half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(traced, "write_traced", disk_full)
    assert Embedder.shared(MINILM).embed(TEXTS).shape == (4, 384)
    assert not [one for one in cache.iterdir() if one.is_dir()]


def test_a_folder_named_weights_does_not_stop_an_export(cache, monkeypatch):
    monkeypatch.chdir(cache)
    (cache / "weights").mkdir()
    assert isinstance(Embedder.shared(MINILM).runner, OnOnnx)


def test_a_cache_that_cannot_be_written_still_works(cache, monkeypatch):
    (cache / "file").touch()
    monkeypatch.setattr(exports, "cached_assets_path", lambda *names: cache / "file" / "onnx")
    assert Embedder.shared(MINILM, "onnx").embed(TEXTS).shape == (4, 384)


def test_a_folder_is_exported_again_when_its_weights_change(cache):
    model, folder = OnTorch.opened(MINILM, "cpu", reads_pairs=False).model, str(cache / "own")
    for _ in range(2):
        next(model.parameters()).data[5, 0] += 1
        model.save(folder)
        exports.on_onnx(folder, reads_pairs=False)
    assert len(list(cache.glob("*/model.onnx"))) == 2


def test_a_forked_child_runs_it_and_ends():
    embedder = Embedder.shared(MINILM, "onnx")
    expected = embedder._compute(TEXTS)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: sys.exit(embedder._compute(TEXTS) != pytest.approx(expected, abs=1e-5)),
        daemon=True,
    )
    child.start()
    child.join(60)
    assert child.exitcode == 0
