"""The audit as one HTML file, which has no script and loads nothing."""

from __future__ import annotations

import base64
import hashlib
from collections.abc import Mapping
from importlib.resources import files
from typing import Any

import jinja2

from uncertainty_guard.evaluation.auditing.shares import percent


def render(results: Mapping[str, Any]) -> str:
    template, style = (
        files(__package__).joinpath(name).read_text(encoding="utf-8")
        for name in ("page.html.jinja", "page.css")
    )
    digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    return environment.from_string(template).render(
        results=results,
        facts=facts(results),
        percent=percent,
        style=style,
        policy=f"default-src 'none'; style-src 'sha256-{digest}'",
    )


def facts(results: Mapping[str, Any]) -> list[str]:
    """How it was measured, for the page and the terminal."""
    said = [
        "Checked with " + ", ".join(f"{k} {v}" for k, v in setup.items() if v is not None) + "."
        for setup in results["setups"][:5]
    ]
    said.append(
        f"Replies with planted errors: {results['replies_planted_in']:,}, one error at a time, by "
        f"seed {results['seed']}. Ranges are 95% Wilson intervals."
    )
    if results["cost"]:
        spent = results["cost"]["spent"]
        price = "" if spent["money"] is None else f", for ${spent['money']:.2f}"
        said.append(f"Calls to the judge: {spent['calls']:,}{price}.")
    return said
