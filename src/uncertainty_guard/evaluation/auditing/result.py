"""The result of an audit, as plain data, in words and as a page that loads nothing."""

from __future__ import annotations

import base64
import hashlib
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2

from uncertainty_guard.claims.material import question_of
from uncertainty_guard.core.files import FilePath, new_file, require_free, some_of
from uncertainty_guard.core.verdict import Verdict
from uncertainty_guard.evaluation.auditing.checking import Checker
from uncertainty_guard.evaluation.auditing.shares import percent, share
from uncertainty_guard.evaluation.auditing.traffic import EXAMPLES, Traffic, shortened
from uncertainty_guard.evaluation.auditing.trials import KINDS, Plant, Trial, is_caught

CAVEAT = (
    "Planted errors are not real ones, which are often harder to catch. Without labels, a doubted "
    "reply may be wrong or right. This audit certifies nothing: for that, use `label` and "
    "`calibrate`."
)
_AROUND = 150


@dataclass(frozen=True)
class Audit:
    _results: dict[str, Any] = field(repr=False)
    _logs: tuple[Path, ...] = field(repr=False)

    @property
    def summary(self) -> str:
        return str(self._results["summary"])

    @property
    def warnings(self) -> list[str]:
        return list(self._results["warnings"])

    @property
    def caught(self) -> float | None:
        """The share of planted errors that were caught. None if none was checked."""
        found: float | None = self._results["caught"]["share"]
        return found

    @property
    def doubted(self) -> float:
        """The share of real replies that the guard doubted."""
        return float(self._results["doubted"]["share"])

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return deepcopy(self._results)

    def save_html(self, path: FilePath, *, overwrite: bool = False) -> None:
        """One file that loads nothing. It quotes the log's texts."""
        require_free(path, overwrite, self._logs)
        with new_file(path, overwrite) as draft:
            draft.write_text(render(self._results), encoding="utf-8", errors="replace")

    def __repr__(self) -> str:
        return f"Audit({self.summary!r})"


def results_of(traffic: Traffic, trials: Sequence[Trial], checker: Checker) -> dict[str, Any]:
    counts, tried = traffic.counts, [one for one in trials if one.verdicts]
    kinds = [_of_kind(kind, tried) for kind in KINDS]
    caught = share(sum(k["count"] for k in kinds), sum(k["of"] for k in kinds), len(tried))
    doubted = share(counts["doubted"], counts["checked"])
    setups = {repr(setup): setup for setup in (checker.setup_for(one.record) for one in tried)}
    planted = "No planted error was checked."
    if tried:
        planted = (
            f"The guard caught {caught['count']:,} of {caught['of']:,} planted errors: "
            f"{percent(caught)}."
        )
    real = f"It doubted {doubted['count']:,} of {doubted['of']:,} real replies: {percent(doubted)}."
    departures = (said for one in trials for said in checker.departures(one.record))
    return {
        "summary": f"{planted} {real if tried else real.replace('It', 'The guard', 1)}",
        "caveat": CAVEAT,
        "measured_instead": list(dict.fromkeys(departures))[:20],
        "setups": list(setups.values()),
        "caught": caught,
        "replies_planted_in": len(tried),
        "kinds": kinds,
        "doubted": doubted,
        "causes": traffic.causes.listed(counts["checked"]),
        "is_complete": not traffic.bad_lines and not any(one.failure for one in trials),
        "warnings": [*_of_the_log(traffic, trials), *_of_the_checks(trials)],
    }


def _of_kind(kind: str, trials: Sequence[Trial]) -> dict[str, Any]:
    checked = [
        (trial, plant, verdict)
        for trial in trials
        for plant, verdict in zip(trial.plants, trial.verdicts, strict=False)
        if plant.kind == kind
    ]
    missed = [one for one in checked if not is_caught(one[2])]
    return {
        "kind": kind,
        "title": KINDS[kind].title,
        **share(len(checked) - len(missed), len(checked)),
        "missed": [_example(*one) for one in missed[:EXAMPLES]],
    }


def _example(trial: Trial, plant: Plant, verdict: Verdict) -> dict[str, Any]:
    text, (start, end, new) = plant.spot.text, plant.edit
    return {
        "id": trial.record.verdict.id,
        "question": shortened(question_of(trial.record.evidence)),
        "field": plant.spot.field or None,
        "before": text[:start][-_AROUND:],
        "was": shortened(text[start:end]),
        "planted": shortened(new),
        "after": text[end:][:_AROUND],
        "source": shortened(plant.spot.near[0].in_full) if start < end else None,
        "score": verdict.score,
    }


def _of_the_log(traffic: Traffic, trials: Sequence[Trial]) -> Iterator[str]:
    counts = traffic.counts
    if traffic.bad_lines:
        yield f"Lines left out: {len(traffic.bad_lines):,}. {some_of(traffic.bad_lines, '; ')}"
    if counts["skipped"]:
        yield f"Replies that the guard skipped, which count nowhere: {counts['skipped']:,}."
    if counts["dropped"]:
        yield (
            f"Replies whose texts were dropped from the log: {counts['dropped']:,}. No error can "
            "be planted in them, and they give no examples. Log some traffic with its texts."
        )
    if not counts["accepted"]:
        yield "The guard accepted no reply, so none can take an error. Start with the causes."
    elif traffic.sample and not trials:
        yield (
            "No accepted reply has a value or a statement that its sources or the other answers "
            "give, so code cannot tell what would make it wrong."
        )


def _of_the_checks(trials: Sequence[Trial]) -> Iterator[str]:
    if anyway := sum(one.is_doubted_anyway for one in trials):
        yield (
            f"This set-up doubts {anyway:,} of the {len(trials):,} chosen replies with no error in "
            "them, though the log's accepted them. They are left out."
        )
    if failures := [one.failure for one in trials if one.failure]:
        lost = sum(len(t.plants) - len(t.verdicts) for t in trials if not t.is_doubted_anyway)
        yield f"Planted errors left unchecked, since checks failed: {lost:,}. {failures[0]}"
    evidence = [one.record.evidence for one in trials if one.verdicts]
    if any(one.unasked and not one.rests_on_context for one in evidence):
        yield "Adaptive sampling stopped early. A live guard may ask more about a wrong draft."
    if any(not one.is_declared or one.actions for one in evidence):
        yield (
            "Calls, and replies with no declared context, are checked against the logged answers, "
            "which lack the planted error. A model often repeats a real one, so expect fewer of "
            "those to be caught."
        )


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
