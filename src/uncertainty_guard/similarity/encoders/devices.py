"""Chooses the device for a local model, and guards its loading, in a forked child too."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from uncertainty_guard.core.errors import SettingsError
from uncertainty_guard.core.forking import after_fork

ONNX = "onnx"
"""The `device` that means the CPU, through ONNX Runtime."""


class _Process:
    """What a forked child must know of its parent."""

    def __init__(self) -> None:
        self.loading = threading.RLock()
        self.has_used_cuda = self.has_lost_cuda = False
        after_fork(self, _Process._enter_child)

    def _enter_child(self) -> None:
        self.loading, self.has_lost_cuda = threading.RLock(), self.has_used_cuda


_process = _Process()


def pick_device(requested: str | None) -> str:
    """The torch device to use: the one requested, or else the first of CUDA, MPS and the CPU.

    CUDA is ruled out in a child that was forked after its parent had used it, where torch fails.
    """
    import torch

    if _process.has_lost_cuda and (requested or "").startswith("cuda"):
        raise SettingsError(
            "CUDA was in use before this process was forked, so it cannot be used here. Call "
            "warmup() in each worker after the fork, or start workers with spawn."
        )
    if requested == ONNX or (_process.has_lost_cuda and requested is None):
        return "cpu"
    found: dict[str, Callable[[], bool]] = {
        "cuda": torch.cuda.is_available,
        "mps": torch.backends.mps.is_available,
    }
    kind, _, number = (requested or "").partition(":")
    if kind in found and not found[kind]():
        raise SettingsError(f"torch finds no {kind} device. Leave device out to use the CPU.")
    if kind == "cuda" and number and int(number) >= (count := torch.cuda.device_count()):
        raise SettingsError(f"There is no {requested}: torch finds {count} CUDA devices.")
    device = requested or next((name for name, is_there in found.items() if is_there()), "cpu")
    _process.has_used_cuda |= device.startswith("cuda")
    return device


def is_out_of_memory(error: RuntimeError) -> bool:
    """By its words too, since MPS raises a plain RuntimeError."""
    return type(error).__name__ == "OutOfMemoryError" or "out of memory" in str(error)


def one_load_at_a_time() -> AbstractContextManager[object]:
    return _process.loading


@contextmanager
def loading_quietly() -> Iterator[None]:
    """Silence transformers, and load one model at a time, since loading patches global state."""
    with _process.loading:
        from transformers.utils import logging

        bars_were_on, verbosity = logging.is_progress_bar_enabled(), logging.get_verbosity()
        logging.disable_progress_bar()
        logging.set_verbosity_error()
        try:
            yield
        finally:
            logging.set_verbosity(verbosity)
            if bars_were_on:
                logging.enable_progress_bar()
