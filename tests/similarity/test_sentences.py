from uncertainty_guard.core.evidence import Answer, Evidence
from uncertainty_guard.scoring.scorer import Scorer
from uncertainty_guard.text.sentences import split_sentences


def test_sentences_in_several_scripts():
    text = "Dr. Ng paid $3.50. Really?\n1. 东京很大。大阪也很大。"
    expected = ["Dr. Ng paid $3.50.", "Really?", "1. 东京很大。", "大阪也很大。"]
    assert split_sentences(text) == expected


def test_a_line_longer_than_one_piece_loses_nothing():
    text = "word " * 3000 + "end"
    assert " ".join(split_sentences(text)) == text


def test_the_disputed_sentence_scores_highest_and_its_offsets_find_it(default):
    draft = "🙂 Marie Curie was born in Warsaw. She died in 1943. She discovered radium."
    other = "She discovered radium in Paris. Curie was born in Warsaw. She died in 1934."
    evidence = Evidence("Tell me about Marie Curie.", Answer(draft), (Answer(other),))
    born, died, radium = Scorer(default).explanation(evidence)["sentences"]
    assert draft[died["start"] : died["end"]] == "She died in 1943."
    assert died["score"] > 0.8 > 0.3 > max(born["score"], radium["score"])


def test_groups_say_who_gave_each_answer(default):
    peers = {"left": (Answer("The capital is Lima."),), "right": (Answer("It is Cusco."),)}
    evidence = Evidence("What is the capital of Peru?", Answer("Lima"), (Answer("Cusco"),), peers)
    groups = Scorer(default).explanation(evidence)["groups"]
    sources = [[answer["source"] for answer in group["answers"]] for group in groups]
    assert sources == [["draft", "left"], ["model", "right"]]
