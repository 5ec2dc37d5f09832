"""Whether the labelled rows look like independent, random draws from the traffic."""

from __future__ import annotations

from collections.abc import Sequence

import pandas as pd
from scipy.stats import fisher_exact, ks_2samp

_SURPRISE = 0.01
_ADVICE = (
    "The results may not hold for your traffic. Label a random sample, withheld drafts included; "
    "`uncertainty-guard label` draws one."
)


def one_row_a_prompt(drafts: pd.DataFrame, key: Sequence[str] = ("prompt_hash",)) -> pd.DataFrame:
    """The first labelled row of each prompt, or its first row, in an order that hashes decide.

    That order is random with respect to scores and labels, and the same on every run.
    """
    ranked = drafts.assign(
        unlabelled=drafts["correct"].isna(),
        shuffle=pd.util.hash_array(drafts["prompt_hash"].to_numpy(object)),
    ).sort_values("unlabelled", kind="stable")
    return ranked.drop_duplicates(list(key)).sort_values("shuffle", kind="stable")


def in_groups(drafts: pd.DataFrame) -> pd.DataFrame:
    """The rows that count, in an order that hashes decide, each with its independent `unit`.

    A unit is a group, or a prompt that has none. A prompt stays in the first unit that has it
    labelled, so that no two units share one. It counts once in each segment that has it.
    """
    key = list(drafts.columns.intersection(["prompt_hash", "segment"]))
    if drafts["group"].isna().all():
        rows = one_row_a_prompt(drafts, key)
        return rows.assign(unit=rows["prompt_hash"])
    names = ("group " + drafts["group"].astype(object)).fillna(drafts["prompt_hash"])
    rows = drafts.assign(unit=names.astype(object), unlabelled=drafts["correct"].isna())
    rows = rows.sort_values("unlabelled", kind="stable")
    is_home = rows["unit"] == rows.groupby("prompt_hash")["unit"].transform("first")
    rows = rows[is_home & (rows["group"].notna() | ~rows.duplicated(key))]
    shuffle, within = (pd.util.hash_array(rows[name].to_numpy(object)) for name in ("unit", "id"))
    return rows.assign(shuffle=shuffle, within=within).sort_values(["shuffle", "within"])


def repeated_labels(drafts: pd.DataFrame) -> int:
    return int(drafts["prompt_hash"][drafts["correct"].notna()].duplicated().sum())


def bias_warnings(drafts: pd.DataFrame) -> list[str]:
    """A warning if the labelled drafts do not look like a random sample.

    `drafts` must have one row for each prompt, or a popular one would make a fair sample look
    biased.
    """
    labelled = drafts["correct"].notna()
    signs = []
    if feedback := (drafts["labelled_by"][labelled] == "feedback").sum():
        signs.append(f"{feedback:,} come from feedback, and users choose what to rate")
    if labelled.any() and not labelled.all():
        signs += _differences(drafts, drafts["score"], labelled)
    return [f"The labels look biased: {'; '.join(signs)}. {_ADVICE}"] if signs else []


def _differences(drafts: pd.DataFrame, scores: pd.Series, labelled: pd.Series) -> list[str]:
    accepted = drafts["action"] == "accept"
    table = [[(some & accepted).sum(), (some & ~accepted).sum()] for some in (labelled, ~labelled)]
    if fisher_exact(table).pvalue < _SURPRISE:
        return [
            f"{accepted[labelled].mean():.0%} of the labelled drafts were accepted, against "
            f"{accepted[~labelled].mean():.0%} of the others"
        ]
    ours, others = scores[labelled].dropna(), scores[~labelled].dropna()
    if (
        min(len(ours), len(others)) > 1
        and ks_2samp(ours, others, method="asymp").pvalue < _SURPRISE
    ):
        return [
            f"the labelled drafts' scores are spread unlike the others' (median "
            f"{ours.median():.3g} against {others.median():.3g})"
        ]
    if not drafts["correct"].any() and labelled.sum() >= 10:
        return ["every label says wrong, as if only complaints were kept"]
    return []
