"""The local models on each device."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from helpers import codes
from sentence_transformers import CrossEncoder, SentenceTransformer

from uncertainty_guard import SettingsError, UncertaintyGuard, Verdict
from uncertainty_guard.similarity.encoders import devices, models
from uncertainty_guard.similarity.encoders.devices import pick_device
from uncertainty_guard.similarity.encoders.models import Embedder, PairScorer
from uncertainty_guard.similarity.encoders.on_torch import OnTorch
from uncertainty_guard.testing import ScriptedChatModel

pytestmark = pytest.mark.slow

ENCODER = os.environ.get("ENCODER_FOLDER", "sentence-transformers/all-MiniLM-L6-v2")
CROSS_ENCODER = os.environ.get("CROSS_ENCODER_FOLDER", "cross-encoder/nli-deberta-v3-small")
TEXTS = ["Oslo", "It is Oslo.", "Bergen, on the west coast.", "The river floods each spring. " * 70]


def fresh():
    return Embedder(OnTorch.opened(ENCODER, "cpu", reads_pairs=False))


def test_cosines_stay_with_plain_fp32_whatever_shares_the_batch():
    plain = SentenceTransformer(ENCODER, device="cpu")
    alone = np.vstack([plain.encode([text], normalize_embeddings=True) for text in TEXTS])
    together = Embedder.shared(ENCODER).embed(TEXTS)
    assert together @ together.T == pytest.approx(alone @ alone.T, abs=0.01)


def test_pair_scores_stay_with_plain_fp32():
    pairs = list(zip(TEXTS[1:], TEXTS, strict=False))
    expected = CrossEncoder(CROSS_ENCODER, device="cpu").predict(pairs, apply_softmax=True)
    assert PairScorer.shared(CROSS_ENCODER).predict(pairs) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("most", [0, 2])
def test_out_of_memory_halves_the_batch_and_goes_on(monkeypatch, most):
    embedder, texts = fresh(), [f"Answer {number}" for number in range(7)]
    expected, forward = embedder._compute(texts), embedder.runner._forward

    def cramped(items):
        if len(items) > most:
            raise torch.OutOfMemoryError
        return forward(items)

    monkeypatch.setattr(embedder.runner, "_forward", cramped)
    if most:
        assert embedder.embed(texts) == pytest.approx(expected, abs=1e-3)
        assert embedder.runner.batch_tokens < 3 * embedder.read(texts)[0].tokens
    else:
        with pytest.raises(torch.OutOfMemoryError):
            embedder.embed(texts)


def shallow():
    """Most CPUs are very slow in half precision."""
    embedder = fresh()
    del embedder.runner.model.transformers_model.encoder.layer[1:]
    embedder.runner.model.max_seq_length = 16
    return embedder


def test_half_precision_is_kept_when_the_outputs_stay_close():
    embedder = shallow()
    exact = embedder._compute(TEXTS)
    assert embedder.runner.try_half_precision()
    half = embedder.embed(TEXTS)
    assert np.abs(half - exact).max() > 0
    assert half @ half.T == pytest.approx(exact @ exact.T, abs=0.01)


@pytest.mark.parametrize("is_later", [False, True])
def test_a_model_that_overflows_in_half_precision_runs_in_full(is_later):
    embedder = shallow()
    assert not is_later or embedder.runner.try_half_precision()
    next(
        m for m in embedder.runner.model.modules() if type(m) is torch.nn.Linear
    ).weight.data *= 1e7
    assert is_later or not embedder.runner.try_half_precision()
    assert np.isfinite(embedder.embed(TEXTS)).all()
    assert not embedder.runner.is_halved


def test_a_device_that_is_not_there_is_named(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(SettingsError, match="finds no cuda device"):
        UncertaintyGuard(ScriptedChatModel("Oslo"), device="cuda").invoke("Which city?")


@pytest.mark.parametrize(
    ("cuda", "mps", "asked", "picked"),
    [
        (True, True, None, "cuda"),
        (False, True, None, "cpu"),
        (False, True, "mps", "mps"),
        (False, False, None, "cpu"),
        (True, True, "cpu", "cpu"),
    ],
)
def test_the_best_device_is_picked_unless_one_is_named(monkeypatch, cuda, mps, asked, picked):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    assert pick_device(asked) == picked


def test_sixteen_threads_share_one_new_encoder(monkeypatch):

    opened, real = [], models.Embedder.__init__
    monkeypatch.setattr(models, "_shared", {})
    monkeypatch.setattr(models.Embedder, "__init__", lambda *args: opened.append(1) or real(*args))
    model = ScriptedChatModel(
        lambda said: f"It is {said[0].content}.", samples=[lambda said: f"Not {said[0].content}!"]
    )
    guard = UncertaintyGuard(model, similarity="cosine")

    def score(number):
        return Verdict.of(guard.invoke(f"route {number * 37}")).score

    with ThreadPoolExecutor(16) as pool:
        together = list(pool.map(score, range(16)))
    assert opened == [1]
    assert together == pytest.approx(list(map(score, range(16))), abs=0.01)


def test_cosine_flags_an_answer_that_it_could_not_read_to_the_end():
    opening = "The patient was seen again today. " * 100
    model = ScriptedChatModel(
        f"{opening}The dose is 5 mg", samples=[f"{opening}The dose is 500 mg"]
    )
    verdict = Verdict.of(UncertaintyGuard(model, similarity="cosine").invoke("Which dose?"))
    assert (verdict.status, "truncated" in codes(verdict)) == ("degraded", True)


def test_a_child_forked_after_cuda_was_used_falls_back_to_the_cpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(devices, "_process", process := devices._Process())
    assert pick_device(None) == "cuda"
    process._enter_child()
    assert pick_device(None) == "cpu"
    with pytest.raises(SettingsError, match="forked"):
        pick_device("cuda")
