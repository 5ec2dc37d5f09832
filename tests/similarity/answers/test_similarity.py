from concurrent.futures import ThreadPoolExecutor
from itertools import combinations

import numpy as np
import pytest
from helpers import calls_made
from hypothesis import given, settings
from hypothesis import strategies as st

from uncertainty_guard.core.evidence import Answer, Evidence
from uncertainty_guard.scoring.scorer import Scorer
from uncertainty_guard.similarity.answers.meaning import Models, cosines
from uncertainty_guard.similarity.answers.similarity import AnswerSimilarity
from uncertainty_guard.similarity.encoders.models import Embedder
from uncertainty_guard.similarity.encoders.pinned import MINILM

pytestmark = pytest.mark.slow

PREAMBLES = {
    "sentences": "The patient was seen in the morning and the chart was read with care. " * 43,
    "unpunctuated": "the chart was read with care " * 100,
    "short": "The chart was read. ",
}
MIXED = [
    "It rises.",
    "The pressure goes up.",
    "The pressure stays the same.",
    "It becomes 2 bar.",
    "Der Druck steigt.",
    "压力增加。",
]


def no_model():
    raise AssertionError("a model was asked")


class Blind:
    """Stands in for every model, and finds nothing close."""

    max_tokens = 10**9

    def embed(self, texts):
        return np.zeros((len(texts), 2), dtype=np.float32)

    def read(self, texts):
        return [type("Reading", (), {"tokens": 3, "unknown": 0})] * len(texts)

    labels = ("neutral", "contradiction", "entailment")

    def predict(self, pairs):
        return np.tile([0.7, 0.1, 0.2], (len(pairs), 1))


WORDS_ONLY = AnswerSimilarity("default", Models(Blind, Blind), Models(Blind, Blind))


@pytest.mark.parametrize("question", ["", "What is the dose?", "Explain the treatment."])
@pytest.mark.parametrize("preamble", PREAMBLES.values(), ids=PREAMBLES)
def test_a_difference_after_a_long_shared_opening_lowers_agreement(agreement, preamble, question):
    small, large = (f"{preamble}The dose is {dose}" for dose in ("5 mg", "500 mg"))
    assert agreement(small, large, question) < 0.35
    assert agreement(small, f"{preamble}The dose is five milligrams.", question) > 0.75


def test_a_difference_in_the_middle_of_a_long_answer_lowers_agreement(agreement):
    filler = PREAMBLES["sentences"]
    small, large = (f"{filler}The dose is {dose} mg. {filler}" for dose in (5, 500))
    assert agreement(small, large, "Explain the treatment.") < 0.35


def test_the_encoder_reads_past_its_token_limit():
    opening = "The chart was read with care. " * 40
    ours, theirs = opening + "Bake the bread. " * 150, opening + "Tune the violin. " * 150
    [cosine] = cosines([(ours, theirs)], lambda: Embedder.shared(MINILM, "cpu"))
    assert cosine < 0.8


@pytest.mark.parametrize("question", ["", "Which city?", "เมืองหลวงของประเทศไทยคืออะไร"])
def test_three_thai_cities_disagree(default, question):
    values = default.compare(list(combinations(["กรุงเทพ", "เชียงใหม่", "ภูเก็ต"], 2)), question)
    assert max(values.values) < 0.25
    assert values.losses == ()


def test_one_chinese_city_is_confident(default):
    samples = (Answer("东京"),) * 3 + (Answer("是东京。"),)
    assert Scorer(default).score(Evidence("", Answer("东京"), samples)).action == "accept"


def test_symbols_that_no_model_knows_do_not_agree(agreement):
    assert agreement("🦑", "🦞") < 0.3
    assert agreement("ᚠᚢᚦ", "ᚨᚱᚲ") < 0.3


def test_a_value_depends_on_neither_the_batch_nor_the_order(default):
    question, pairs = "What happens to the pressure?", list(combinations(MIXED, 2))
    together = default.compare(pairs, question).values
    alone = [default.compare([(b, a)], question).values[0] for a, b in pairs]
    assert together == pytest.approx(alone, abs=1e-3)
    assert max(together) > 0.7 > 0.2 > min(together)


def test_threads_get_the_values_of_a_serial_run(default):
    def check(number):
        pairs = [(f"It took {number} weeks.", f"{7 * number} days"), (MIXED[number % 6], "Up")]
        return default.compare(pairs, "How long did it take?").values

    with ThreadPoolExecutor(8) as pool:
        threaded = list(pool.map(check, range(2, 26)))
    assert np.allclose(threaded, [check(number) for number in range(2, 26)], atol=1e-3)


@pytest.mark.parametrize(
    ("question", "answers"),
    [
        ("Who wrote Emma?", ["Austen", "Jane Austen wrote it.", "It was penned by Mary Shelley."]),
        ("How many legs has an ant?", ["Six.", "An ant has 6 legs.", "Ants walk on eight."]),
        ("Is ice lighter than water?", ["Yes, it floats.", "No.", "Yes"]),
    ],
)
def test_names_numbers_and_sides_need_no_model(question, answers):
    similarity = AnswerSimilarity("default", *[Models(no_model, no_model)] * 2)
    values = similarity.compare(list(combinations(answers, 2)), question).values
    assert sum(value > 0.75 for value in values) == 1


def test_accurate_asks_about_wordings_that_default_passes_over():
    class Distant(Blind):
        def embed(self, texts):
            return np.linalg.cholesky([[1, 0.35], [0.35, 1]]).astype(np.float32)

        def predict(self, pairs):
            return np.tile([0.0, 0.0, 1.0], (len(pairs), 1))

    quick, thorough = (
        AnswerSimilarity("x", Models(Distant, Distant, gate), Models(no_model, no_model))
        .compare([("he passed away", "he died")], "")
        .values[0]
        for gate in (0.42, 0.25)
    )
    assert quick < 0.2 < 0.6 < thorough


@pytest.mark.parametrize("question", ["What was shipped?", "Summarise the log."])
@pytest.mark.parametrize(
    "piece",
    ["Crate {n} left Hull for Oslo on a barge. ", "{n} crates and Item{n}, ", "- not Box {n}\n"],
)
def test_work_grows_linearly_with_length(piece, question):
    def work(size):
        ours, theirs = ("".join(piece.format(n=n * k + 2) for n in range(size)) for k in (2, 3))
        return calls_made(lambda: WORDS_ONLY.compare([(ours, theirs)], question))

    work(5)
    assert work(160) < 5.5 * work(40)


FRAGMENTS = (
    *"not no yes and or is by than of the so = / - − , . : ; ( ) [ ] { } \" ' $ % ^ ? *".split(),  # noqa: SIM905
    *"0 1 12 3.5 1e99 1,000 ½ ² ٣ May one half I A B km pm Paris x 东 京 の 十 ไม่".split(),  # noqa: SIM905
    *("\n", "\n- ", "Answer:", "\\boxed{", '{"answer":', '{"a": ', "```", "</think>", "\ud800"),
)
TEXTS = st.builds(
    str.join, st.sampled_from(["", " "]), st.lists(st.sampled_from(FRAGMENTS), max_size=14)
)


@settings(max_examples=150)
@given(TEXTS.filter(str.strip), TEXTS.filter(str.strip), TEXTS)
def test_any_text_gives_a_value_from_0_to_1(first, second, question):
    for asked in (question, "How many?", "Pick one: A) x B) km"):
        [value] = WORDS_ONLY.compare([(first, second)], asked).values
        assert 0 <= value <= 1
