"""Offline work on logs: labels, metrics, a certified threshold and the report.

The names in `__all__` are the public API. Each loads on first use, so that a web app which only
records feedback does not pay for pandas.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from uncertainty_guard.evaluation.calibrating import Calibration, calibrate
    from uncertainty_guard.evaluation.evaluating import Evaluation, evaluate
    from uncertainty_guard.evaluation.exporting import export, read_log
    from uncertainty_guard.evaluation.feedback import record_feedback
    from uncertainty_guard.evaluation.labelling import label

__all__ = [
    "Calibration",
    "Evaluation",
    "calibrate",
    "evaluate",
    "export",
    "label",
    "read_log",
    "record_feedback",
]

_MODULES = {
    "Calibration": "calibrating",
    "Evaluation": "evaluating",
    "calibrate": "calibrating",
    "evaluate": "evaluating",
    "export": "exporting",
    "label": "labelling",
    "read_log": "exporting",
    "record_feedback": "feedback",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
