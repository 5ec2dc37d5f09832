import gzip
import subprocess
import sys

import duckdb
import pytest
from evaluation.builders import read_csv, record

from uncertainty_guard import evaluation
from uncertainty_guard.core.errors import InputError
from uncertainty_guard.evaluation import export, read_log


def test_a_folder_a_glob_and_a_list_read_plain_and_gzipped_files(log, tmp_path):
    plain, other = log([record(1)], "a.jsonl"), log([record(2)], "other.txt")
    zipped = tmp_path / "b.jsonl.gz"
    zipped.write_bytes(gzip.compress(other.read_bytes()))
    for logs in (tmp_path, f"{tmp_path}/*.jsonl*", [plain, zipped, plain]):
        assert read_log(logs)["id"].tolist() == ["v1", "v2"]


def test_a_torn_last_line_is_reported_and_the_rest_kept(log):
    path = log([record(1), record(2), record(3)])
    path.write_bytes(path.read_bytes()[:-50])
    table = read_log(path)
    assert table["id"].tolist() == ["v1", "v2"]
    assert "line 3: it is torn" in table.attrs["warnings"][0]


def test_a_torn_gzip_file_keeps_its_whole_lines(log, tmp_path):
    zipped = tmp_path / "log.jsonl.gz"
    zipped.write_bytes(gzip.compress(log(map(record, range(200))).read_bytes())[:-200])
    table = read_log(zipped)
    assert 100 < len(table) < 200
    assert "cut short" in table.attrs["warnings"][0]


def test_a_newer_format_is_refused_by_name(log):
    with pytest.raises(InputError, match="line 2 has log format 3"):
        read_log(log([record(1), {"format": 3, "other": "layout"}]))


@pytest.mark.parametrize(
    ("records", "cause"),
    [([], "No log record"), ([{"question": "q", "answer": "a"}], "go through `score` first")],
)
def test_a_file_with_no_record_names_the_cause(log, records, cause):
    with pytest.raises(InputError, match=cause):
        read_log(log(records))


def test_a_copied_record_counts_once(log):
    table = read_log([log([record(1), record(2)]), log([record(2)], "copy.jsonl")])
    assert table["id"].tolist() == ["v1", "v2"]
    assert "count once: 1 (v2)" in table.attrs["warnings"][0]


def test_a_tool_call_is_the_drafts_text(log):
    row = record(1, draft="")
    row["evidence"]["draft"]["calls"] = [{"name": "refund", "args": {"amount": 10}}]
    assert read_log(log([row]))["draft"][0] == 'refund({"amount": 10})'


@pytest.mark.parametrize(
    "text", ["=1+1", "+1", "-1+A1", "@SUM(A1)", "\t=1", " =1", "x;=1", "x\n=1"]
)
def test_exported_text_is_no_formula(log, tmp_path, text):
    export(log([record(1, -0.25, draft=text)]), tmp_path / "out.csv")
    [row] = read_csv(tmp_path / "out.csv")
    assert row["draft"].replace("'", "") == text
    for cell in row["draft"].replace("\n", ";").split(";"):
        assert cell.strip()[0] not in "=+-@"
    assert row["score"] == "-0.25"


def test_parquet_keeps_texts_and_gaps(log, tmp_path):
    path = tmp_path / "it's.parquet"
    export(log([record(1, 0.1, True, draft="=东京'"), record(2, None)]), path)
    rows = duckdb.read_parquet(str(path)).select("draft, score, correct").fetchall()
    assert rows == [("=东京'", 0.1, True), ("Oslo", None, None)]


def test_export_replaces_a_file_only_when_told_and_an_input_never(log, tmp_path):
    path, taken = log([record(1)]), tmp_path / "taken.csv"
    taken.write_text("id,correct\nv1,yes\n")
    with pytest.raises(InputError, match="already exists"):
        export(path, taken)
    with pytest.raises(InputError, match="is an input"):
        export(path, taken, labels=taken, overwrite=True)
    assert taken.read_text() == "id,correct\nv1,yes\n"
    export(path, taken, overwrite=True)
    assert read_csv(taken)[0]["draft"] == "Oslo"


def test_the_public_names_stay():
    names = "Calibration Evaluation calibrate evaluate export label read_log record_feedback"
    assert {getattr(evaluation, name).__name__ for name in names.split()} <= {*evaluation.__all__}


def test_recording_feedback_loads_nothing_heavy():
    code = (
        "from uncertainty_guard.evaluation import record_feedback; import sys; print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"pandas", "scipy", "torch", "litellm"} & set(loaded)
