import json
import sys

from uncertainty_guard import Verdict
from uncertainty_guard.routes.abstain import ABSTENTION

__all__ = ["ABSTENTION", "QUESTION", "calls_made", "codes", "exact", "read_log"]

QUESTION = "What is the capital of Peru?"


def exact(first, second):
    """A similarity with round numbers, for tests that check arithmetic."""
    return float(first == second)


def codes(holder):
    holder = holder if hasattr(holder, "reasons") else Verdict.of(holder)
    return [reason.code for reason in holder.reasons]


def read_log(path):
    def refuse(constant):
        raise AssertionError(f"{constant} is not strict JSON")

    lines = path.read_text(encoding="utf-8").splitlines()
    return [json.loads(line, parse_constant=refuse) for line in lines]


def calls_made(function):
    count = 0

    def tally(frame, event, argument):
        nonlocal count
        count += 1

    sys.setprofile(tally)
    try:
        function()
    finally:
        sys.setprofile(None)
    return count
