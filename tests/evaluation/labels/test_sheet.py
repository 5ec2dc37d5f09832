import json

import pytest
from evaluation.builders import read_csv, record, write_labels
from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableLambda

from uncertainty_guard.core.errors import InputError
from uncertainty_guard.core.evidence import Answer
from uncertainty_guard.evaluation import evaluate, label, read_log
from uncertainty_guard.evaluation.labels.match import matches


@pytest.fixture
def sheet(tmp_path):
    return tmp_path / "sheet.csv"


def judge(decide):
    return RunnableLambda(lambda messages: AIMessage(decide(json.loads(messages[-1].content))))


def test_a_sheet_is_a_blind_random_sample_with_withheld_drafts(labelled_log, sheet):
    label(labelled_log, sheet, size=100)
    rows, table = read_csv(sheet), read_log(labelled_log).set_index("id")
    assert len({row["id"] for row in rows}) == 100
    assert {row["correct"] for row in rows} == {""}
    assert not {"score", "action"} & set(rows[0])
    assert 35 < sum(table["action"][row["id"]] == "abstain" for row in rows) < 65
    assert max(int(row["id"][1:]) for row in rows) > 500


def test_a_filled_sheet_reads_back_and_the_next_leaves_its_prompts_out(log, sheet, tmp_path):
    path = log([record(1, draft='=a,"b"\n;c'), record(2), record(3, question="Question 1?")])
    label(path, sheet)
    rows = sorted(read_csv(sheet), key=lambda row: row["id"])
    assert [row["answer"] for row in rows] == ['\'=a,"b"\n;c', "Oslo"]
    rows[0]["correct"] = "no"
    write_labels(sheet, [row.values() for row in rows], list(rows[0]))
    assert evaluate(path, sheet).to_dict()["error_unguarded"] == 1
    assert label(path, tmp_path / "next.csv", sheet)["id"].tolist() == ["v2"]
    with pytest.raises(InputError, match="already exists"):
        label(path, sheet)


def test_a_long_text_fits_a_cell_and_reads_back(log, sheet):
    path = log([record(1, draft="x" * 150_000 + " the end")])
    label(path, sheet)
    [row] = read_csv(sheet)
    assert len(row["answer"]) < 32_767
    assert row["answer"].endswith("the end")
    assert read_log(path, sheet).attrs["warnings"] == []


def test_dropped_texts_cannot_be_labelled(log, sheet):
    with pytest.raises(InputError, match="texts were dropped"):
        label(log([record(1, texts="dropped")]), sheet)


@pytest.mark.parametrize(
    ("answer", "reference", "expected"),
    [
        ("It was the Beatles.", "The Beatles", True),
        ("Sao Paulo", "São Paulo", True),
        ("That makes $1,200.00", "1200", True),
        ("首都是东京。", "东京", True),
        ("In 1947", "47", False),
        ("It is -5", "5", False),
        ("1.5", "5", False),
        ("Parisian", "Paris", False),
        ("18 less 2.\nAnswer: 16", "18", False),
        ("A guess", "the", False),
    ],
)
def test_matching(answer, reference, expected):
    assert matches(answer, [reference]) is expected


def test_references_come_by_id_by_question_or_from_the_log(log, sheet, tmp_path):
    path = log([record(1), record(2), record(3, gold=("Oslo",)), record(4)])
    rows = [("v1", "", "Bern"), ("v1", "", "Oslo"), ("", "QUESTION  2?", "Riga")]
    references = write_labels(tmp_path / "refs.csv", rows, ("id", "question", "reference"))
    made = label(path, sheet, match=True, references=references)
    assert dict(zip(made["id"], made["correct"], strict=True)) == {
        "v1": "yes",
        "v2": "no",
        "v3": "yes",
    }
    assert "no reference answer: 1" in made.attrs["warnings"][0]
    assert evaluate(path, sheet).to_dict()["model_labelled"]


def test_no_judge_is_paid_if_its_references_match_nothing(log, sheet, tmp_path):
    references = write_labels(tmp_path / "refs.csv", [("other", "Oslo")], ("id", "reference"))
    with pytest.raises(InputError, match="No draft has a reference"):
        label(log([record(1)]), sheet, judge=judge(lambda case: "correct"), references=references)


def test_all_answers_measure_the_peers_and_the_routes(log, sheet):
    peers = {"a": (Answer("Riga"),), "b": (Answer("Bern"),)}
    routed = {"reply": Answer("Riga"), "verdict": {"action": "escalate"}}
    path = log(
        [
            record(1, 0.9, peers=peers, gold=("Riga",), **routed),
            record(2, 0.1, peers=peers, gold=("Oslo",)),
        ]
    )
    label(path, sheet, match=True, all_answers=True)
    result = evaluate(path, sheet).to_dict()
    assert [peer["accuracy"] for peer in result["peers"]] == [0.5, 0]
    assert result["ensemble"]["oracle_coverage_gain"] == 0.5
    assert result["routes"][0]["fixed"] == 1
    assert result["warnings"] == []


def test_a_judge_labels_only_what_it_clearly_graded(log, sheet):
    replies = ["Correct.", "**incorrect**", "not correct", "The correct answer is Bern", ""]
    path = log([record(n, draft=str(n)) for n in range(len(replies))])
    made = label(path, sheet, judge=judge(lambda case: replies[int(case["answer"])]))
    assert made.sort_values("id")["correct"].tolist() == ["yes", "no", "", "", ""]
    assert "unlabelled: 3" in made.attrs["warnings"][0]
    assert evaluate(path, sheet).to_dict()["model_labelled"]


def test_a_failing_judge_is_stopped_early_and_shows_no_key(labelled_log, sheet):
    calls = []

    def fail(case):
        calls.append(case)
        raise RuntimeError("bad key sk-abcdefghijklmnop")

    with pytest.raises(InputError, match="graded no answer") as error:
        label(labelled_log, sheet, judge=judge(fail))
    assert "abcdefgh" not in str(error.value)
    assert len(calls) <= 16
    assert list(sheet.parent.iterdir()) == []


def test_grades_that_were_paid_for_survive_an_interrupt(labelled_log, sheet):
    allowed = iter(range(8))

    def grade(case):
        if next(allowed, None) is None:
            raise KeyboardInterrupt
        return "correct"

    label(labelled_log, sheet, size=40, judge=judge(grade))
    assert sum(row["correct"] == "yes" for row in read_csv(sheet)) == 8


@pytest.mark.parametrize(
    ("answer", "reference", "is_right"),
    [
        ("Vitamin C", "Vitamin A", False),
        ("It is vitamin A.", "Vitamin A", True),
        ("The dog", "a dog", True),
        ("It is a B.", "A", False),
    ],
)
def test_the_letter_a_can_be_the_answer(answer, reference, is_right):
    assert matches(answer, [reference]) == is_right
