"""Exports any model of sentence-transformers to ONNX, by tracing it with torch."""

from __future__ import annotations

import hashlib
import json
import shutil
import uuid
import warnings
from pathlib import Path
from typing import Any

import onnx
import torch

from uncertainty_guard.core.errors import SettingsError
from uncertainty_guard.similarity.encoders.native import loading_quietly
from uncertainty_guard.similarity.encoders.on_torch import OnTorch
from uncertainty_guard.similarity.encoders.onnx import FACTS, GRAPH, TOKENIZER, OnOnnx


class _WithRows(torch.nn.Module):
    def __init__(self, runner: OnTorch, names: list[str]) -> None:
        super().__init__()
        self.model, self.rows, self.names = runner.model, runner.rows, names

    def forward(self, *tensors: torch.Tensor) -> Any:
        return self.rows(self.model(dict(zip(self.names, tensors, strict=True))))


def write_traced(runner: OnTorch, folder: Path) -> None:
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
    # onnx refuses a name that a file of the working directory has.
    weights = f"{uuid.uuid4().hex}.weights"
    onnx.save(
        onnx.load(whole / GRAPH), folder / GRAPH, save_as_external_data=True, location=weights
    )
    shutil.rmtree(whole)
    shutil.copymode(folder / GRAPH, folder / weights)
    tokenizer = runner.model.tokenizer
    tokenizer.backend_tokenizer.save(str(folder / TOKENIZER))
    facts = {
        name: getattr(runner, name) for name in ("reads_pairs", "max_tokens", "labels", "prompt")
    }
    facts |= {"unknown_id": tokenizer.unk_token_id, "pad_id": tokenizer.pad_token_id}
    (folder / FACTS).write_text(json.dumps(facts), encoding="utf-8")
    if not OnOnnx(folder).stays_near(runner.run(runner.probes)):
        raise SettingsError('This model scores differently on ONNX Runtime. Use device="cpu".')


def fingerprint(model: Any) -> str:
    digest = hashlib.sha256(repr((model, model.max_seq_length, model.prompts)).encode())
    for weights in model.state_dict().values():
        digest.update(weights.contiguous().numpy())
    return digest.hexdigest()[:40]
