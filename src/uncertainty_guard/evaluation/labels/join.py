"""Joins labels to a log by verdict id, and accounts for each label that is not used."""

from __future__ import annotations

import math
import re
from collections import Counter
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import pandas as pd

from uncertainty_guard.core.files import FilePaths, as_paths, some_of
from uncertainty_guard.evaluation.labels.read import Label, read_labels
from uncertainty_guard.evaluation.logs.entries import find_logs
from uncertainty_guard.evaluation.logs.frames import DELIVERS_DRAFT, Log, load_log

_BY_MODEL = re.compile(r"(match|judge|model)\b", re.IGNORECASE)
_MOST_NAMED = 100
_PROBLEMS = {
    "unmatched": "Unmatched labels, whose id is not in the log",
    "ambiguous": "Labels left out because several prompts in the log have their id",
    "duplicate": "Duplicate labels, which count once",
    "conflicting": "Conflicting labels, which are left out",
    "overruled": "Labels of a model, of feedback or of the log that another label overrules",
    "routed_feedback": "Labels on a routed reply, which say nothing about its draft",
}


@dataclass(frozen=True)
class Labelled:
    """A log whose rows have `correct`, `reply_correct`, `quality` and `labelled_by`."""

    log: Log
    problems: dict[str, list[str]]
    """The ids that each kind of problem concerns."""
    warnings: list[str]
    any_model_label: bool
    """Whether a model made any label in use, be it of a draft, a reply or a peer's answer."""

    @cached_property
    def drafts(self) -> pd.DataFrame:
        """The rows that the guard checked. Skipped ones are left out, as they have no score."""
        return self.log.rows[self.log.rows["status"] != "skipped"]

    @property
    def sources(self) -> dict[str, int]:
        counts = self.drafts["labelled_by"][self.drafts["correct"].notna()].value_counts()
        return {str(source): int(count) for source, count in counts.items()}

    @property
    def model_labelled(self) -> bool:
        return any(map(is_model, self.sources))

    def summary(self) -> dict[str, Any]:
        problems = {
            kind: {"count": len(ids), "ids": ids[:_MOST_NAMED]}
            for kind in _PROBLEMS
            for ids in [self.problems.get(kind, [])]
        }
        return {"sources": self.sources, "model_labelled": self.model_labelled, **problems}


def is_model(source: str) -> bool:
    return bool(_BY_MODEL.match(source))


def load_labelled(logs: FilePaths, labels: FilePaths | None, *, texts: bool = False) -> Labelled:
    """Read the logs and join the labels to them.

    If any file of labels is given, the log's own labels of drafts are not used.
    """
    warnings: list[str] = []
    # Labels are read first, so that a slip in a small file shows before a large log is read.
    given = [label for path in as_paths(labels) for label in read_labels(path, warnings)]
    # A feedback file often lies in the folder of the logs.
    files, label_files = find_logs(logs), {path.resolve() for path in as_paths(labels)}
    log = load_log([one for one in files if one.resolve() not in label_files] or files, texts=texts)
    problems: dict[str, list[str]] = {}
    by_model = False
    if as_paths(labels):
        log, by_model = _join(log, given, problems)
    else:
        known = log.rows[["correct", "quality"]].notna().any(axis=1)
        source = pd.Series("log", index=log.rows.index, dtype=object).where(known)
        log = replace(log, rows=log.rows.assign(reply_correct=math.nan, labelled_by=source))
    warnings += [
        f"{_PROBLEMS[kind]}: {len(ids):,} ({some_of(ids)})."
        for kind, ids in problems.items()
        if ids
    ]
    return Labelled(log, problems, [*log.warnings, *warnings], by_model)


def _join(log: Log, given: list[Label], problems: dict[str, list[str]]) -> tuple[Log, bool]:
    rows, values = log.rows, ["correct", "reply_correct", "quality"]
    labels = pd.DataFrame(map(vars, given), columns=[field.name for field in fields(Label)])
    labels = labels.astype(dict.fromkeys(values, float)).dropna(subset=values, how="all")
    labels = _in_log(labels, rows, problems)
    labels["trust"] = labels["labelled_by"].map(_trust)
    peers, peer_sources = _join_peers(log, labels[labels["peer"] != ""], problems)
    labels = labels[labels["peer"] == ""].copy()

    # What the caller got is the draft only if no route replaced it.
    delivered = labels["id"].isin(rows["id"][rows["action"].isin(DELIVERS_DRAFT)])
    labels["correct"] = labels["correct"].fillna(labels["reply_correct"].where(delivered))
    labels["reply_correct"] = labels["reply_correct"].where(~delivered)
    settled = {name: _settle(labels, name, problems) for name in values}
    joined = rows.assign(
        **{name: rows["id"].map(settled[name][name]).astype(float) for name in values}
    )
    sources = pd.concat([table["labelled_by"] for table in settled.values()])
    joined["labelled_by"] = rows["id"].map(sources[~sources.index.duplicated()]).astype(object)

    # Only the marks of a label that stands, so that an overruled one leaves none behind.
    stands = labels["correct"].eq(labels["id"].map(settled["correct"]["correct"]))
    marked = labels[stands & labels["wrong_spans"].notna()]
    spans = marked.groupby("id")["wrong_spans"].agg(lambda some: sum(some, ())).to_dict()
    joined["wrong_spans"] = pd.Series(list(map(spans.get, rows["id"])), rows.index, dtype=object)

    reply_only = joined["reply_correct"].notna() & joined["correct"].isna()
    problems["routed_feedback"] = rows["id"][reply_only].tolist()
    problems["overruled"] += rows["id"][(joined["correct"] - rows["correct"]).abs() == 1].tolist()
    for kind, ids in problems.items():
        problems[kind] = list(dict.fromkeys(ids))
    by_model = any(map(is_model, {*sources, *peer_sources}))
    return replace(log, rows=joined, peers=peers), by_model


def _join_peers(
    log: Log, labels: pd.DataFrame, problems: dict[str, list[str]]
) -> tuple[pd.DataFrame, list[str]]:
    if labels.empty:
        return log.peers, []
    keys = (
        log.peers["row"].map(log.rows["id"]).astype(str) + " peer: " + log.peers["peer"].astype(str)
    )
    labels = labels.assign(id=labels["id"].astype(str) + " peer: " + labels["peer"].astype(str))
    known = labels["id"].isin(keys)
    problems["unmatched"] += labels["id"][~known].tolist()
    settled = _settle(labels[known], "correct", problems)
    correct = keys.map(settled["correct"]).astype(float).fillna(log.peers["correct"])
    return log.peers.assign(correct=correct), settled["labelled_by"].tolist()


def _in_log(
    labels: pd.DataFrame, rows: pd.DataFrame, problems: dict[str, list[str]]
) -> pd.DataFrame:
    known = set(rows["id"])
    ids = labels["id"].tolist()
    if not known.issuperset(ids):
        spellings = Counter(map(_loosely, known))
        by_spelling = {_loosely(one): one for one in known if spellings[_loosely(one)] == 1}
        ids = [one if one in known else by_spelling.get(_loosely(one), one) for one in ids]
    labels = labels.assign(id=pd.Series(ids, index=labels.index, dtype=object))
    prompts = rows[["id", "prompt_hash"]].drop_duplicates()["id"]
    unmatched, ambiguous = (
        ~labels["id"].isin(known),
        labels["id"].isin(prompts[prompts.duplicated()]),
    )
    problems["unmatched"] = labels["id"][unmatched].tolist()
    problems["ambiguous"] = labels["id"][ambiguous].tolist()
    return labels[~unmatched & ~ambiguous].copy()


def _loosely(verdict_id: str) -> str:
    """An id without what a spreadsheet may change: case, a leading apostrophe, zeros or ".0"."""
    plain = verdict_id.strip().removeprefix("'").casefold()
    return number[1] if (number := re.fullmatch(r"0*(\d+)(\.0)?", plain[:100])) else plain


def _trust(source: str) -> int:
    return 0 if is_model(source) else 1 if source == "feedback" else 2


def _settle(labels: pd.DataFrame, name: str, problems: dict[str, list[str]]) -> pd.DataFrame:
    """One value for each id: that of the most trusted labels, if they agree."""
    stated = labels.dropna(subset=name)
    trusted = stated[stated["trust"] == stated.groupby("id")["trust"].transform("max")]
    conflicting = trusted.groupby("id")[name].transform("nunique") > 1
    agreed = trusted[~conflicting]
    # A draft's own row and the marks on its claims are two halves of one label.
    repeated = agreed.assign(by_claims=agreed["wrong_spans"].notna()).duplicated(
        ["id", "by_claims"]
    )
    settled = agreed.drop_duplicates("id").set_index("id")
    kept = stated["id"].map(settled[name]).astype(float)
    for kind, ids in (
        ("conflicting", trusted["id"][conflicting]),
        ("duplicate", agreed["id"][repeated]),
        ("overruled", stated["id"][kept.notna() & (kept != stated[name])]),
    ):
        problems.setdefault(kind, []).extend(ids)
    return settled
