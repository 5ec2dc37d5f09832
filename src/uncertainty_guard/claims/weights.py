"""The weights that benchmarks/fit_claims.py fits, and writes to weights.json."""

from __future__ import annotations

import json
from functools import cache
from importlib.resources import files

from uncertainty_guard.estimators.claims import Weights


@cache
def weights_for(has_models: bool) -> Weights:
    fitted = json.loads(files(__package__).joinpath("weights.json").read_text(encoding="utf-8"))
    weights: Weights = fitted["with_models" if has_models else "words_alone"]
    return weights
