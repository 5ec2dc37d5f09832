"""Runs a model on ONNX Runtime. It is exported once, and kept beside Hugging Face's cache."""

from __future__ import annotations

import hashlib
import tempfile
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import cached_assets_path

from uncertainty_guard.core.errors import SettingsError, missing_extra
from uncertainty_guard.similarity.encoders.batching import Rows

try:
    import onnx  # noqa: F401 - the exporter needs it
    import onnxruntime
except ImportError as error:
    raise SettingsError(str(missing_extra('device="onnx"', "onnx"))) from error

Features = Mapping[str, Any]

_FILE = "model.onnx"


class _WithRows(torch.nn.Module):
    def __init__(self, model: Any, rows: Callable[[Features], Any], names: list[str]) -> None:
        super().__init__()
        self.model, self.rows, self.names = model, rows, names

    def forward(self, *tensors: torch.Tensor) -> Any:
        return self.rows(self.model(dict(zip(self.names, tensors, strict=True))))


def exported(
    model: Any, rows: Callable[[Features], Any], example: Features
) -> Callable[[Features], Rows]:
    """A function that computes `rows(model(features))` on ONNX Runtime."""
    tensors = {name: value for name, value in example.items() if torch.is_tensor(value)}
    folder = cached_assets_path("uncertainty-guard", "onnx") / _fingerprint(model)
    if not folder.exists():
        _export(_WithRows(model, rows, list(tensors)).eval(), tensors, folder)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = torch.get_num_threads(), 4
    # Idle threads would spin, on the cores that the requests need.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(folder / _FILE, options, ["CPUExecutionProvider"])
    names = [one.name for one in session.get_inputs()]
    return lambda features: session.run(None, {name: features[name].numpy() for name in names})[0]


def _fingerprint(model: Any) -> str:
    """A hash of the model's weights, since a name or a folder may come to hold other weights."""
    digest = hashlib.sha256(repr(model).encode())
    for weights in model.state_dict().values():
        digest.update(weights.contiguous().numpy())
    return digest.hexdigest()[:32]


def _export(module: _WithRows, tensors: Features, folder: Path) -> None:
    """Export the model to `folder` in one rename, so that several workers may try at once."""
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        (draft := Path(scratch, "draft")).mkdir()
        torch.onnx.export(
            module,
            tuple(tensors.values()),
            str(draft / _FILE),
            input_names=list(tensors),
            dynamic_axes={name: {0: "batch", 1: "tokens"} for name in tensors},
            dynamo=False,
        )
        try:
            draft.rename(folder)
        except OSError:
            if not folder.exists():
                raise
