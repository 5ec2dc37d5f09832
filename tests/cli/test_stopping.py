"""A command writes whole or not at all, and stops at once with paid work saved."""

import gzip
import io
import itertools
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from evaluation.builders import read_csv, traffic, write_log
from loopback import KEY, Reply

from uncertainty_guard.cli import main
from uncertainty_guard.evaluation.logs import score_row

ROW = json.dumps({"question": "?", "answer": "Lima", "samples": ["Lima"]}) + "\n"


@pytest.mark.parametrize(
    ("trouble", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (None, 2)]
)
def test_a_stopped_score_leaves_the_old_log(tmp_path, monkeypatch, trouble, status):
    real, rows = score_row.score_row, itertools.count()

    def third_row_fails(*args, **kwargs):
        if next(rows) == 2:
            if trouble is None:
                raise OSError("No space left on device")
            signal.raise_signal(trouble)
        return real(*args, **kwargs)

    monkeypatch.setattr(score_row, "score_row", third_row_fails)
    monkeypatch.chdir(tmp_path)
    Path("rows").write_text(ROW * 5)
    Path("log").write_text("old")
    assert main(["score", "rows", "-o", "log", "--overwrite", "--similarity", "jaccard"]) == status
    assert (Path("log").read_text(), sorted(os.listdir())) == ("old", ["log", "rows"])


@pytest.mark.slow
def test_ctrl_c_stops_a_hanging_judge_and_keeps_its_grades(server, tmp_path):
    server.peer(*["correct"] * 10, *[Reply(delay=600)] * 20, name="judge")
    log, sheet = write_log(tmp_path / "log.jsonl", traffic(30)), tmp_path / "sheet.csv"
    command = [sys.executable, "-m", "uncertainty_guard.cli", "label", log, "-o", sheet]
    command += ["--judge", "openai/judge", "--api-base", f"{server.url}/v1"]
    with subprocess.Popen(command, env={**os.environ, "OPENAI_API_KEY": KEY}) as process:
        server.wait_until(lambda: len(server.requests) == 16)
        time.sleep(1)
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130
    assert [row["correct"] for row in read_csv(sheet)].count("yes") == 10


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_output_in_a_windows_code_page(tmp_path, monkeypatch, options):
    monkeypatch.setattr(sys, "stdout", out := io.TextIOWrapper(io.BytesIO(), "cp1252"))
    monkeypatch.chdir(tmp_path)
    Path("ROWS.JSONL.GZ").write_bytes(gzip.compress(ROW.encode()))
    assert (
        main(["score", "ROWS.JSONL.GZ", "-o", "結果.JSONL", "--similarity", "jaccard", *options])
        == 0
    )
    assert b"\\u7d50\\u679c" in out.buffer.getvalue()
    Path("ROWS.JSONL.GZ").unlink()
    assert main(["evaluate", ".", *options]) == 0
