"""An evaluation's results as tables of text, for the terminal and the report alike."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from uncertainty_guard.evaluation.analysis.metrics import TITLES

_MOST_ROWS = 50
_LONGEST_CELL = 200

Row = Mapping[str, Any]
Column = tuple[str, str, Callable[[Any], str]]
"""A key of the rows, its heading, and how a value is written."""

_count, _share = "{:,.0f}".format, "{:.1%}".format
_metric, _score = "{:z.3f}".format, "{:z.4g}".format


def _amount(value: float) -> str:
    return f"{value:,.0f}" if value >= 1000 else f"{value:.4g}"


def _counts(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{name} {number:,}" for name, number in counts.items())


_BANDS: list[Column] = [
    ("au", "AU", str),
    ("au_at_most", "AU up to", _metric),
    ("rows", "Drafts", _count),
    ("wrong", "Wrong", _count),
    ("eu_when_right", "EU when right", _metric),
    ("eu_when_wrong", "EU when wrong", _metric),
    ("auroc", "AUROC of EU", _metric),
]
_PEERS: list[Column] = [
    ("peer", "Peer", str),
    ("asked", "Asked", _count),
    ("failed", "Gave nothing", _count),
    ("accuracy", "Accuracy", _share),
    ("loses_right_answers", "Alone right", _share),
    ("loses_checks", "Sole voice", _count),
    ("loses_auroc", "AUROC lost", _metric),
    ("saves_answers", "Answers a check", _amount),
    ("saves_text", "Share of peer text", _share),
    ("saves_money", "Money a check", _amount),
]
_SEGMENTS: list[Column] = [
    ("segment", "Segment", str),
    ("drafts", "Drafts", _count),
    ("labelled", "Labelled", _count),
    ("coverage", "Accepted", _share),
    ("error_accepted", "Wrong among accepted", _share),
    ("error_unguarded", "Wrong unguarded", _share),
    ("right_routed", "Right but routed", _share),
    ("auroc", "AUROC", _metric),
]
_FITTING: list[Column] = [
    ("rows", "Drafts", _count),
    ("built_in_auroc", "Built in: AUROC within folds", _metric),
    ("fitted_auroc", "Fitted: AUROC within folds", _metric),
    ("gain", "Gain", "{:+z.3f}".format),
]
_WITNESSES: list[Column] = [
    ("witnesses", "Witnesses", ", ".join),
    ("calls", "Extra calls a check", _amount),
    ("money", "Money a check", _amount),
    ("auroc", "AUROC within folds", _metric),
]
_ROUTES: list[Column] = [
    ("route", "Route", str),
    ("tried", "Tried", _count),
    ("failed", "Failed", _count),
    ("still_uncertain", "Still uncertain", _count),
    ("replies", "Replies", _count),
    ("wrong_drafts", "Wrong drafts", _count),
    ("right_drafts", "Right drafts", _count),
    ("fixed", "Fixed", _count),
    ("broke", "Broke", _count),
    ("accuracy_gain", "Accuracy gained", _share),
]
_ESCALATION: list[Column] = [
    ("escalated", "Escalated", "{:.0%}".format),
    ("accuracy", "Accuracy, least certain first", _share),
    ("accuracy_at_random", "Accuracy, at random", _share),
]
_COSTS: list[Column] = [
    ("model", "Model", str),
    ("calls", "Calls", _amount),
    ("input_tokens", "Tokens in", _amount),
    ("output_tokens", "Tokens out", _amount),
    ("seconds", "Seconds", _amount),
    ("money", "Money", _amount),
]
_DOUBTS: list[Column] = [
    ("reason", "Reason", str),
    ("status", "Status", str),
    ("claims", "Claims", _count),
    ("drafts", "Drafts", _count),
]
_REASONS: list[Column] = [
    ("source", "Source", str),
    ("code", "Code", str),
    ("checks", "Checks", _count),
]


@dataclass(frozen=True)
class Table:
    title: str
    note: str
    header: list[str]
    rows: list[list[str]]


def tables(results: Row) -> dict[str, Table]:
    """The tables that have any values, by name and in reading order."""
    by = " (model-labelled)" if results["model_labelled"] else ""
    methods: list[Column] = [("method", "Method", str), ("scored", "Scored", _count)]
    methods += [(key, title, _metric) for key, title in TITLES.items()]
    spread = results["traffic"]["scores"]
    found = {
        "methods": _table(
            f"Methods{by}",
            "95% intervals in brackets. A lower AURC is better, and a higher value of the rest. "
            "A draft with no score counts as routed.",
            methods,
            results["methods"],
        ),
        "segments": _table(f"By {results['by']}{by}", "", _SEGMENTS, results["segments"]),
        "fitting": _table(
            f"What fitting gains{by}",
            "Each draft is scored by weights that were fitted on other groups. `calibrate --fit` "
            "makes such a score. Only scored drafts of one fold are ranked against each other, so "
            "these differ from the AUROC under Methods, which is the one to quote.",
            _FITTING,
            [results["fitting"]] if results["fitting"] else [],
        ),
        "witnesses": _table(
            f"The cheapest witnesses{by}",
            "The last row is the cheapest set found that stays within 0.01 of the first row's "
            "AUROC. Smaller sets are measured with a fitted score on unseen groups, so log one "
            "and calibrate it with --fit before you rely on it.",
            _WITNESSES,
            results["witnesses"],
        ),
        "confident_errors": _table(
            f"Confident errors{by}",
            "Where AU is low the model agrees with itself, and only the peers (EU) can object.",
            _BANDS,
            results["confident_errors"],
        ),
        "peers": _table(f"Peers{by}", _peer_note(results["ensemble"]), _PEERS, results["peers"]),
        "routes": _table(f"Routes{by}", "", _ROUTES, results["routes"]),
        "escalation": _table(f"Escalation{by}", "", _ESCALATION, results["escalation"]),
        "cost": _cost_table(results, by),
        "scores": _table(
            f"Spread of {results['method']}", "", [(key, key, _score) for key in spread], [spread]
        ),
        "doubts": _table("Doubted claims", "", _DOUBTS, results["doubts"]),
        "reasons": _table("Failures and notes", "", _REASONS, results["traffic"]["reasons"]),
    }
    return {name: table for name, table in found.items() if table.header}


def facts(results: Row) -> list[str]:
    """The results that are given as sentences and not in a table."""
    traffic, threshold = results["traffic"], results["threshold"]
    lines = [
        f"Deciding score: {results['method']}, with the similarity "
        f"{results['settings']['similarity']} and "
        f"{'no threshold' if threshold is None else f'the threshold {threshold:g}'}.",
        f"Statuses: {_counts(traffic['statuses'])}. Actions on the checked drafts: "
        f"{_counts(traffic['actions'])}.",
    ]
    if sources := results["labels"]["sources"]:
        lines.append(f"Labels: {_counts(sources)}.")
    if None not in (results["wrong_routed"], results["right_routed"]):
        lines.append(
            f"It routes {results['wrong_routed']:.0%} of the wrong drafts and "
            f"{results['right_routed']:.0%} of the right ones."
        )
    if estimate := results["error_probability"]:
        lines.append(
            f"The estimated chance of error ({estimate['estimate']}) has a calibration error of "
            f"{estimate['calibration_error']:.3f} on {estimate['rows']:,} drafts that did not "
            "fit it."
        )
    if drift := results["drift"]:
        lines.append(
            f"Drift from the policy's data: {'yes' if drift['drifted'] else 'none shown'} "
            f"(p = {drift['p_value']:.2g}). It accepted {drift['coverage_then']:.0%} of prompts "
            f"then, and accepts {drift['coverage_now']:.0%} now."
        )
    peers_answered = any(peer["saves_answers"] for peer in results["peers"])
    is_lacking = not {"au", "eu"} <= {row["method"] for row in results["methods"]}
    if is_lacking and peers_answered and results["settings"]["samples"]:
        lines.append(
            "The log lacks au or eu, which show the confident errors. To add them, run it through "
            "`score --also-score au --also-score eu`."
        )
    return [cut(line, 1_000) for line in lines]


def cut(text: str, length: int = _LONGEST_CELL) -> str:
    if len(text) <= length:
        return text
    return f"{text[:length]}… ({len(text) - length:,} more characters)"


def _peer_note(ensemble: Row | None) -> str:
    note = (
        "Dropping a peer loses the questions where it alone is right and the checks where it was "
        "the sole voice, and saves its answers."
    )
    if not ensemble:
        return note
    return (
        f"{note} On {ensemble['rows']:,} questions, Jaccard redundancy is "
        f"{_cell(ensemble, 'jaccard_redundancy', _metric)} and oracle coverage gain is "
        f"{_cell(ensemble, 'oracle_coverage_gain', _share)}."
    )


def _cost_table(results: Row, by: str) -> Table:
    cost, rows, note = results["cost"], [], ""
    if cost:
        rows = [{**cost, "model": f"All {cost['checks']:,} checks"}]
        if cost["per_wrong_caught"]:
            rows.append({**cost["per_wrong_caught"], "model": f"Each wrong answer caught{by}"})
        if cost["unpriced_checks"]:
            note = f"Checks that used a model with no known price: {cost['unpriced_checks']:,}."
    return _table("Cost", note, _COSTS, [*rows, *results["cost_by_model"]])


def _table(title: str, note: str, columns: Sequence[Column], rows: Sequence[Row]) -> Table:
    """The rows as a table of text, without the columns that have no value at all."""
    shown = [one for one in columns if any(row.get(one[0]) is not None for row in rows)]
    if len(rows) > _MOST_ROWS:
        note = f"{note} These are {_MOST_ROWS} of {len(rows):,} rows; --json has all.".strip()
    cells = [[_cell(row, key, write) for key, _, write in shown] for row in rows[:_MOST_ROWS]]
    return Table(cut(title), note, [heading for _, heading, _ in shown], cells)


def _cell(row: Row, key: str, write: Callable[[Any], str]) -> str:
    if row.get(key) is None:
        return "n/a"
    low, high = row.get(f"{key}_low"), row.get(f"{key}_high")
    interval = "" if low is None or high is None else f" [{low:z.2f},\xa0{high:z.2f}]"
    return cut(write(row[key])) + interval
