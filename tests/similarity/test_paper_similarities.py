import numpy as np
import pytest

from uncertainty_guard.core.errors import SettingsError
from uncertainty_guard.similarity.catalog import resolve_similarity
from uncertainty_guard.similarity.encoders.runner import Reading
from uncertainty_guard.similarity.whole_text import Inferred

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("name", "first", "second", "expected"),
    [
        ("jaccard", "The cat sat", "the dog sat down", 2 / 5),
        ("jaccard", "a b", "b a", 1),
        ("rouge-l", "police killed the gunman", "the gunman killed police", 1 / 2),
        ("rouge-l", "a b c d e", "A x c, e!", 2 * 3 / 9),
        ("rouge-l", "我爱北京", "我爱南京", 3 / 4),
        ("rouge-l", "!", "?", 0),
    ],
)
def test_word_overlap(name, first, second, expected):
    assert resolve_similarity(name).compare([(first, second)], "").values == [expected]


@pytest.mark.parametrize("name", ["nli-entailment", "nli-contradiction"])
def test_nli_tells_a_rewording_from_a_negation(name):
    pairs = [("The shop is open.", "The store is open."), ("The shop is open.", "It is not open.")]
    same, opposite = resolve_similarity(name, "cpu").compare(pairs, "").values
    assert same > 0.9 > 0.1 > opposite


class Scripted:
    max_tokens = 512

    def __init__(self, labels):
        self.labels = labels

    def read(self, texts):
        return [Reading(3, 0)] * len(texts)

    def predict(self, pairs):
        entailed = {("a", "b"): 0.8, ("b", "a"): 0.4}
        rows = [{"entailment": entailed[pair], "contradiction": 0.1} for pair in pairs]
        return np.array([[row.get(label, 0) for label in self.labels] for row in rows])


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(("label", "expected"), [("entailment", 0.6), ("contradiction", 0.9)])
def test_nli_reads_labels_by_name_and_averages_both_orders(order, label, expected):
    scorer = Scripted(["contradiction", "neutral", "entailment"][::order])
    values = Inferred("nli", lambda: scorer, label).compare([("a", "b")], "").values
    assert values == pytest.approx([expected])


def test_a_model_without_nli_labels_is_refused():
    similarity = Inferred("nli", lambda: Scripted(["label_0", "label_1"]), "entailment")
    with pytest.raises(SettingsError, match="label_0"):
        similarity.compare([("a", "b")], "")
