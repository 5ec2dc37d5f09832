import json
import sys

import pytest

from uncertainty_guard import UncertaintyGuard, Verdict
from uncertainty_guard.routes.abstain import ABSTENTION as ABSTENTION

QUESTION = "What is the capital of Peru?"

KNOWN_MISS = pytest.mark.xfail(reason="the local models misread it")
"""Not strict, since a score near the threshold may fall on either side on another processor."""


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


def word_guard(*model, **settings):
    """A guard that compares answers by their words, and so loads no neural model."""
    return UncertaintyGuard(*model, **{"similarity": "jaccard", **settings})


def word_middleware(**settings):
    from uncertainty_guard import UncertaintyMiddleware

    return UncertaintyMiddleware(**{"similarity": "jaccard", **settings})


def payments():
    """A tool, and the list of the amounts that it has really paid."""
    from langchain_core.tools import tool

    paid = []

    @tool
    def pay(euros: int) -> str:
        """Send money."""
        paid.append(euros)
        return "sent"

    return pay, paid


def paying(*amounts, name="scripted"):
    """A model that calls `pay` with each amount in turn, and says "Done" after a tool."""
    from uncertainty_guard.testing import ScriptedChatModel, tool_call

    def reply(euros):
        return lambda said: "Done" if said[-1].type == "tool" else tool_call("pay", euros=euros)

    return ScriptedChatModel(list(map(reply, amounts)), model_name=name)
