"""Exports each model for ONNX Runtime once, beside Hugging Face's cache, for all processes."""

from __future__ import annotations

import json
import logging
import shutil
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock
from huggingface_hub import cached_assets_path

from uncertainty_guard.similarity.encoders.onnx import GRAPH, OnOnnx, TaskOnOnnx
from uncertainty_guard.similarity.encoders.pinned import REVISIONS, pinned_file
from uncertainty_guard.similarity.encoders.runner import Task

if TYPE_CHECKING:
    from uncertainty_guard.similarity.encoders.on_torch import OnTorch

_LAYOUT = 3
"""Raised when an export's files change, so that releases can share a cache."""
_SUMS = "sums.json"
_logger = logging.getLogger("uncertainty_guard")


def on_onnx(name: str, reads_pairs: bool) -> OnOnnx:
    @cache
    def original() -> OnTorch:
        from uncertainty_guard.similarity.encoders.on_torch import OnTorch

        return OnTorch.opened(name, "cpu", reads_pairs)

    def write(folder: Path) -> None:
        from uncertainty_guard.similarity.encoders.traced import write_traced

        write_traced(original(), folder)

    if name in REVISIONS:
        return OnOnnx(_exported(REVISIONS[name], write))
    # A name that is not pinned, or a folder, may come to hold other weights.
    from uncertainty_guard.similarity.encoders.traced import fingerprint

    return OnOnnx(_exported(fingerprint(original().model), write))


def task_on_onnx(name: str, task: Task) -> TaskOnOnnx:
    """For the states of a pinned DeBERTa-v3."""

    def write(folder: Path) -> None:
        from safetensors import safe_open

        from uncertainty_guard.similarity.encoders.deberta import write_graph

        config = json.loads(pinned_file(name, "config.json").read_bytes())
        with safe_open(pinned_file(name, "model.safetensors"), "np") as file:
            write_graph(
                folder / GRAPH, config, lambda key: file.get_tensor(f"deberta.{key}"), task.layers
            )

    return TaskOnOnnx(_exported("-".join(map(str, [REVISIONS[name], *task.layers])), write), task)


def _exported(version: str, write: Callable[[Path], None]) -> Path:
    """The folder appears in one rename, and is made again if it is ever found damaged."""
    folder = cached_assets_path("uncertainty-guard", "onnx") / f"{version}-{_LAYOUT}"
    if _is_whole(folder):
        return folder
    with FileLock(folder.with_suffix(".lock")):
        if _is_whole(folder):
            return folder
        if folder.exists():
            _logger.warning("The export in %s is damaged, and is being made again.", folder)
            shutil.rmtree(folder)
        # A process that was killed may have left one behind.
        shutil.rmtree(draft := folder.with_suffix(".draft"), ignore_errors=True)
        try:
            draft.mkdir()
            write(draft)
            sums = {path.name: _sum(path) for path in draft.iterdir()}
            (draft / _SUMS).write_text(json.dumps(sums), encoding="utf-8")
            return draft.rename(folder)
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def _is_whole(folder: Path) -> bool:
    try:
        sums = dict(json.loads((folder / _SUMS).read_bytes()))
        return GRAPH in sums and all(_sum(folder / name) == sums[name] for name in sums)
    except (OSError, ValueError, TypeError):
        return False


def _sum(path: Path) -> int:
    total = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            total = zlib.crc32(block, total)
    return total
