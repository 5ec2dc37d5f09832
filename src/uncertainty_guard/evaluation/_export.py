"""A log as one flat table: a DataFrame, CSV or Parquet."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path

import pandas as pd

from uncertainty_guard.core.errors import InputError
from uncertainty_guard.core.files import FilePath, FilePaths, as_paths, new_file, require_free
from uncertainty_guard.evaluation.labels.join import is_model, load_labelled
from uncertainty_guard.evaluation.logs.entries import find_logs
from uncertainty_guard.evaluation.logs.scales import has_two_scales
from uncertainty_guard.evaluation.spreadsheets import write_csv

_SETTINGS = [
    "model",
    "peers",
    "samples",
    "peer_samples",
    "similarity",
    "judge",
    "reader",
    "scoring_revision",
]
_YES_OR_NO = ["correct", "reply_correct", "stronger_correct"]
_TWO_SCALES = (
    "Claim scores are as they were logged, and have another scale below scoring_revision 5."
)


def read_log(logs: FilePaths, labels: FilePaths | None = None) -> pd.DataFrame:
    """Read logs into a DataFrame that has a row for each record.

    `logs` is one or more files, folders or globs. `labels` is one or more CSV or JSON lines files,
    which are joined to the records by verdict id.

    A row has the question, the draft, the verdict, the labels, `cost_*` columns and a
    `score_<method>` column for each method. Lines and labels that were left out are named in
    `frame.attrs["warnings"]`.
    """
    data = load_labelled(logs, labels, texts=True)
    log, rows = data.log, data.log.rows
    setups = pd.DataFrame(
        {**asdict(setup), "peers": ", ".join(setup.peers)} for setup in log.setups
    )[_SETTINGS]
    table = rows.join(setups, on="setup").drop(columns=["setup", "file", "line", "gold"])
    table = table.astype(dict.fromkeys(_YES_OR_NO, "boolean"))
    table = table.astype(
        dict.fromkeys(["time", "model", "judge", "reader", "labelled_by"], "string")
    )
    table["model_labelled"] = rows["labelled_by"].isin(set(filter(is_model, data.sources)))
    table = table.join(log.costs.set_index("row").add_prefix("cost_"))
    table = table.join(log.scores.add_prefix("score_")).reset_index(drop=True)
    table.attrs["warnings"] = (
        [*data.warnings, _TWO_SCALES] if has_two_scales(log) else data.warnings
    )
    return table


def export(
    logs: FilePaths, output: FilePath, labels: FilePaths | None = None, *, overwrite: bool = False
) -> pd.DataFrame:
    """Write logs as one table to `output`, a .csv or .parquet file, and return the table.

    `logs`, `labels` and the table are those of `read_log`. An existing file is replaced only with
    `overwrite`. In CSV, text that a spreadsheet would run as a formula gets an apostrophe before
    it.
    """
    suffix = Path(output).suffix.lower()
    if suffix not in (".csv", ".parquet"):
        raise InputError(f"{output} must end in .csv or .parquet.")
    require_free(output, overwrite, [*find_logs(logs), *as_paths(labels)])
    table = read_log(logs, labels)
    with new_file(output, overwrite) as draft:
        if suffix == ".csv":
            cells = table.astype(object).where(table.notna(), None)
            write_csv(draft, list(table), cells.itertuples(index=False))
        else:
            _write_parquet(table, draft)
    return table


def _write_parquet(table: pd.DataFrame, path: Path) -> None:
    import duckdb

    try:
        with duckdb.connect() as connection:
            connection.from_df(table).write_parquet(str(path))
    except duckdb.IOException as error:
        raise InputError(f"The Parquet file cannot be written: {error}") from None
