"""The part of `score --ray` that needs no Ray."""

import gzip
import json
import sys
from functools import partial

import pytest
from helpers import read_log

from uncertainty_guard import InputError
from uncertainty_guard.cli import main
from uncertainty_guard.evaluation.logs.score_file import Tally, score_file
from uncertainty_guard.evaluation.logs.score_row import score_row
from uncertainty_guard.integrations.ray.shards import split, workspace
from uncertainty_guard.scoring.scorer import Scorer
from uncertainty_guard.similarity.catalog import resolve_similarity

SCORE = partial(score_row, scorer=Scorer(resolve_similarity("jaccard")))


def row(number):
    return json.dumps({"id": number, "question": "?", "answer": "a", "samples": ["a"]}).encode()


def ids(folder):
    return [record["id"] for shard in sorted(folder.glob("part-*")) for record in read_log(shard)]


@pytest.fixture
def job(tmp_path):
    def run(data, overwrite=False, score=SCORE, name="rows.jsonl"):
        source, total = tmp_path / name, Tally()
        source.write_bytes(data if isinstance(data, bytes) else b"\n".join(map(row, data)))
        with workspace(tmp_path / "out", source, overwrite) as work:
            pieces, damage = split(source, work, 2)
            for piece in pieces:
                total.add(Tally.from_json(piece.score(lambda: score).to_json()))
        total.add(Tally(bad_lines=damage))
        return total

    return run


MESSY = b"\r\n".join([b"\xef\xbb\xbf" + row(0), b"", b"\xff", b"[", row(1), b"x" * 300, row(2)])


@pytest.mark.parametrize(
    ("name", "data"),
    [("a.jsonl", MESSY), ("a.gz", gzip.compress(MESSY + b"\n")[:-4])],
    ids=["plain", "cut gzip"],
)
def test_pieces_give_the_rows_and_bad_lines_of_the_whole(job, tmp_path, monkeypatch, name, data):
    monkeypatch.setattr("uncertainty_guard.evaluation.logs.lines.MAX_LINE_BYTES", 200)
    in_pieces, whole = job(data, name=name), Tally()
    for one in score_file(tmp_path / name, SCORE, partial(open, tmp_path / "log", "wb")):
        whole.add(one)
    assert in_pieces == whole
    assert [bad.line for bad in whole.bad_lines][:3] == [3, 4, 6]
    assert ids(tmp_path / "out") == [0, 1, 2]


def test_shards_are_replaced_only_on_request_and_only_by_a_finished_job(job, tmp_path):
    def interrupted(one):
        if one.id == 9:
            raise KeyboardInterrupt
        return SCORE(one)

    job(range(5))
    (tmp_path / "out" / "labels.csv").touch()
    with pytest.raises(InputError, match="--overwrite"):
        job([7])
    with pytest.raises(KeyboardInterrupt):
        job([7, 8, 9], overwrite=True, score=interrupted)
    job(b"not a row", overwrite=True)
    assert ids(tmp_path / "out") == [0, 1, 2, 3, 4]
    job([7], overwrite=True)
    assert ids(tmp_path / "out") == [7]
    assert (tmp_path / "out" / "labels.csv").exists()


@pytest.mark.parametrize(
    ("there", "source", "cause"),
    [
        ("out", "rows.jsonl", "is a file"),
        ("out/live.jsonl", "rows.jsonl", "evaluate would read"),
        ("out/.unfinished/part-0000000.rows", "rows.jsonl", "Another job"),
        ("out/part-0000000.jsonl", "out/part-0000000.jsonl", "the input too"),
    ],
)
def test_what_is_not_an_earlier_result_is_never_replaced(job, tmp_path, there, source, cause):
    (tmp_path / there).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / there).write_bytes(row(0))
    with pytest.raises(InputError, match=cause):
        job([0], overwrite=True, name=source)
    assert (tmp_path / there).read_bytes() == row(0)


def test_a_piece_that_keeps_killing_workers_is_given_up(tmp_path):
    (tmp_path / "rows").write_bytes(b"\n".join(map(row, range(3))))
    _, piece = split(tmp_path / "rows", tmp_path, 2)[0]
    for _ in range(5):
        with pytest.raises(SystemExit):
            piece.score(sys.exit)
    with pytest.raises(InputError, match="starts at line 3"):
        piece.score(lambda: SCORE)


@pytest.mark.parametrize(
    ("options", "cause"), [(["--ray"], 'pip install ".[ray]"'), (["--workers", "2"], "with --ray")]
)
def test_score_names_what_a_ray_job_lacks(tmp_path, monkeypatch, capsys, options, cause):
    monkeypatch.setitem(sys.modules, "ray", None)
    for name in ("cluster", "job"):
        monkeypatch.delitem(
            sys.modules, f"uncertainty_guard.integrations.ray.{name}", raising=False
        )
    (tmp_path / "rows").write_bytes(row(0))
    assert main(["score", str(tmp_path / "rows"), "-o", str(tmp_path / "out"), *options]) == 2
    assert cause in capsys.readouterr().err
