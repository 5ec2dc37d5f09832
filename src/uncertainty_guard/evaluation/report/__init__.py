"""The report: one HTML file that loads nothing, and whose size does not grow with the log."""

from __future__ import annotations

import base64
import hashlib
from importlib.resources import files
from typing import Any

import jinja2
import pandas as pd

from uncertainty_guard.evaluation.logs.frames import Log
from uncertainty_guard.evaluation.report.chart_data import chart_data, kinds_of
from uncertainty_guard.evaluation.report.replies import listings
from uncertainty_guard.evaluation.report.tables import cut, facts, tables


def render(results: dict[str, Any], log: Log, drafts: pd.DataFrame) -> str:
    template, script, style = (
        files(__name__).joinpath(name).read_text(encoding="utf-8")
        for name in ("page.html.jinja", "page.js", "page.css")
    )
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    return environment.from_string(template).render(
        results=results,
        warnings=[cut(warning, 2_000) for warning in results["warnings"]],
        facts=facts(results),
        tables=tables(results),
        charts=chart_data(log, drafts, results["threshold"]),
        listings=listings(log, drafts),
        trade=_trade(drafts),
        script=script,
        style=style,
        # A second line of defence behind escaping: the browser runs and fetches nothing else.
        policy=f"default-src 'none'; script-src {_digest(script)}; style-src {_digest(style)}",
    )


def _trade(drafts: pd.DataFrame) -> dict[str, tuple[int, int]]:
    """For each kind of reply, how many the threshold in use withholds, and of how many."""
    return {
        kind: (int((within & ~drafts["accepted"]).sum()), int(within.sum()))
        for kind, within in kinds_of(drafts).items()
    }


def _digest(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
