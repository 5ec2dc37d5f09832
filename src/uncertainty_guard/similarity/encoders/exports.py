"""Exports each model for ONNX Runtime once, beside Hugging Face's cache, for all processes."""

from __future__ import annotations

import hashlib
import json
import shutil
import warnings
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from filelock import FileLock
from huggingface_hub import cached_assets_path

from uncertainty_guard.core.errors import SettingsError
from uncertainty_guard.similarity.encoders.devices import loading_quietly
from uncertainty_guard.similarity.encoders.onnx import FACTS, GRAPH, TOKENIZER, OnOnnx
from uncertainty_guard.similarity.encoders.pinned import REVISIONS

if TYPE_CHECKING:
    from uncertainty_guard.similarity.encoders.on_torch import OnTorch

_LAYOUT = 2
"""Raised when an export's files change, so that releases can share a cache."""


def on_onnx(name: str, reads_pairs: bool) -> OnOnnx:
    original = cache(partial(_on_torch, name, reads_pairs))
    # A name that is not pinned, or a folder, may come to hold other weights.
    version = REVISIONS.get(name) or _fingerprint(original().model)
    folder = cached_assets_path("uncertainty-guard", "onnx") / f"{version}-{_LAYOUT}"
    if not folder.exists():
        _export_once(folder, original)
    return OnOnnx(folder)


def _on_torch(name: str, reads_pairs: bool) -> OnTorch:
    from uncertainty_guard.similarity.encoders.on_torch import OnTorch

    return OnTorch.opened(name, "cpu", reads_pairs)


def _fingerprint(model: Any) -> str:
    digest = hashlib.sha256(repr((model, model.max_seq_length, model.prompts)).encode())
    for weights in model.state_dict().values():
        digest.update(weights.contiguous().numpy())
    return digest.hexdigest()[:40]


def _export_once(folder: Path, original: Callable[[], OnTorch]) -> None:
    """The folder appears in one rename, and only after it has given the original's outputs."""
    with FileLock(folder.with_suffix(".lock")):
        if folder.exists():
            return
        # A process that was killed may have left one behind.
        shutil.rmtree(draft := folder.with_suffix(".draft"), ignore_errors=True)
        try:
            draft.mkdir()
            _write(runner := original(), draft)
            if not OnOnnx(draft).stays_near(runner.run(runner.probes)):
                raise SettingsError(
                    'This model scores differently on ONNX Runtime. Use device="cpu".'
                )
            draft.rename(folder)
        finally:
            shutil.rmtree(draft, ignore_errors=True)


class _WithRows(torch.nn.Module):
    def __init__(self, runner: OnTorch, names: list[str]) -> None:
        super().__init__()
        self.model, self.rows, self.names = runner.model, runner.rows, names

    def forward(self, *tensors: torch.Tensor) -> Any:
        return self.rows(self.model(dict(zip(self.names, tensors, strict=True))))


def _write(runner: OnTorch, folder: Path) -> None:
    import onnx

    # Other shapes than the probes', so that a size fixed by the export would show.
    example = runner.features(runner.probes[1:4])
    tensors = {name: value for name, value in example.items() if torch.is_tensor(value)}
    (whole := folder / "whole").mkdir()
    with warnings.catch_warnings(action="ignore"), loading_quietly():
        torch.onnx.export(
            _WithRows(runner, list(tensors)).eval(),
            tuple(tensors.values()),
            str(whole / GRAPH),
            input_names=list(tensors),
            dynamic_axes={name: {0: "batch", 1: "tokens"} for name in tensors},
            dynamo=False,
        )
    # Weights in a file of their own are mapped, so that unused words of a vocabulary cost nothing.
    onnx.save(
        onnx.load(whole / GRAPH), folder / GRAPH, save_as_external_data=True, location="weights"
    )
    shutil.rmtree(whole)
    shutil.copymode(folder / GRAPH, folder / "weights")
    tokenizer = runner.model.tokenizer
    tokenizer.backend_tokenizer.save(str(folder / TOKENIZER))
    facts = {
        name: getattr(runner, name) for name in ("reads_pairs", "max_tokens", "labels", "prompt")
    }
    facts |= {"unknown_id": tokenizer.unk_token_id, "pad_id": tokenizer.pad_token_id}
    (folder / FACTS).write_text(json.dumps(facts), encoding="utf-8")
