import csv
from concurrent.futures import ThreadPoolExecutor

import pytest
from evaluation.builders import record, write_labels
from langchain_core.messages import AIMessage

from uncertainty_guard.core.errors import InputError
from uncertainty_guard.evaluation import evaluate, read_log, record_feedback
from uncertainty_guard.evaluation.labels.read import read_labels, read_references

SAVED = {
    "plain": "id,correct\nv1,yes\nv2,no\n",
    "excel": "\ufeffsep=;\r\nID;Correct\r\nv1;TRUE\r\nv2;FALSE\r\n;\r\n",
    "title": "Labels, week 3\n\nVerdict ID\tnote\tIs correct?\nv1\ta,b;c\t1\n\nv2\t\t0\n",
    "spaces": 'id , correct\n V1 , Y\n"v2", "Wrong"\nv3,\n',
    "pandas": ",id,correct\n0,v1,1.0\n1,v2,0.0\n2,v3,\n",
    "german": "id;correct\nv1;WAHR\nv2;FALSCH\n",
    "joined files": "id,correct\nv1,yes\nid,correct\nv2,no\n",
    "json lines": '{"id": "v1", "correct": true}\n\n{"ID": "v2", "label": "no"}\n',
    "json list": '[\n {"id": "v1", "correct": 1},\n {"id": "v2", "correct": 0}\n]',
}


@pytest.fixture
def three(log):
    return log([record(1), record(2), record(3, 0.9)])


def labels_of(table, column="correct"):
    return dict(table.dropna(subset=column)[["id", column]].itertuples(index=False))


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_labels_as_people_save_them(three, tmp_path, text):
    (tmp_path / "labels").write_bytes(text.encode())
    table = read_log(three, tmp_path / "labels")
    assert labels_of(table) == {"v1": True, "v2": False}
    assert table.attrs["warnings"] == []


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"id,correct\nv1,yes\nv2,maybe\n", "line 3: 'maybe' is not a label"),
        (b"id,correct\nv1,0.7\n", "column named quality"),
        (b"v1,yes\n", "needs a header row"),
        (b"id,correct,Correct\nv1,yes,no\n", "two columns named correct"),
        (b'id,note,correct\nv1,"open,yes\nv2,x,no\n', "Check its quotes"),
        (b"id,note,correct\nv1,a,no,yes\n", "more cells than the header"),
        (b"id,correct\n,yes\n", "a label and no id"),
        (b"id,answer_of,correct\nv1,sample,yes\n", "answer_of is draft"),
        (b"\x89PNG\0\0\0\1", "needs a header row"),
        (b"id,correct,label\nv1,yes,no\n", "two labels that differ"),
        (b"", "is empty"),
    ],
)
def test_an_unclear_file_names_the_cause(three, tmp_path, content, cause):
    (tmp_path / "labels").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_log(three, tmp_path / "labels")


def test_a_comment_above_json_lines_is_named_and_passed_over(three, tmp_path):
    (tmp_path / "labels.jsonl").write_text(f"# week 3\n{SAVED['json lines']}")
    table = read_log(three, tmp_path / "labels.jsonl")
    assert labels_of(table) == {"v1": True, "v2": False}
    assert "line 1" in table.attrs["warnings"][0]


def test_grades(three, tmp_path):
    (tmp_path / "labels").write_text("id;quality\nv1;0,5\nv2;25%\n")
    assert labels_of(read_log(three, tmp_path / "labels"), "quality") == {"v1": 0.5, "v2": 0.25}


def test_an_id_that_a_spreadsheet_rewrote_matches_only_if_it_is_clear(log, tmp_path):
    ids = ["007", "Ab", "aB", "=x"]
    path = log([record(n, verdict={"id": one}) for n, one in enumerate(ids)])
    labels = write_labels(tmp_path / "l.csv", [("7", 1), ("AB", 1), ("'=x", 0)])
    assert labels_of(read_log(path, labels)) == {"007": True, "=x": False}


def test_every_label_left_out_is_counted_and_named(log, tmp_path):
    path = log([*map(record, (1, 2, 3)), record(3, question="Another, with the same id?")])
    rows = [("v1", "yes"), ("v1", "yes"), ("v2", "yes"), ("v2", "no"), ("v3", "no"), ("x", "no")]
    result = evaluate(path, write_labels(tmp_path / "l.csv", rows)).to_dict()
    assert result["labelled"] == 1
    named = {"duplicate": "v1", "conflicting": "v2", "ambiguous": "v3", "unmatched": "x"}
    for kind, verdict_id in named.items():
        assert result["labels"][kind] == {"count": 1, "ids": [verdict_id]}
        assert any(f"1 ({verdict_id})" in warning for warning in result["warnings"])


def test_a_person_overrules_a_model_and_model_labels_stay_marked(three, tmp_path):
    rows = [("v1", "yes", "judge: big"), ("v1", "no", ""), ("v2", "yes", "match")]
    labels = write_labels(tmp_path / "l.csv", rows, ("id", "correct", "labelled_by"))
    table = read_log(three, labels)
    assert labels_of(table) == {"v1": False, "v2": True}
    assert table["model_labelled"].tolist() == [False, True, False]
    assert "model-labelled" in evaluate(three, labels).summary()


def test_feedback_counts_for_a_draft_only_if_that_was_delivered(three, tmp_path):
    path = tmp_path / "feedback.jsonl"
    reply = AIMessage("Oslo", response_metadata={"uncertainty": record(1)["verdict"]})
    record_feedback(path, reply, correct=False)
    record_feedback(path, "v3", correct=True)
    table = read_log(three, path)
    assert labels_of(table) == {"v1": False}
    assert labels_of(table, "reply_correct") == {"v3": True}


def test_feedback_survives_threads_and_a_torn_line(log, tmp_path):
    path = tmp_path / "feedback.jsonl"
    path.write_text('{"id": "v0", "reply_cor')
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: record_feedback(path, f"v{n}", correct=True), range(1, 21)))
    table = read_log(log(map(record, range(21))).parent, path)
    assert len(labels_of(table)) == 20
    [warning] = table.attrs["warnings"]
    assert "line 1" in warning


def test_feedback_is_not_written_into_a_log_or_from_a_word(three, tmp_path):
    with pytest.raises(InputError, match="Give feedback its own"):
        record_feedback(three, "v1", correct=True)
    with pytest.raises(InputError, match="True or False"):
        record_feedback(tmp_path / "feedback.jsonl", "v1", correct="false")


@pytest.mark.parametrize(
    "data",
    [
        "id,answer,correct\r\nv1,Zürich,yes\r\n".encode("cp1252"),
        "id\tanswer\tcorrect\r\nv1\tZürich\tyes\r\n".encode("utf-16"),
        "id,correct\nv1,✓\n".encode(),
        b"id,correct,label\nv1,,yes\n",
        b'id,question,correct\nv1,"' + b"word " * 30_000 + b'",yes\n',
    ],
    ids=["cp1252", "utf-16", "symbols", "second spelling", "long cell"],
)
def test_a_sheet_as_excel_saves_it(tmp_path, data):
    (tmp_path / "labels.csv").write_bytes(data)
    limit = csv.field_size_limit()
    assert [(one.id, one.correct) for one in read_labels(tmp_path / "labels.csv", [])] == [
        ("v1", 1)
    ]
    assert csv.field_size_limit() == limit


def test_labellers_in_a_code_page_stay_apart_and_are_warned_of(tmp_path):
    path, warnings = tmp_path / "labels.csv", []
    path.write_bytes("id;correct;labelled_by\nv1;yes;Jörg\nv1;no;Jürg\n".encode("cp1252"))
    assert [one.labelled_by for one in read_labels(path, warnings)] == ["J%F6rg", "J%FCrg"]
    [warning] = warnings
    assert "CSV UTF-8" in warning


@pytest.mark.parametrize(
    ("read", "text"),
    [
        (read_references, "id,reference\nv1,Łódź\n"),
        (read_labels, "id,correct\nŁódź,yes\n"),
        (read_labels, "id,answer_of,correct\nv1,peer: Łódź,yes\n"),
    ],
)
def test_text_that_is_compared_is_never_guessed_at(tmp_path, read, text):
    (tmp_path / "sheet.csv").write_bytes(text.encode("cp1250"))
    with pytest.raises(InputError, match="CSV UTF-8"):
        read(tmp_path / "sheet.csv", [])
