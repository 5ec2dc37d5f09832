"""Chooses the device for a local model, and the number of its threads."""

from __future__ import annotations

import os
import sys
from contextlib import AbstractContextManager
from typing import Any

from uncertainty_guard.core.cores import usable_cores
from uncertainty_guard.core.errors import SettingsError
from uncertainty_guard.core.forking import after_fork
from uncertainty_guard.similarity.encoders.native import native_work, one_load_at_a_time

ONNX = "onnx"
"""The `device` that means the CPU, through ONNX Runtime."""
_DRIVERS = ("/dev/nvidiactl", "/dev/nvmap", "/dev/dxg", "/dev/kfd")
"""On Linux, one of these exists if there is a GPU: NVIDIA's, Jetson's, WSL's or AMD's."""


class _Process:
    """What a forked child must know of its parent."""

    def __init__(self) -> None:
        self.has_used_cuda = self.has_lost_cuda = False
        after_fork(self, _Process._enter_child)

    def _enter_child(self) -> None:
        self.has_lost_cuda = self.has_used_cuda


_process = _Process()


def pick_device(requested: str | None) -> str:
    """The torch device to use: the one requested, or else CUDA if it is there, or else the CPU.

    MPS must be asked for, since it aborts the process if any two threads use it at once. CUDA is
    ruled out in a child that was forked after its parent had used it, where torch fails.
    """
    if _process.has_lost_cuda and (requested or "").startswith("cuda"):
        raise SettingsError(
            "CUDA was in use before this process was forked, so it cannot be used here. Call "
            "warmup() in each worker after the fork, or start workers with spawn."
        )
    if requested in (ONNX, "cpu") or (requested is None and not _may_have_cuda()):
        return "cpu"
    with native_work():
        import torch

        found: dict[str, Any] = {"cuda": torch.cuda, "mps": torch.backends.mps}
        kind, _, number = (requested or "").partition(":")
        if kind in found and not found[kind].is_available():
            raise SettingsError(f"torch finds no {kind} device. Leave device out to use the CPU.")
        if kind == "cuda" and number and int(number) >= (count := torch.cuda.device_count()):
            raise SettingsError(f"There is no {requested}: torch finds {count} CUDA devices.")
        device = requested or ("cuda" if torch.cuda.is_available() else "cpu")
    _process.has_used_cuda |= device.startswith("cuda")
    return device


def _may_have_cuda() -> bool:
    """Without torch if it can be told, since importing that takes seconds."""
    if _process.has_lost_cuda:
        return False
    return "torch" in sys.modules or sys.platform == "win32" or any(map(os.path.exists, _DRIVERS))


def using(device: str) -> AbstractContextManager[None]:
    """Held for each pass. On MPS, loads and passes all take turns."""
    return one_load_at_a_time() if device.startswith("mps") else native_work()


def model_threads() -> int:
    """The usable cores, or fewer if the user has told torch or OpenMP so."""
    limits = [usable_cores()]
    if (asked := os.environ.get("OMP_NUM_THREADS", "")).isdecimal():
        limits.append(int(asked))
    if of_torch := getattr(sys.modules.get("torch"), "get_num_threads", None):
        limits.append(of_torch())
    return max(1, min(limits))


def is_out_of_memory(error: Exception) -> bool:
    """By its words too, since MPS and cuBLAS raise a plain RuntimeError."""
    said = f"{type(error).__name__} {error}"
    return any(sign in said for sign in ("OutOfMemoryError", "out of memory", "ALLOC_FAILED"))
